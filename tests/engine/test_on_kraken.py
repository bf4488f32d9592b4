"""The engine, unchanged, against each way in which Kraken differs."""

import os
from dataclasses import replace
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from pyca.exchange.kraken.practice.oddities import Oddities
from pyca.model import DAY, HOUR, Side
from pyca.rules.waits import Wait
from tests.exchange.kraken.rig import error
from tests.world import World, about, lose_reply, lose_request, new_disk, rule

ADD_ORDER = "/0/private/AddOrder"
# `make soak-kraken` runs these two at full size.
DAYS, OWNERS_ORDERS = (30, 5000) if os.environ.get("PYCA_FULL_SIZE") else (1, 250)
ODDITIES = [
    Oddities(),
    Oddities(lag=50),
    Oddities(forgets_finished=True),
    Oddities(forgets_finished=True, refuses_unknown_ids=True, has_cursors=False, lag=20),
    Oddities(cancel_delay=25, not_open="EOrder:Invalid order"),
    Oddities(warning="WGeneral:Something to know", history_cost=4),
]


def on_kraken(*buys, oddities=None, **settings):
    world = World(*buys, **{"kraken": {}} | settings)
    world.api.oddities = oddities or Oddities()
    return world


def ledger_equals_the_record(world):
    theirs = [trade for order in world.orders for trade in order.trades]
    figures = [
        {(each.trade_id, each.order_id, each.quantity, each.fee) for each in side}
        for side in (world.ledger.fills(), theirs)
    ]
    return figures[0] == figures[1]


@pytest.mark.parametrize("oddities", ODDITIES)
def test_part_fills_repricing_restarts_and_a_lost_ledger_buy_each_slot_once(oddities):
    world = on_kraken(rule(), oddities=oddities).settle()
    for day in range(1, 4):
        world.run(60)
        world.exchange.fill(world.resting[0].order_id, Decimal("0.0002"))
        world.set_price("btcusd", 80_000 + 100 * day)
        world.run(600)
        assert world.resting[0].price == 80_000 + 100 * day
        world.fill()
        world.restore(new_disk() if day == 2 else world.disk)
        world.run(600)
        assert (world.debited(), world.resting) == (about(50 * day), [])
        assert ledger_equals_the_record(world)
        world.run(DAY - 1260, step=HOUR)
    assert set(world.alerts()) <= {"recovery"}


@pytest.mark.parametrize(
    "answer",
    [
        *("EService:Deadline elapsed", "EGeneral:Internal error:7", "EService:Unavailable", "EService:Busy"),
        *("EAPI:Invalid nonce", "EOrder:Something new", 520),
    ],
)
def test_an_order_that_is_placed_despite_an_error_and_fills_unseen_is_not_placed_again(answer):
    world = on_kraken(rule(), oddities=Oddities(after_placing=answer, lag=100, forgets_finished=True))
    world.settle(fill=True).run(HOUR, step=20, fill=True)
    assert (len(world.orders), world.book().sums.spent) == (1, about(50))
    assert ledger_equals_the_record(world)


def test_an_order_is_not_taken_for_absent_until_settle_time_after_its_deadline():
    world, sent = on_kraken(rule()), []
    world.faults[ADD_ORDER] = lambda send: lose_request(sent.append(world.time.now()))
    world.settle().run(135, step=1)
    assert len(sent) == 1
    world.run(60, step=1)
    assert len(sent) == 2 and sent[1] - sent[0] >= 140


def test_an_order_that_is_held_up_is_dropped_by_kraken():
    world, held_up = on_kraken(rule()), []
    world.faults[ADD_ORDER] = lambda send: lose_request(held_up.append(send))
    world.settle().faults.clear()
    world.run(600, fill=True).api.last_nonces.clear()
    assert b"Deadline elapsed" in held_up[0]().body
    assert len(world.orders) == 1


@pytest.mark.parametrize("oddities", [Oddities(), Oddities(refuses_crossing=True), Oddities(lag=30)])
def test_an_order_that_would_take_is_placed_again_on_a_fresh_quote(oddities):
    world = on_kraken(rule(), oddities=oddities)

    def price_falls(send):
        world.set_price("btcusd", 79_000)
        return send()

    world.faults[ADD_ORDER] = price_falls
    world.settle().run(120, fill=True).run(60)
    assert [order.executed > 0 for order in world.orders] == [False, True]
    assert (world.book().sums.spent, world.alerts()) == (about(50), [])


def test_an_order_that_kraken_cancels_while_pending_is_replaced():
    world = on_kraken(rule(), oddities=Oddities(drops_after=10)).settle()
    world.api.oddities = Oddities()
    world.run(60).run(60, fill=True)
    assert (len(world.orders), world.debited(), world.alerts()) == (2, about(50), [])


