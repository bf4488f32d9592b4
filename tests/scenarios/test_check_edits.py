"""`pyca check` says what an edit will do, and then the engine does just that."""

import json
import time
from datetime import date

import pytest

from pyca.model import DAY, HOUR
from pyca.reports.running_config import encoded
from tests.reports.ledgers import saved
from tests.scenarios.command_line import run
from tests.world import World, about, rule

__all__ = ["run"]
MONTHLY = rule(amount=400, cron="0 9 1 * *")


@pytest.fixture
def preview(run, tmp_path, monkeypatch):
    def check(world, *buys, line="check --json", knows_the_old_config=True, **settings):
        paths = saved(world, tmp_path, "sandbox")
        if knows_the_old_config:
            paths.running_config.write_bytes(encoded(world.config))
        monkeypatch.setattr(time, "time", world.time.now)
        printed = run(line, buy=list(buys), **settings)
        world.edit(*buys, **settings)
        if "--json" not in line:
            return printed
        return [f"{each['rule']}: {each['message']}" for each in json.loads(printed)["changes"]]

    return check


def test_an_unchanged_config_has_no_changes(preview):
    buys = rule(max_price=1, reserve=5), rule("core", symbol=None, weights={"ethusd": 1}, spread="1h")
    assert preview(World(*buys).settle(), *buys) == []


@pytest.mark.parametrize("knows_the_old_config", [True, False])
def test_a_corrected_typo(preview, knows_the_old_config):
    world = World(rule(amount=450, every="7d")).settle()
    assert preview(world, rule(amount=45, every="7d"), knows_the_old_config=knows_the_old_config) == [
        "btc: each slot falls from 450.00 USD to 45.00 USD; 405.00 USD of unspent budget is released and will not trade, "
        "and 45.00 USD is still to trade",
        "btc: its open order, at 80,000.00, is replaced",
    ]
    assert world.run(HOUR, step=60, fill=True).book().sums.forgone == 405
    assert world.debited() == about(45)


@pytest.mark.parametrize(("amount", "words"), [(60, "rises from 50.00 USD to 60"), (40, "falls from 50.00")])
def test_a_new_amount_after_the_slot_has_traded(preview, amount, words):
    [change] = preview(World(rule()).settle(fill=True), rule(amount=amount))
    assert words in change
    assert change.endswith("from the next one")


def test_a_moved_slot_is_shown_in_the_plan_too(preview):
    world = World(MONTHLY).run(10 * HOUR, step=HOUR, fill=True)
    printed = preview(world, MONTHLY | {"cron": "0 9 2 * *"}, line="check")
    assert "btc: the next buy moves from Sun 2026-02-01 09:00 UTC to Mon 2026-02-02 09:00 UTC" in printed
    assert "next slots: Mon 2026-02-02 09:00" in printed
    assert world.run(31 * DAY, step=DAY, fill=True).debited() == about(400)
    assert world.run(DAY, step=DAY, fill=True).debited() == about(800)


def test_a_slot_that_is_moved_into_the_past(preview):
    world = World(MONTHLY | {"cron": "0 18 1 * *"}).run(12 * HOUR, step=HOUR)
    assert "so it is made at once" in preview(world, MONTHLY)[-1]
    assert world.run(0, fill=True).debited() == about(400)


def test_an_end_that_drops_the_next_slot(preview):
    changes = preview(World(rule()).settle(fill=True), rule(end=date(2026, 1, 2)))
    assert changes[-1] == "btc: the buy of Fri 2026-01-02 00:00 UTC is dropped, and none follows"


def test_a_mended_bound_frees_what_has_waited(preview):
    world = World(rule(max_price=8000)).run(3 * DAY, step=HOUR)
    changed, freed = preview(world, rule(max_price=90_000))
    assert changed == "btc: `max_price` changes from 8000 to 90000"
    assert "200.00 USD has waited on `max_price`, and can trade at once" in freed
    assert world.run(60, fill=True).debited() == about(200)


def test_a_bound_that_stops_an_open_order(preview):
    world = World(rule()).settle()
    assert "is cancelled, and it waits on `max_price`" in preview(world, rule(max_price=70_000))[-1]
    assert not world.run(60).resting


def test_a_lower_catch_up(preview):
    world = World(rule(max_price=1)).run(3 * DAY + HOUR, step=HOUR)
    assert "150.00 USD of unspent budget is released" in preview(world, rule(max_price=1, catch_up=1))[1]
    assert world.run(DAY, step=HOUR).book().sums.forgone == 150


def test_rules_that_come_and_go(preview):
    world = World(rule(), rule("eth", symbol="ethusd"), rule("shib", symbol="shibusd", reserve=100)).settle()
    buys = rule("core", was="btc", enabled=False), rule("shib", symbol="shibusd", reserve=30), MONTHLY
    assert preview(world, *buys[:2], MONTHLY | {"name": "new"}, limits={"USD": {"per_day": 900}})[:5] == [
        'core: it carries on the books of "btc"',
        "core: it is disabled, so it stops, its open order is cancelled and 50.00 USD of its budget is left "
        "unspent",
        "shib: its reserve goes from 100.00 USD to 30.00 USD",
        "shib: its open order, at 0.0000123, is replaced",
        "new: it is new, and its first buy, of 400.00 USD, is on Thu 2026-01-01 09:00 UTC",
    ]


def test_a_rule_that_is_on_again(preview):
    world = World(rule()).settle(fill=True)
    world.edit(rule(enabled=False))
    [change] = preview(world.run(5 * DAY, step=DAY), rule())
    assert change.endswith("its next buy is on Wed 2026-01-07 00:00 UTC")
    assert world.run(HOUR, step=600, fill=True).debited() == about(50)


def test_a_basket_is_one_thing(preview):
    table = rule("core", symbol=None, weights={"btcusd": 3, "ethusd": 1}, amount=1000)
    world = World(table).settle()
    changes = preview(world, table | {"amount": 100, "weights": {"btcusd": 3, "shibusd": 1}})
    assert changes[:2] == [
        "core: `weights` changes from { btcusd = 3, ethusd = 1 } to { btcusd = 3, shibusd = 1 }",
        "core: shibusd joins from the next buy",
    ]
    assert "675.00 USD of unspent budget is released" in changes[2]
    assert changes[-1].startswith("core/ethusd: it is not in the config, so it stops")
    assert world.run(HOUR, step=60, fill=True).debited() == about(75)


def test_check_says_when_it_has_no_price_to_judge_a_bound_by(run):
    assert "No price of btcusd is known yet" in run("check", buy=[rule(max_price=6000)])
    assert "No price" not in run("check", buy=[rule()])
