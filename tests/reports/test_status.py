import json
import sqlite3
import time
from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest

from pyca.cli.views.status import print_status
from pyca.config.loading import load_config
from pyca.daemon.publisher import Publisher
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import locked
from pyca.model import DAY, HOUR
from pyca.reports.in_force import config_in_force
from pyca.reports.status import read_status, status_document
from tests.reports.ledgers import HOSTILE, busy_world, saved, trade_days, trades_of
from tests.world import World, answer, rule


def rules_at(paths):
    return {each["name"]: each for each in status_document(read_status(paths))["rules"]}


def test_json_equals_the_exchanges_record(pyca, busy, paths):
    result = pyca("status", "--json", "--state-dir", paths.folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "pydantic" in result.stderr and "numpy" not in result.stderr
    document = json.loads(result.stdout)
    assert (document["mode"], document["running"], document["incidents"]) == ("live", False, [])
    assert [each["unit"] for each in document["rules"]] == ["USD", "USD", "ETH"]
    for each in document["rules"]:
        trades = [trade for trade in trades_of(busy) if trade.symbol == each["symbol"]]
        coins, fees = sum(trade.quantity for trade in trades), sum(trade.fee for trade in trades)
        cash = sum(trade.price * trade.quantity for trade in trades) + (
            fees if each["side"] == "buy" else -fees
        )
        assert len(trades) == 3
        assert (Decimal(each["filled"]), Decimal(each["fees"])) == (coins, fees)
        assert Decimal(each["spent"]) == (cash if each["side"] == "buy" else coins)
        assert float(each["average_cost"]) == pytest.approx(float(cash / coins), rel=1e-11)
        assert Decimal(each["value"]) == coins * Decimal(each["last_price"])
        parts = (Decimal(each[name]) for name in ("spent", "budget", "reserve", "forgone"))
        assert Decimal(each["granted"]) == sum(parts)
        (resting,) = (order for order in busy.resting if order.symbol == each["symbol"])
        assert each["open_order"]["order_id"] == resting.order_id
        assert Decimal(each["open_order"]["amount"]) == resting.quantity
        assert each["next_slot"] == "2026-01-05T00:00:00Z"


def test_a_rules_figures_come_from_its_book_alone(paths):
    before = rules_at(paths)
    with closing(sqlite3.connect(paths.ledger)) as disk:
        disk.executescript("DELETE FROM fills; DELETE FROM grants; DELETE FROM events")
    assert rules_at(paths) == before


def test_a_stopped_daemons_reason_is_marked_as_old(paths):
    stopped = rules_at(paths)["btc"]
    with locked(paths):
        assert read_status(paths).is_running
        running = rules_at(paths)["btc"]
    assert (running["state"], stopped["state"]) == ("active", "stopped")
    assert stopped["reason"] == f"pyca is not running; when it stopped: {running['reason']}"


def test_a_pause_and_a_resume_show_before_the_daemon_applies_them(tmp_path):
    world = World(rule(), rule("other", symbol="ethusd")).settle()
    paths = saved(world, tmp_path)
    commands = CommandFile(paths)

    def seen(name="btc"):
        return tuple(rules_at(paths)[name][key] for key in ("state", "paused", "pending_command"))

    commands.append("pause", "btc", world.clock.now())
    assert (seen(), seen("other")) == (("paused", True, "pause"), ("stopped", False, None))
    assert "its order can fill" in rules_at(paths)["btc"]["reason"]

    world.commands.extend(commands.read())
    saved(world.run(60), tmp_path)
    assert seen() == ("paused", True, None)
    assert rules_at(paths)["btc"]["open_order"] is None

    commands.append("resume", None, world.clock.now())
    assert (seen(), seen("other")) == (("stopped", False, "resume"), ("stopped", False, None))


def test_each_way_of_being_over_has_its_state(tmp_path):
    done = rule("done", total=50)
    world = trade_days(World(rule(), rule("unused", max_price=1), rule("off"), done), [80_000])
    world.edit(rule("off", enabled=False), done)
    found = rules_at(saved(world.run(60), tmp_path))
    assert {name: each["state"] for name, each in found.items()} == {
        "btc": "removed",
        "off": "disabled",
        "done": "finished",
    }
    assert found["btc"]["filled"] > 0
    assert not any(each["next_slot"] for each in found.values())


def test_incidents_and_an_unreadable_pause_file_are_shown(tmp_path, capsys):
    world = World(rule()).settle()
    world.faults["*"] = answer(503)
    paths = saved(world.run(HOUR / 2, step=300), tmp_path)
    paths.file("commands.json").write_text("{")
    status = read_status(paths)
    assert [each["kind"] for each in status_document(status)["incidents"]] == ["outage", "commands"]
    print_status(status)
    assert "holds pauses and cannot be read" in capsys.readouterr().out


def test_the_table_fits_80_columns_and_names_stay_text(tmp_path, capsys):
    world = busy_world(HOSTILE)
    print_status(read_status(saved(world, tmp_path)), verbose=True)
    table = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert max(map(len, table)) == 80
    assert HOSTILE in table[0]
    assert any(f"{world.book('shib').traded.filled:,} SHIB" in line for line in table)


@pytest.mark.parametrize("command", ["status", "export", "report", "dashboard"])
def test_a_missing_ledger_is_named_and_not_created(pyca, tmp_path, command):
    folder = tmp_path / "nowhere"
    result = pyca(command, "--demo", "--state-dir", folder, code=1)
    assert str(folder / "demo.db") in result.stderr
    assert not result.stdout and not list(tmp_path.iterdir())


def both_ways(**settings):
    """Buys of 50 a day from the first day, and sales of 120 every third, so the first outruns the buys."""
    world = World(rule(), sells=[rule("out", amount=120, every="3d")], **settings)
    return trade_days(world, [80_000, 70_000, 90_000, 60_000, 75_000, 85_000])


def net_of(world):
    """Coins gained and cash paid, by the exchange's record."""
    trades = trades_of(world)
    coins = sum(trade.side.sign * trade.quantity for trade in trades)
    return coins, sum(trade.side.sign * trade.price * trade.quantity + trade.fee for trade in trades)


@pytest.mark.parametrize(("own", "cost"), [(0, 0), (Decimal("0.4"), 12_000)])
def test_coins_that_were_sold_are_not_held(tmp_path, own, cost):
    holdings = [{"coin": "BTC", "amount": own, "cost": cost, "acquired": date(2021, 5, 1)}] if own else []
    world = both_ways(holding=holdings)
    status = read_status(saved(world, tmp_path), world.config)
    coins, cash = net_of(world)
    (held,) = status_document(status)["holdings"]
    assert held["amount"] == coins + own > 0
    assert held["value"] == held["amount"] * world.ledger.marks()["btcusd"].price
    (savings,) = status.savings
    assert savings.gain == savings.worth + savings.taken_out - savings.put_in
    assert abs(savings.gain - (held["value"] - cash - cost)) <= Decimal("0.015")


def test_a_gain_on_coins_of_unknown_cost_is_not_guessed(paths, capsys):
    status = read_status(paths)
    (savings,) = status.savings
    assert [position.pair.base for position in savings.held] == ["BTC", "SHIB"]
    assert savings.gain == savings.worth - savings.put_in
    print_status(status)
    assert "pyca sold 0.03 ETH whose cost in USD" in " ".join(capsys.readouterr().out.split())


PLAN = """state_dir = "."
timezone = "Asia/Tokyo"
gemini = { environment = "live" }
buy = [{ name = "btc", symbol = "btcusd", amount = 50, every = "1d" }]
"""
HOLDING = 'holding = [{ coin = "SOL", amount = 3, cost = 90, acquired = 2021-05-01 }]'


@pytest.fixture
def daemon(paths):
    """What a daemon on PLAN shows of itself."""
    (paths.folder / "pyca.toml").write_text(PLAN)
    with locked(paths), closing(Publisher(load_config(paths.folder / "pyca.toml"), paths)) as publisher:
        publisher.ticked(None, [])
        yield publisher


@pytest.mark.parametrize(
    ("text", "kinds", "words"),
    [
        (PLAN + "# only a comment", [], "Nothing needs you"),
        (PLAN.replace("50", "5").replace("Asia/Tokyo", "UTC"), ["edited"], "edited, not loaded"),
        (PLAN.replace("amount", "amuont"), ["bad_config"], "goes on trading"),
        (PLAN.replace('"1d"', "1d"), ["bad_config"], "is not valid TOML"),
        (PLAN + HOLDING, ["edited"], "3 SOL"),
    ],
)
def test_it_shows_the_plan_that_is_running_whatever_the_file_says(pyca, daemon, paths, text, kinds, words):
    (paths.folder / "pyca.toml").write_text(text)
    shown = pyca("status").stdout
    assert words in shown
    assert "a buy of 50.00 USD of BTC" in shown and "2026-01-05 09:00 JST" in shown
    status = read_status(paths, config_in_force(paths, paths.folder / "pyca.toml"))
    assert [need.kind for need in status.needs] == kinds


def test_with_no_daemon_a_broken_config_is_a_need_and_not_an_error(pyca, paths):
    (paths.folder / "pyca.toml").write_text(PLAN + "]")
    needs = json.loads(pyca("status", "--json").stdout)["needs"]
    assert [need["kind"] for need in needs] == ["stopped", "bad_config"]


def test_a_hung_daemon_and_a_full_disk_are_shown_with_their_age(daemon, paths, monkeypatch):
    daemon.ticked("the disk is full", [])
    later = time.monotonic() + 12 * 60
    monkeypatch.setattr(time, "monotonic", lambda: later)
    status = read_status(paths)
    assert status.headline.endswith("pyca is hung")
    assert [(need.kind, need.age(status.now)) for need in status.needs] == [
        ("hung", "12m"),
        ("trouble", "12m"),
    ]


def test_whatever_holds_a_rule_up_is_shown_once_with_its_age(tmp_path):
    world = World(rule(), rule("cheap", symbol="ethusd", max_price=1), balances={"USD": 0}).settle()

    def needs():
        with locked(paths := saved(world, tmp_path)):
            status = read_status(paths, now=world.clock.now())
        return [
            (n.rule, n.kind, round((status.now - n.since) / HOUR))
            for n in status.needs
            if n.kind != "low_funds"
        ]

    world.run(30 * HOUR, step=HOUR)
    assert needs() == [("btc", "funds", 30), ("cheap", "bound", 30)]
    world.faults["*"] = answer(503)
    world.run(2 * HOUR, step=300)
    assert needs()[0] == (None, "outage", 2)
    assert [kind for _, kind, _ in needs()].count("outage") == 1


def basket(**keys):
    return rule("core", symbol=None, weights={"btcusd": 3, "ethusd": 1}, amount=100, **keys)


def test_a_basket_is_one_thing_with_each_coins_share_against_its_weight(tmp_path, capsys):
    world = World(basket(every="7d")).settle(fill=True)
    world.set_price("ethusd", 9_000)
    status = read_status(saved(world.run(HOUR, step=300), tmp_path), world.config, world.clock.now())
    print_status(status)
    shown = capsys.readouterr().out
    assert "core: BTC 50.0% (weight 75%), ETH 50.0% (weight 25%)" in shown
    assert "core: a buy of 100.00 USD of BTC, ETH on 2026-01-08" in shown and "core/" not in shown
    assert [each["basket"] for each in status_document(status)["rules"]] == ["core", "core"]

    for name, expected in (("core/ethusd", ["core/ethusd"]), ("core", ["core"])):
        world.command("pause", name)
        needs = read_status(saved(world.run(60), tmp_path), world.config).needs
        assert [need.rule for need in needs if need.kind == "paused"] == expected


@pytest.mark.parametrize(
    "table",
    [
        basket(every="3d", spread="1d"),
        rule("core", amount=None, total=100, start="2026-01-01", end="2026-01-07"),
    ],
)
def test_the_next_sum_is_the_one_that_the_engine_then_grants(tmp_path, table):
    world = World(table).settle(fill=True)
    for _ in range(4):
        (group,) = read_status(saved(world, tmp_path), world.config).groups
        before = sum(book.sums.granted for book in world.ledger.books.values())
        world.run(DAY, step=6 * HOUR, fill=True)
        assert (
            sum(book.sums.granted for book in world.ledger.books.values()) - before
            == group.next_sum.amount
            > 0
        )


@pytest.mark.parametrize(
    ("keys", "pace", "sums", "words"),
    [
        (
            {"reserve": 60},
            1.5,
            [75, 60, 50],
            "75.00 USD of BTC on 2026-01-02 00:00 UTC, in place of the usual 50",
        ),
        ({"max_reserve": 60}, 0.5, [25, 40, 50], "a buy of 25.00 USD"),
        ({}, 0, [0], "nothing on 2026-01-02"),
        ({"total": 120}, 1, [50, 20], "a buy of 50.00 USD of BTC on 2026-01-02 00:00 UTC"),
    ],
)
def test_the_next_sum_follows_the_pace_the_reserve_and_the_total(tmp_path, keys, pace, sums, words):
    world = World(rule(when=[{"signal": "stats.drawdown", "above": 0, "pace": pace}], **keys))
    world.set_signals(stats_drawdown=0.5)
    world.settle(fill=True)
    status = read_status(saved(world, tmp_path), world.config, world.time.now())
    assert words in status.groups[0].next_step(status.zone, status.now)
    for expected in sums:
        (group,), before = read_status(saved(world, tmp_path), world.config).groups, world.debited()
        world.time.sleep(DAY)
        world.set_signals(stats_drawdown=0.5)
        bought = world.run(60, fill=True).debited() - before
        assert round(bought, 2) == round(group.next_sum.amount, 2) == expected
