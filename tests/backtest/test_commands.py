import csv
import json
import os
import pty
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from benchmarks.fair_markets import fair_market, write_csv
from pyca.history.store import CandleStore

CONFIG = """\
[[buy]]
name = "daily"  # mine
symbol = "btcusd"
amount = 25
every = "1d"
reprice_after = "12h"
"""
ETHER = '[[buy]]\nname = "ether"\nsymbol = "ethusd"\namount = 25\nevery = "1d"\n'


@pytest.fixture
def config(tmp_path):
    write_csv(fair_market(0, 180, cycle=0.02), tmp_path / "cycle.csv")
    path = tmp_path / "pyca.toml"
    path.write_text(CONFIG)
    return path


def test_backtest_reports_and_writes_its_fills(pyca, config, tmp_path):
    config.write_text(f'{CONFIG}discount = "1%"\n{ETHER}')
    dates = ("--from", "2020-02-01", "--to", "2020-02-29")
    result = pyca(
        "backtest", "--prices", "cycle.csv", "--symbol", "btcusd", *dates, "--json", "--fills", "fills.csv"
    )
    assert "left out, as they do not trade btcusd: ether" in result.stderr
    document = json.loads(result.stdout)
    (rule,) = document["rules"]
    assert (document["from"], document["to"]) == ("2020-02-01T00:00:00Z", "2020-03-01T00:00:00Z")
    assert (rule["name"], rule["granted"], rule["twin"]["granted"]) == ("daily", "725", "725")
    fills = list(csv.DictReader((tmp_path / "fills.csv").read_text().splitlines()))
    assert sum(Decimal(each["amount"]) for each in fills) == Decimal(rule["filled"])
    assert sum(Decimal(each["fee"]) for each in fills) == Decimal(rule["fees"])
    assert rule["orders"] > len(fills) > 0 != rule["edge_bps"]


def test_with_no_config_backtest_reads_the_store_and_prints_years(pyca, tmp_path):
    assert "no btcusd candles" in pyca("backtest", "--state-dir", "kept", code=1).stderr
    (tmp_path / "kept").mkdir()
    CandleStore(tmp_path / "kept" / "candles.db").add("ethusd", fair_market(0, 370)[-240:])
    printed = pyca("backtest", "--state-dir", "kept", "--symbol", "ETH/USD", "--out", "page.html").stdout
    for part in (
        "Plain DCA",
        "Lump sum",
        "put in 250.00 USD",
        "2020  plan",
        "2021  plan",
        "trades through it",
    ):
        assert part in printed
    assert os.listdir(tmp_path / "kept") == ["candles.db"]
    assert "daily-ethusd" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["backtest", "--from", "May"], "--from must be a date"),
        (["backtest", "--fills", "cycle.csv"], "would overwrite an input"),
        (["backtest", "--prices", "ethusd=cycle.csv", "--symbol", "ethusd"], "no enabled rule trades ethusd"),
        (["tune", "--vary", "amount=1:1000000:1"], "1,000,000 settings"),
        (["tune", "--vary", "discount=levels.under"], "there is no signal `levels.under`"),
    ],
)
def test_usage_mistakes(pyca, config, arguments, message):
    assert message in pyca(*arguments, "--prices", "cycle.csv", code=2).stderr


def test_tune_writes_only_what_beat_plain_dca(pyca, config):
    search = ("tune", "--prices", "cycle.csv", "--vary", "daily.discount=0%,2%", "--write")
    short = pyca(*search, "--to", "2020-01-31")
    assert "Too little history to tell" in short.stdout
    assert 'discount = "2%"' in short.stdout
    assert short.stdout.splitlines()[-1].startswith("Keep plain DCA: ") and "% more" not in short.stdout
    assert "is unchanged" in short.stderr
    assert config.read_text() == CONFIG

    document = json.loads(pyca(*search, "--json", "--out", "page.html").stdout)
    assert (document["best"], document["beats_plain"], document["written"]) == (
        {"daily.discount": "2%"},
        True,
        True,
    )
    assert document["p_value"] <= 0.05 < 50 < document["edge_bps"]
    assert document["neighbours"] == [
        {"key": "daily.discount", "value": "0%", "edge_bps": 0, "lead_percent": 0}
    ]
    assert document["lead_percent"] > 0.5 and document["advice"].startswith("Set daily.discount to 2% ")
    assert config.read_text() == f'{CONFIG}discount = "2%"\n'
    assert "daily.discount" in config.with_name("page.html").read_text("utf-8")


def test_tune_writes_nothing_that_fails_on_another_market(pyca, config, tmp_path):
    write_csv(fair_market(1, 180, first_price=2000), tmp_path / "fair.csv")
    prices = ("--prices", "btcusd=cycle.csv", "--prices", "ethusd=fair.csv")
    printed = pyca("tune", *prices, "--vary", "discount=0%,2%", "--write").stdout
    assert printed.endswith("Keep plain DCA: the best setting did not hold on ethusd.\n")
    assert "could have shown a lead of about" in " ".join(printed.split())
    assert config.read_text() == CONFIG


def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(config, tmp_path, user_env):
    unchanged = f"{CONFIG}{ETHER.replace('ethusd', 'btcusd')}[paper]\nbalances = {{ USD = 100000 }}\n"
    config.write_text(unchanged)
    ours, theirs = pty.openpty()
    command = ["tune", "--prices", "cycle.csv", "--vary", "daily.amount=1:1000:1", "--write", "--force"]
    with subprocess.Popen(
        [sys.executable, "-m", "pyca", *command],
        cwd=tmp_path,
        env=user_env | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=theirs,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        os.close(theirs)
        shown = b""
        while shown.count(b"Searching") < 5:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        with pytest.raises(OSError):  # the terminal closes when the process ends
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert (process.wait(), process.stdout.read()) == (130, b"")
    os.close(ours)
    assert b"Traceback" not in shown
    assert config.read_text() == unchanged
