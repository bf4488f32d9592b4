"""The commands that a new user meets first, as real processes."""

import json
import socket
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from pyca.ledger.files import read_ledger

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.toml"))
PLAIN = '[[buy]]\nname = "[bold]plain"\nsymbol = "btcusd"\namount = 25\nevery = "1d"\n'
TILTED = f'{PLAIN}reserve = 100\n[[buy.when]]\nsignal = "regimes.trend"\nis = "falling"\npace = 2\n'
SAVING = '[[buy.when]]\nsignal = "regimes.trend"\nis = "rising"\npace = 0.5\n'


def books(pyca):
    rules = json.loads(pyca("status", "--demo", "--json").stdout)["rules"]
    keys = ("granted", "spent", "budget", "reserve", "forgone", "filled")
    found = [{key: Decimal(rule[key]) for key in keys} for rule in rules]
    assert all(
        book["granted"] == book["spent"] + book["budget"] + book["reserve"] + book["forgone"]
        for book in found
    )
    return found


def test_the_demo_needs_nothing_and_the_next_one_replaces_it(pyca):
    output = pyca("demo", "--days", 90).stdout
    for words in ("generated", "bought", "sold", "regimes.trend is", "reserve", "solusd", "Weight"):
        assert words in output
    buy, *basket, sell = books(pyca)
    assert (len(basket), sum(each["granted"] for each in basket)) == (3, 5 * 300)
    assert buy["granted"] == 90 * 25 + 200
    assert buy["filled"] > 0 < sell["filled"]
    pyca("demo", "--days", 3)
    assert books(pyca)[0]["granted"] == 3 * 25 + 200


def test_a_year_with_nothing_wrong_sends_no_alert(pyca, tmp_path):
    pyca("demo")
    with closing(sqlite3.connect(tmp_path / "state" / "pyca" / "demo.db")) as ledger:
        assert ledger.execute("SELECT count(*) FROM fills").fetchone()[0] > 400
        assert ledger.execute("SELECT kind, message FROM events WHERE alert").fetchall() == []
    assert "unknown" not in pyca("gains", "--demo").stdout


def test_the_demo_plays_the_users_rules_and_keeps_none_of_their_secrets(pyca, tmp_path):
    (tmp_path / "mine.toml").write_text(f'[alerts]\nurls = ["json://127.0.0.1:1/SENTINEL"]\n{PLAIN}')
    assert "[bold]plain" in pyca("demo", "--config", "mine.toml", "--days", 10).stdout
    assert books(pyca)[0]["granted"] == 250
    assert not [
        path
        for path in (tmp_path / "state").rglob("*")
        if path.is_file() and b"SENTINEL" in path.read_bytes()
    ]


@pytest.mark.parametrize("config", [PLAIN, TILTED + SAVING], ids=["plain", "tilted"])
def test_the_demo_on_a_real_year(pyca, tmp_path, test_data, config):
    (tmp_path / "pyca.toml").write_text(config)
    prices = test_data / "prices" / "bitstamp-btcusd-1h.csv.gz"
    assert "generated" not in pyca("demo", "--config", "pyca.toml", "--prices", prices, "--days", 365).stdout
    (book,) = books(pyca)
    assert book["granted"] == 365 * 25 + (0 if config == PLAIN else 100)
    with read_ledger(tmp_path / "state" / "pyca" / "demo.db") as ledger:
        reserves = {grant.reserve for grant in ledger.grants(1)}
    assert reserves == {0} if config == PLAIN else min(reserves) < 100 < max(reserves)


def test_every_built_in_plugin_steers_a_rule_in_the_demo(pyca, tmp_path):
    numbers = ("stats.volatility", "levels.above", "trend.noise", "herd.index", "fill_odds.discount")
    tests = [f'signal = "{name}"\nabove = -1' for name in numbers] + [
        'signal = "regimes.volatility"\nis = "calm"'
    ]
    rules = [
        f'{PLAIN.replace("plain", str(number))}discount = "levels.below"\n[[buy.when]]\n{test}\npace = 0.5\n'
        for number, test in enumerate(tests)
    ]
    (tmp_path / "pyca.toml").write_text('[analytics.regimes]\nmethod = "meanshift"\n' + "".join(rules))
    pyca("demo", "--config", "pyca.toml", "--days", 40)
    assert [book["reserve"] > 0 for book in books(pyca)] == [True] * len(tests)


def test_check_reads_the_plan_back(pyca, tmp_path):
    (tmp_path / "pyca.toml").write_text(
        PLAIN.replace('every = "1d"', 'cron = "0 9 31 * *"').replace("25", "600")
    )
    output = pyca("check").stdout
    for words in ("600.00 USD of btcusd", "350.00 USD a month", "next slots:", "`L`", "limits.USD.per_day"):
        assert words in output
    assert len(json.loads(pyca("check", "--json").stdout)["rules"][0]["next_slots"]) == 3


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_pass_check_without_a_warning(pyca, example):
    assert json.loads(pyca("check", "--json", "--config", example).stdout)["warnings"] == []


def test_exit_codes(pyca, tmp_path):
    assert "pyca init" in pyca("run", code=78).stderr
    assert "missing.toml" in pyca("check", "--config", "missing.toml", code=78).stderr
    pyca("no-such-command", code=2)
    assert "does not take --dry-run" in pyca("--dry-run", "practice", code=2).stderr
    for command in (["pause"], ["resume"], ["backup", "copy.db"]):
        assert "no ledger at" in pyca(*command, code=1).stderr
    (tmp_path / "pyca.toml").write_text(PLAIN)
    assert "gemini.environment" in pyca("run", code=78).stderr
    (tmp_path / "pyca.toml").write_text(f"dryrun = true\n{PLAIN}")
    assert "`dryrun`" in pyca("run", code=78).stderr
    assert not (tmp_path / "state").exists()


def test_an_offline_dry_run_points_to_the_demo(pyca, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (tmp_path / "pyca.toml").write_text(
            f'[gemini]\nbase_url = "http://127.0.0.1:{closed.getsockname()[1]}"\n{PLAIN}'
        )
        assert "pyca demo" in pyca("--dry-run", "--once", code=1).stderr


def test_version_and_completion(pyca):
    assert pyca("--version").stdout.startswith("pyca 0.")
    asking = {"_PYCA_COMPLETE": "complete_bash", "COMP_WORDS": "pyca ba", "COMP_CWORD": "1"}
    assert pyca(env=asking).stdout.split() == ["backup", "backtest"]
