import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pyca.cli import app
from pyca.ledger.files import read_ledger
from pyca.ledger.schema import MIGRATIONS
from pyca.model import DAY, HOUR
from pyca.reports.log import Day, books_named
from tests.reports.ledgers import saved
from tests.world import START, World, answer, rule

FIXTURES = Path(__file__).parents[1] / "ledger/fixtures"


def live(world, days):
    """As a daemon does, with every order filled."""
    world.settle(fill=True)
    for _ in range(days * 24):
        world.ledger.note_running(world.clock.now())
        world.run(0, fill=True).time.advance_to((world.time.now() // HOUR + 1) * HOUR)
    return world


def answers(world, day, name=None, ledger=None):
    """Day 1 is 1 January."""
    ledger, since = ledger or world.ledger, START + (day - 1) * DAY
    found = Day(ledger, since, since + DAY, world.config.zone, True, world.clock.now())
    return {each.kind: each.message for each in found.answers(books_named(ledger, name))}


def test_a_day_with_no_slot_names_the_last_and_the_next():
    world = live(World(rule(every="7d")), 10)
    assert answers(world, 1) == {"traded": "bought 0.00062127 BTC for 50.00 USD"}
    assert answers(world, 3) == {
        "no_slot": "no buy was due; the last was at 2026-01-01 00:00 UTC; the next was at 2026-01-08 00:00 UTC"
    }
    assert "the next is at 2026-01-15" in answers(world, 10)["no_slot"]
    assert answers(world, -5) == {"not_begun": "the ledger knows it only from 2026-01-01 00:00 UTC"}


def test_a_wait_that_began_days_before_is_the_answer_until_it_ends():
    world = live(World(rule(every="7d", max_price=70_000)), 2)
    world.restart()
    live(world, 2).set_price("btcusd", 60_000)
    live(world, 2)
    assert not list(world.ledger.events(START + 3 * DAY, START + 4 * DAY))
    assert "above max_price 70000" in answers(world, 4)["wait"]
    assert "it next traded at 2026-01-05" in answers(world, 1)["slot"]
    assert list(answers(world, 5)) == ["traded"]
    assert list(answers(world, 6)) == ["no_slot"]


def test_waits_that_are_not_logged_are_answered_too():
    world = live(World(rule(), rule("eth", symbol="ethusd"), balances={"USD": 0}), 3)
    assert all("waiting for funds" in answers(world, 3, name)["wait"] for name in ("btc", "eth"))


@pytest.fixture(scope="module")
def interrupted():
    """Off from the 3rd to the 8th, paused on the 10th, and with no exchange on the 12th."""
    world = live(World(rule()), 2)
    world.time.sleep(6 * DAY)
    world.restart()
    live(world, 0).command("pause")
    live(world, 1)
    live(world, 1).command("resume")
    live(world, 1).faults["*"] = answer(503)
    live(world, 1).faults.clear()
    return live(world, 1)


def test_a_day_on_which_pyca_was_not_running_says_so_and_what_became_of_its_buy(interrupted):
    found = answers(interrupted, 4)
    assert list(found) == ["not_running", "slot"]
    assert "from about 2026-01-02 23:00 UTC until 2026-01-09 00:0" in found["not_running"]
    assert "7 buys fell due up to 2026-01-09" in found["slot"] and "150.00 USD was forgone" in found["slot"]


def test_a_pause_and_an_outage_are_not_taken_for_a_stop(interrupted):
    paused, outage = answers(interrupted, 10), answers(interrupted, 12)
    assert list(paused) == list(outage) == ["slot", "wait"]
    assert "paused" in paused["wait"] and "50.00 USD was forgone" in paused["slot"]
    assert "503" in outage["wait"] and "running" not in outage["slot"]


def test_a_daemon_that_has_not_come_back_is_the_answer():
    world = live(World(rule()), 1)
    world.time.sleep(5 * DAY)
    assert answers(world, 3) == {
        "not_running": "pyca has not been running since about 2026-01-01 23:00 UTC",
        "slot": "a buy has been due since 2026-01-02 00:00 UTC, and pyca has not come to it",
    }


def test_a_ledger_of_the_last_format_is_answered_from_its_events(tmp_path):
    world = live(World(rule(), rule("cheap", symbol="ethusd", every="30d", max_price=1)), 3)
    world.time.sleep(3 * DAY)
    world.restart()
    live(world, 1)
    path = tmp_path / "old.db"
    shutil.copy(FIXTURES / "format-2.db", path)
    with closing(sqlite3.connect(path)) as old, old:
        assert old.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS)
        for table in ("books", "names", "grants", "events", "fills"):
            columns = [row[1] for row in old.execute(f"PRAGMA table_info({table})")]
            old.execute(f"DELETE FROM {table}")
            rows = world.disk.execute(f"SELECT {', '.join(columns)} FROM {table}")
            old.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
    with read_ledger(path) as ledger:
        assert "above max_price" in answers(world, 3, "cheap", ledger)["wait"]
        assert list(answers(world, 5, "btc", ledger)) == ["slot"]
        assert "seems not to have been running" in answers(world, 5, "btc", ledger)["slot"]


@pytest.fixture
def log(tmp_path):
    world = live(World(rule(), rule("eth", symbol="ethusd", every="7d")), 2)
    world.edit(rule("bitcoin", was="btc"), rule("eth", symbol="ethusd", every="7d"))
    saved(live(world, 2), tmp_path)
    config = tmp_path / "pyca.toml"
    config.write_text('state_dir = "."\ntimezone = "America/New_York"\ngemini = { environment = "live" }')
    return lambda line: CliRunner().invoke(app, ["log", "--config", str(config), *line.split()])


def test_the_command_picks_by_rule_and_by_the_configs_days(log):
    def events(line):
        return json.loads(log(f"--json {line}").stdout)["events"]

    everything = events("")
    assert len(log("").stdout.splitlines()) == len(everything)
    assert events("--rule btc") == events("--rule bitcoin") == [e for e in everything if e["rule"] != "eth"]
    within = [each for each in everything if "2026-01-01T05" <= each["time"] < "2026-01-03T05"]
    assert events("--from 2026-01-01 --to 2026-01-02") == within != []
    assert events("--on 2026-01-01") + events("--on 2026-01-02") == within
    shown = log("--on 2026-01-02").stdout
    assert "2026-01-02 19:00:00 EST  bitcoin: placed a buy" in shown
    assert "On Friday 2 January 2026\n  bitcoin: bought" in shown and "eth: no buy was due" in shown


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--rule bitcoim", "bitcoin"),
        ("--on 3/3/2026", "such as 2021-01-31"),
        ("--on 2199-01-01", "has not come yet"),
        ("--on today --to 2026-01-01", "not both"),
        ("--from 2026-01-03 --to 2026-01-01", "is not before"),
    ],
)
def test_a_slip_is_named(log, line, words):
    assert words in str(log(line).exception)


def test_a_basket_is_answered_as_one_where_its_coins_agree():
    core = rule("core", symbol=None, weights={"btcusd": 1, "ethusd": 1}, every="7d", max_price={"ethusd": 1})
    world = live(World(core, rule("corel")), 3)
    day = Day(world.ledger, START + DAY, START + 2 * DAY, world.config.zone, True, world.clock.now())
    found = day.answers(books_named(world.ledger, "core"))
    assert [each[:2] for each in found] == [("core", "no_slot"), ("core/ethusd", "wait")]