def test_a_key_that_sees_only_some_dates_trades_nothing():
    world = on_kraken(rule())
    world.api.key_settings["query_to"] = "1700000000"
    world.settle().run(60)
    assert (world.orders, world.alerts()) == ([], ["key"])
    assert "query start and end dates" in world.said("key")[0]


def test_a_coin_that_is_barred_in_the_owners_country_stops_no_other_rule():
    world = on_kraken(rule("shib", symbol="shibusd"), rule())
    api, barred = world.api, "EAccount:Invalid permissions:SHIB trading restricted for NL."

    def barring(method, url, headers, timeout, body=b""):
        is_barred = url.endswith(ADD_ORDER) and b"SHIB" in body
        return error(barred) if is_barred else api(method, url, headers, timeout, body)

    world.api = barring
    world.settle(fill=True).run(2 * HOUR, step=60, fill=True)
    assert (world.book("btc").sums.spent, world.book("shib").sums.spent) == (about(50), 0)
    assert world.alerts() == ["overdue"] and barred in world.said("overdue")[0]


def test_rounded_fees_never_take_a_rule_past_its_budget():
    world = on_kraken(rule(symbol="shibusd", amount=7), balances={"USD": 1000}).settle()
    for day in range(1, 8):
        world.set_price("shibusd", 0.0000123 + day * 1e-7)
        world.run(60)
        for _ in range(5):
            world.exchange.fill(world.resting[0].order_id, Decimal(11_111 + day))
        world.run(30, fill=True).run(30)
        assert world.debited() == about(7 * day, "0.001") and world.book().sums.budget >= 0
        world.run(DAY - 120, step=HOUR)


def test_slots_under_the_least_cost_add_up_first():
    world = on_kraken(rule(amount=8, catch_up=0))
    world.exchange.set_market(replace(world.exchange.market("btcusd"), cost_min=Decimal(20)))
    world.settle().run(DAY + HOUR, step=HOUR)
    assert (world.calls[ADD_ORDER], world.book().doing.reason_kind) == (0, Wait.SAVING_UP)
    world.run(DAY, step=HOUR, fill=True)
    assert world.calls[ADD_ORDER] == 1 and world.debited() >= 20


def twenty_rules(tier, idle_step):
    """All are due at once. The price runs away from each order, which fills after some twenty minutes."""
    symbols, random = ["btcusd"] * 12 + ["ethusd"] * 8, Random(1)
    rules = [rule(f"rule-{number}", symbol=symbol, amount=10) for number, symbol in enumerate(symbols)]
    world = on_kraken(*rules, kraken={"tier": tier})
    start, rise = world.time.now(), 1
    while world.time.now() < start + (DAYS - 0.1) * DAY:
        world.engine.tick()
        is_busy = world.ledger.working or world.engine.is_recovering
        gap = 6 if is_busy else idle_step
        world.time.sleep(gap)
        rise *= 1 + 1e-5 * bool(is_busy)
        for symbol, price in (("btcusd", 80_000), ("ethusd", 3000)):
            world.set_price(symbol, price * rise)
        for order in world.resting:
            if random.random() < (world.time.now() - order.created_at > 60) / 20:
                world.exchange.fill(order.order_id)
    return world


def test_twenty_rules_stay_within_the_starter_tier():
    world = twenty_rules("starter", idle_step=2 * HOUR)
    assert (world.api.rate_errors, world.alerts()) == (0, [])
    assert world.debited() == about(20 * 10 * DAYS, "0.1") and ledger_equals_the_record(world)
    assert len(world.orders) > 20 * DAYS, "none was repriced"


@pytest.mark.parametrize("oddities", [Oddities(), Oddities(forgets_finished=True, has_cursors=False)])
def test_recovery_finds_its_orders_among_the_owners(oddities):
    world, random = on_kraken(rule(), oddities=oddities), Random(2)
    world.settle(fill=True)
    for number in range(OWNERS_ORDERS):
        client_id = str(UUID(int=random.getrandbits(128), version=4)) if number % 2 else None
        world.exchange.owner_trade("btcusd", Side.BUY, Decimal(80_000), Decimal("0.0001"), client_id)
        world.time.sleep(3.5 * DAY / OWNERS_ORDERS)
        if number % (OWNERS_ORDERS // 10) == 0:
            world.run(0).fill()
    spent = world.debited()
    assert spent == about(200)
    world.restore(new_disk())
    world.settle().run(600, step=60)
    assert (world.book().sums.spent, world.resting, world.api.rate_errors) == (spent, [], 0)
    assert ledger_equals_the_record(world) and not world.said("stranger")


def test_a_lost_reply_to_a_cancel_loses_no_fill():
    world = on_kraken(rule()).settle()
    world.exchange.fill(world.resting[0].order_id, Decimal("0.0002"))
    world.faults["/0/private/CancelOrder"] = lose_reply
    world.command("pause")
    world.run(60)
    assert not world.resting and not world.ledger.working and ledger_equals_the_record(world)
