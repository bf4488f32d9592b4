"""`pyca init` asks for a plan on a terminal, and takes the same as flags."""

import os
import pty
import re
import select
import shlex
import subprocess
import sys
import time
from contextlib import chdir, suppress
from datetime import date
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from pyca.cli import app
from pyca.config.loading import load_config, parse_text
from pyca.errors import UsageError
from pyca.reports.cautions import cautions
from pyca.reports.last_known import LastKnown
from pyca.setup.interview import answers
from pyca.setup.interview.answers import Rhythm
from tests.world import START

PAYDAY = '--coins "70% bitcoin and the rest ether and solana" --every "15th and last" --amount $300'
EXIT = '--sell --coins ether --every monthly --total "2 ETH"'


def on_a_terminal(folder, env, *typed):
    """Types each answer at its prompt. Returns the exit code, and the screen."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pyca", "init"]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        screen, left = b"", list(typed)
        with suppress(OSError):  # which is how a terminal says that its program has ended
            while select.select([ours], [], [], 60)[0]:
                screen += os.read(ours, 4096)
                if screen.endswith(b"> "):
                    os.write(ours, left.pop(0).encode() + b"\n" if left else b"\x04")
        os.close(ours)
    assert not left, screen
    return process.returncode, screen.decode()


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.delenv("PYCA_CONFIG", raising=False)
    monkeypatch.setattr(time, "time", lambda: START + 3600)

    def run(flags):
        with chdir(tmp_path):
            result = CliRunner().invoke(
                app, ["init", "--timezone", "UTC", *shlex.split(flags)], catch_exceptions=False
            )
        return load_config(tmp_path / "pyca.toml"), result.stdout

    return run


@pytest.mark.parametrize(
    ("typed", "flags", "words"),
    [
        (
            [
                "",
                "70% bitcoin and the rest ether and solana",
                "each payday",
                "15th and last",
                "",
                "$300",
                "PST",
            ],
            PAYDAY,
            [
                "That must say which days",
                "America/Los_Angeles",
                "solusd gets 15%: 45.00 USD",
                "600.00 USD a month",
            ],
        ),
        (["sell", "ether", "monthly", "total", "2 eth"], EXIT, ["sell 2 ETH of ethusd in all"]),
        (["buy", "", "once", "500"], "--every once --amount 500", ["pyca buy btcusd 500"]),
    ],
    ids=["payday", "exit", "once"],
)
def test_answers_on_a_terminal_and_flags_write_the_same(pyca, tmp_path, user_env, typed, flags, words):
    defaults = ["", "", ""] if flags == EXIT else []
    code, screen = on_a_terminal(tmp_path, user_env, *typed, "Asia/Tokyo", *defaults)
    assert code == 0 and all(each in screen for each in words), screen
    pyca("init", "--config", "flags.toml", "--timezone", "Asia/Tokyo", *shlex.split(flags))
    assert (tmp_path / "pyca.toml").read_text() == (tmp_path / "flags.toml").read_text()


def test_nothing_is_written_without_every_answer_and_nothing_is_asked_over_a_file(tmp_path, user_env):
    code, screen = on_a_terminal(tmp_path, user_env, "buy")
    assert (code, "nothing is written" in screen, (tmp_path / "pyca.toml").exists()) == (1, True, False)
    (tmp_path / "pyca.toml").write_text("mine")
    code, screen = on_a_terminal(tmp_path, user_env)
    assert (code, "overwrites nothing" in screen, "?" in screen) == (1, True, False)


def test_the_payday_plan(init):
    config, _ = init(PAYDAY)
    assert config.buy[0].weights == {"btcusd": 70, "ethusd": 15, "solusd": 15}
    assert (config.limits["USD"].per_day, config.limits["USD"].per_month) == (800, 1400)


def test_the_selling_plan(init):
    config, printed = init(f"{EXIT} --start 2027-01-01 --price 6,000")
    (rule,) = config.rules
    assert (rule.total, rule.amount.coin, rule.amount.slots, str(rule.end.date())) == (
        2,
        "ETH",
        12,
        "2028-01-01",
    )
    assert config.limits["USD"].per_day == 3500 and "about 0.16666667 ETH a month" in printed


def test_every_other_friday_begins_on_one(init):
    (rule,) = init('--every "every other Friday" --amount 100')[0].rules
    assert (rule.every, rule.start.isoformat()) == (14 * 86400, "2026-01-02T09:00:00")


@pytest.mark.parametrize(
    "flags",
    [
        "",
        PAYDAY,
        f"{PAYDAY} --spread 1d --rebalance",
        EXIT,
        '--every hourly --amount "1,000 EUR"',
        "--coins btcgbp,ethgbp --every fridays --total 12000 --end 2026-07-01",
        '--sell --coins xrp --every week --amount "100 XRP" --price 2',
        "--sell --coins btc,eth --every daily --amount 5000",
    ],
)
def test_what_it_writes_gets_no_warning_and_its_comments_are_valid_settings(init, flags):
    config, _ = init(flags)
    assert cautions(config, time.time(), LastKnown()) == []
    everything = parse_text(re.sub(r"(?m)^# (\w+ = |\[\[)", r"\1", config.path.read_text()))
    assert everything.alerts.digest == "weekly" and len(everything.holding) == len(everything.sell)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--amount 300", "--every is missing"),
        ("--every week", "--amount is missing"),
        ("--every week --amount 1 --total 2", "not both"),
        ("--every week --amount 0", "--amount must be a sum above 0"),
        ("--every week --amount 1,50", "a point for decimals"),
        ('--every week --amount "1 BTC"', "must be in cash for a buy"),
        ('--every week --sell --amount "1 ETH"', "nor a coin that you named"),
        ('--every week --coins btcgbp --amount "5 EUR"', "must be in GBP"),
        ("--every 1M --amount 5", "--every must say which days"),
        ("--every 30th --amount 5", "February"),
        ('--coins "70% btc, 20% eth"', "adds up to 90%"),
        ("--coins btc=100,eth", "leaves nothing"),
        ("--coins btc=0,eth=1", "a share of 0"),
        ("--coins btc,bitcoin", "BTC twice"),
        ("--coins bitcon", "give a ticker"),
        ("--coins btcusd,etheur", "mixes EUR and USD"),
        ("--coins 'btc\"\nx'", "must name coins"),
        ("--coins btc,eth --every once", "one coin only"),
        ("--every day --amount 5 --spread 2d", "`spread` longer than the gap"),
        ("--every day --amount 5 --rebalance", "belongs to a basket"),
        ("--every once --amount 5 --spread 1d", "does not go with one trade"),
        (f"{EXIT} --start 2020-01-01", "--start must be today"),
        (f"{EXIT} --start 9999-01-01", "--start must be"),
        (f"{EXIT} --end 2025-01-01", "--end must be after"),
        (f"{EXIT} --start 2026-01-02 --end 2w", "has no slot"),
        ('--sell --coins xrp --every week --amount "9 XRP"', "--price is missing"),
        ("--from pyca.cfg --amount 5", "takes no flag"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(init, tmp_path, flags, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        init(flags)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "weights"),
    [
        ("BTC 70 ETH 30", {"BTC": 70, "ETH": 30}),
        ("70 btc 30 eth", {"BTC": 70, "ETH": 30}),
        ("eth, 1inch and 50% in Bitcoin.", {"ETH": 25, "1INCH": 25, "BTC": 50}),
        ("btc eth sol", {"BTC": 1, "ETH": 1, "SOL": 1}),
        ("btc=2, eth=1", {"BTC": 2, "ETH": 1}),
        ("33% btc, 33% eth, 33% sol", {"BTC": 33, "ETH": 33, "SOL": 33}),
        ("btc: 12.5%, eth", {"BTC": Decimal("12.5"), "ETH": Decimal("87.5")}),
    ],
)
def test_coins_as_people_name_them(typed, weights):
    assert answers.read_coins(typed).weights == weights


@pytest.mark.parametrize(
    ("typed", "rhythm"),
    [
        ("every day", Rhythm(every=86400)),
        ("every 2 weeks", Rhythm(every=14 * 86400)),
        ("once a week", Rhythm(cron="0 9 * * mon")),
        ("on Tuesdays and Thurs", Rhythm(cron="0 9 * * tue,thu")),
        ("the 1st and the 16th of each month", Rhythm(cron="0 9 1,16 * *")),
        ("the last day of the month", Rhythm(cron="0 9 L * *")),
        ("twice a month", Rhythm(cron="0 9 15,L * *")),
        ("30 18 L * *", Rhythm(cron="30 18 L * *")),
    ],
)
def test_rhythms_as_people_name_them(typed, rhythm):
    assert answers.read_rhythm(typed) == rhythm


def test_months_are_calendar_months():
    assert answers.read_date("6 months", date(2026, 8, 31)) == date(2027, 2, 28)
    assert answers.read_date("a year", date(2028, 2, 29)) == date(2029, 2, 28)


@pytest.mark.parametrize(
    ("typed", "day"), [("Next year", date(2027, 1, 1)), ("next month", date(2026, 2, 1))]
)
def test_a_start_can_be_the_next_year_or_month(typed, day):
    assert answers.read_start(typed, date(2026, 1, 31)) == day
