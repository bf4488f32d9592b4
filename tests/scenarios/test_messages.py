"""Mistakes are answered with their real cause and fix, and cost nothing."""

import csv
import json
import resource
import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import pytest

from tests.reports.ledgers import saved, trade_days
from tests.scenarios.command_line import config_text, run
from tests.world import World, rule

__all__ = ["run"]
DOTTED = ".".join("a" * 100_000)
WITH_NO_NAME = "import pwd; pwd.getpwuid = {}.__getitem__; from pyca.cli import main; main()"


def under_limit(kind, most, folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "pyca", *arguments, "--config", "pyca.toml"],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(kind, (most, most)),
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (config_text(buy=[rule(every="11s" * 40 + "!")]), "must be a duration"),
        (config_text(buy=[rule(amount="1" * 200_000 + "!")]), "must be a plain number"),
        (f"{DOTTED} = 1", "line 1 joins"),
        ("\n[x" + '."a"' * 60_000 + "]\nkey = 1", "line 2 joins"),
    ],
    ids=["duration", "number", "key", "quoted-key"],
)
def test_a_config_that_could_be_read_for_hours_is_refused(tmp_path, content, words):
    (tmp_path / "pyca.toml").write_text(content)
    done = under_limit(resource.RLIMIT_CPU, 5, tmp_path, "check")
    assert (done.returncode, words in done.stderr) == (78, True)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("check", 0, "is valid"),
        ("check --config homeless.toml", 78, "`state_dir`"),
        ("init --config ~/new.toml", 78, "set HOME"),
    ],
)
def test_a_user_with_no_home_gets_one_line_or_success(tmp_path, user_env, line, code, words):
    (tmp_path / "pyca.toml").write_text(config_text(buy=[rule()]))
    (tmp_path / "homeless.toml").write_text("")
    env = {name: value for name, value in user_env.items() if not name.startswith(("HOME", "XDG_"))}
    command = [sys.executable, "-c", WITH_NO_NAME, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (code, bool(code))
    assert words in done.stdout + done.stderr
    assert not (tmp_path / "~").exists()


def test_pause_on_a_full_disk_names_the_file_and_says_that_it_failed(tmp_path):
    saved(World(rule()).settle(), tmp_path, "sandbox")
    (tmp_path / "pyca.toml").write_text(config_text(buy=[rule()]))
    done = under_limit(resource.RLIMIT_FSIZE, 0, tmp_path, "pause")
    assert (done.returncode, done.stdout) == (1, "")
    assert "is not paused" in done.stderr and "sandbox-commands.json" in done.stderr


def when(signal):
    return [rule(when=[{"signal": signal, "above": 1, "pace": 0.5}])]


@pytest.mark.parametrize(
    ("document", "right", "wrong"),
    [
        ({"buy": [rule(symbol="btcgbp")]}, "[limits.GBP]", "[limits.BTC]"),
        ({"buy": [rule(symbol="ethusdt")]}, "[limits.USDT]", "[limits.BTC]"),
        ({"buy": [rule(symbol="bitcoin")]}, "does not end in a currency", "OIN"),
        ({"timezone": "PST"}, "America/Los_Angeles", "MST"),
        ({"timezone": "GMT+2"}, "a big city", "GMT"),
        ({"timezone": "Tokyo"}, "Asia/Tokyo", "New_York"),
        ({"paper": {"maker_fee": "-0.01%"}}, "must not be negative", "quotes"),
        ({"buy": [rule(discount="-1%")]}, "must not be negative", "quotes"),
        ({"buy": [rule(discount="0,5%")]}, "no comma", "quotes"),
        ({"buy": [rule(discount="levels")]}, "levels.below", "quotes"),
        ({"sell": [rule(amount="-1 BTC")]}, "above 0", "plain number"),
        ({"buy": when("rsi")}, "there is no signal `rsi`", "needs a signal"),
        ({"buy": when("drawdown")}, "did you mean `stats.drawdown`", "needs a signal"),
        ({"buy": [rule(cron="0 9 * * monday")]}, "mon-sun", "five fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_real_cause_and_fix(run, document, right, wrong):
    printed = run("check", 78, **document)
    assert right in printed and wrong not in printed


def test_a_coin_that_no_rule_trades_is_pointed_out(run):
    printed = run("check", buy=[rule()], alerts={"withdraw_above": {"BTX": 1}})
    assert "`alerts.withdraw_above` names BTX, which no rule trades; did you mean `BTC`?" in printed
    assert "warning" not in run("check", buy=[rule()], alerts={"withdraw_above": {"BTC": 1}})


def slots_of(run, cron):
    (found,) = json.loads(run("check --json", buy=[rule(cron=cron)]))["rules"]
    return [datetime.fromisoformat(slot) for slot in found["next_slots"]], found["per_month"]


def test_day_fields_that_add_up_are_warned_of_with_a_cron_that_works(run):
    printed = run("check", buy=[rule(cron="0 9 1-7 * mon")])
    assert "day fields add up" in printed and "about 10 times" in printed
    assert 'cron = "0 9 * * mon#1"' in printed
    slots, per_month = slots_of(run, "0 9 * * mon#1")
    assert {(slot.weekday(), slot.day <= 7) for slot in slots} == {(0, True)} and per_month == "50"
    assert "warning" not in run("check")


@pytest.mark.parametrize(
    ("wrapping", "listed"),
    [
        ("0 9 * * sat-sun", "0 9 * * sat,sun"),
        ("0 9 * * MON-SUN", "0 9 * * *"),
        ("0 9 * * 6-0", "0 9 * * 6,7"),
        ("0 9 * * 7-2", "0 9 * * sun-tue"),
        ("0 9 * * wed,fri-mon", "0 9 * * wed,fri,sat,sun,mon"),
        ("0 9 * * fri-tue/2", "0 9 * * fri,sun,tue"),
        ("0 22-02 * * *", "0 0-2,22,23 * * *"),
        ("0 9 30-2 nov-feb *", "0 9 1,2,30,31 1,2,11,12 *"),
    ],
)
def test_a_range_may_run_past_the_end_of_its_field(run, wrapping, listed):
    assert slots_of(run, wrapping) == slots_of(run, listed)


def test_an_export_with_no_fills_keeps_the_file(run, tmp_path):
    saved(trade_days(World(rule()), [80_000]), tmp_path, "sandbox")
    run("export --year 2026 --out tax.csv", buy=[rule()])
    full = (tmp_path / "tax.csv").read_text()
    printed = run("export --year 2025 --out tax.csv")
    assert (tmp_path / "tax.csv").read_text() == full and full.count("\n") == 2
    assert "no fills in 2025" in printed and "tax.csv is kept" in printed


def test_fills_in_one_second_are_one_row_for_cointracker(run, tmp_path):
    world = World(rule(), rule("eth", symbol="ethusd")).settle()
    btc, eth = sorted(world.resting, key=lambda order: order.symbol)
    for order, quantity in (
        (btc, "0.0001"),
        (btc, "0.0001"),
        (eth, "0.002"),
        (btc, "0.0001"),
        (btc, "0.0001"),
    ):
        world.exchange.fill(order.order_id, Decimal(quantity))
    saved(world.settle(), tmp_path, "sandbox")
    assert "5 fills" in run("export --format cointracker --out tax.csv", buy=[rule()])
    rows = list(csv.DictReader((tmp_path / "tax.csv").read_text().splitlines()))
    assert sorted((row["Received Currency"], row["Received Quantity"]) for row in rows) == [
        ("BTC", "0.0004"),
        ("ETH", "0.002"),
    ]
    assert sum(Decimal(row["Sent Quantity"]) for row in rows) == round(world.debited(), 8)
    assert run("export --format koinly").count("pyca rule") == 5
