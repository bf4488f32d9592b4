"""`pyca check` reads baskets, spreads and totals back in words."""

import json
import time

import pytest

from pyca.model import DAY
from tests.reports.ledgers import saved
from tests.scenarios.command_line import run
from tests.scenarios.test_check_warnings import CORE, EXIT
from tests.world import START, World, rule

__all__ = ["run"]


@pytest.fixture(autouse=True)
def on_3_january_2026(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START + 2 * DAY)


def test_a_basket_is_one_thing_with_each_coins_share(run):
    printed = run("check", buy=[CORE | {"spread": "1d", "max_price": {"ethusd": 6000}, "rebalance": True}])
    for words in (
        "core: buy 300.00 USD of btcusd and ethusd, fee included,",
        "btcusd gets 70%: 210.00 USD of each slot\n",
        "ethusd gets 30%: 90.00 USD of each slot, and waits while the price is above 6000",
        "13 to 16 parts of 18.75 USD to 23.08 USD, one every 1d",
        "It never sells",
        "about 600.00 USD a month",
    ):
        assert printed.count(words) == 1, words
    document = json.loads(run("check --json"))
    assert [
        (each["name"], each["basket"], each["weight"], each["per_month"]) for each in document["rules"]
    ] == [
        ("core/btcusd", "core", "0.7", "420"),
        ("core/ethusd", "core", "0.3", "180"),
    ]
    assert [(each["name"], each["per_month"]) for each in document["baskets"]] == [("core", "600")]


def test_beside_a_ledger_each_coins_share_stands_against_its_weight(run, tmp_path):
    world = World(rule("core", symbol=None, weights={"btcusd": 1, "ethusd": 1})).settle(fill=True)
    saved(world, tmp_path, "sandbox")
    assert "btcusd 50% (weight 70%), ethusd 50% (weight 30%)" in run("check", buy=[CORE])


def test_a_total_is_shared_among_the_slots_that_are_left(run):
    printed = run("check", sell=[EXIT])
    assert "exit: sell 2 ETH of ethusd in all by 2028-01-01," in printed
    assert "12 slots of about 0.16666667 ETH" in printed and "about 0.16666667 ETH a month" in printed
    late = run("check", sell=[EXIT | {"start": "2025-09-01", "end": "2026-06-01"}])
    assert "4 slots left, of 9 from `start`, of about 0.5 ETH" in late


def test_a_total_that_is_under_way_shows_what_its_next_slot_will_be(run, tmp_path):
    weekly = rule(amount=None, total=280, every="1w", spread="1d", start="2026-01-01", end="2026-01-29")
    saved(World(weekly).settle(fill=True), tmp_path, "sandbox")
    assert "3 slots left, of 4 from `start`, of about 140.00 USD" in run(
        "check", buy=[weekly | {"total": 490}]
    )
