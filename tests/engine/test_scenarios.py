"""Faults that users of other bots have met, each with the right result.

Those that need a real process, a socket or a file are in tests/daemon, tests/processes, tests/reports and
tests/signals.
"""

import sqlite3
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import pytest

from pyca.config.credentials import Credentials
from pyca.exchange.gemini.practice.api import SECRET
from pyca.model import DAY, HOUR, MINUTE, FeeRates, Quote, Side
from pyca.reports.cautions import cautions
from pyca.reports.last_known import LastKnown
from pyca.rules.orders import OrderState
from tests.world import START, Crash, World, about, answer, config_of, cost, lose_reply, lose_request, rule

NEW, CANCEL, STATUS = "/v1/order/new", "/v1/order/cancel", "/v1/order/status"


def test_unknown_outcome():
    def accept_and_die(send):
        send()
        raise Crash

    world = World(rule())
    world.faults[NEW] = accept_and_die
    with pytest.raises(Crash):
        world.settle()
    world.faults = {path: answer(502) for path in (STATUS, "/v1/orders", "/v1/mytrades")}
    world.restart()
    world.run(HOUR, step=30)
    assert world.calls[NEW] == 1

    world.faults = {}
    world.run(10 * MINUTE, fill=True)
    assert len(world.orders) == 1
    assert world.book().sums.spent == world.debited() == about(50)


def test_unknown_outcome_of_an_order_that_never_arrived():
    world = World(rule())
    world.faults[NEW] = lose_request
    world.settle()
    world.faults = {}
    assert not world.run(110).orders
    assert "no clear answer" in world.book().doing.reason
    assert cost(world.run(45).resting[0]) == about(50)


@pytest.mark.parametrize(
    "failure", [answer(502), answer(404, b"Not Found"), answer(200, b"[{"), lose_request]
)
def test_a_failed_lookup_proves_nothing_and_stops_no_other_rule(failure):
    world = World(rule(), rule("other", start="2026-01-01T00:30"))
    world.faults = {NEW: lose_request, STATUS: failure}
    world.settle()
    del world.faults[NEW]
    world.run(HOUR, step=30, fill=True)
    assert (world.book().sums.spent, world.book("other").sums.spent) == (0, about(50))
    assert [order.state for order in world.ledger.working_orders()] == [OrderState.UNKNOWN]


def test_an_order_that_turns_up_late_is_booked_and_later_slots_repay_it():
    world = World(rule(), gemini={"nonce": "time"}).land_an_order_late()
    world.fill()
    assert world.run(10 * MINUTE).book().sums.budget < -49
    assert world.alerts() == ["late"]
    assert world.run(2 * DAY, step=HOUR, fill=True).debited() == about(150)


def test_cancel_races_a_fill():
    world = World(rule(discount="1%")).settle()
    world.faults[CANCEL] = lambda send: world.fill() and send()
    world.run(HOUR, step=30)
    assert (world.calls[CANCEL], len(world.orders)) == (1, 1)
    assert world.book().sums.spent == about(50)


def test_unconfirmed_cancel():
    world = World(rule(discount="1%")).settle()
    world.faults[CANCEL] = answer(502)
    world.run(HOUR, step=30)
    assert len(world.orders) == len(world.resting) == len(world.ledger.working_orders()) == 1
    assert "cancel" in world.book().doing.reason
    world.faults[CANCEL] = lose_reply
    assert [order.price for order in world.run(2 * MINUTE).orders] == [79_200, 79_600]


def test_partial_fill():
    world = World(rule(amount=100, discount="1%", max_price=79_700)).settle()
    world.exchange.fill(world.resting[0].order_id, Decimal("0.00037652"))
    world.run(5 * MINUTE + 6)
    assert round(world.book().sums.spent) == 30
    assert (world.resting[0].price, round(cost(world.resting[0]))) == (79_600, 70)
    assert max(order.price for order in world.run(HOUR, step=30).orders) <= 79_700


def test_partial_fill_of_a_sale_and_a_remainder_under_the_minimum():
    world = World(sells=[rule(amount="0.1 BTC", premium="1%")], limits={"USD": {"per_day": 10**5}}).settle()
    world.exchange.fill(world.resting[0].order_id, Decimal("0.01"))
    assert world.run(5 * MINUTE + 6).resting[0].quantity == Decimal("0.09")
    world.exchange.fill(world.resting[0].order_id, Decimal("0.089995"))
    assert not world.run(HOUR, step=30).resting
    assert world.run(DAY - HOUR, step=MINUTE).resting[0].quantity == Decimal("0.100005")


def test_status_misread():
    def price_falls_first(send):
        bid = world.exchange.quote("btcusd").bid
        world.set_price("btcusd", float(bid) - 5)
        return send()

    world = World(rule(discount="0.001%"))
    world.faults[NEW] = price_falls_first
    world.settle().run(30 * MINUTE)
    assert 5 < len(world.orders) < 40
    assert len({order.price for order in world.orders}) == len(world.orders)
    assert (world.book().sums.spent, world.book().sums.budget, world.book().progress.step) == (0, 50, 1)
    world.faults = {}
    assert world.run(2 * MINUTE).resting


@pytest.mark.parametrize("client_id", [None, "mine", "PYCA-BUY-1", "pyca-0123456789-069559b00-0123456789"])
def test_someone_elses_order(client_id):
    world = World(rule(discount="1%"), limits={"USD": {"per_day": 50}})
    theirs = world.exchange.submit("btcusd", Side.BUY, Decimal(70_000), Decimal(1), client_id)
    world.exchange.fill(theirs.order_id, Decimal("0.5"))
    world.settle().run(HOUR, step=30)
    world.exchange.fill(world.ledger.working_orders()[0].order_id)
    world.command("pause")
    world.run(10 * MINUTE)
    assert world.exchange.order_status(theirs.order_id).is_live
    assert world.book().sums.spent == about(50)


@pytest.mark.parametrize("nonce", ["increasing", "time"])
def test_nonces_after_a_restart_with_the_clock_set_back(nonce):
    world = World(rule(every="5m"), gemini={"nonce": nonce})
    world.api.nonce = nonce
    world.settle(fill=True)
    world.clock.error = -10
    world.restart()
    assert len(world.run(4 * MINUTE, step=1, fill=True).orders) == 2
    assert world.alerts() in ([], ["low_funds"])


def test_nonces_of_a_key_that_was_used_with_far_larger_ones():
    world = World(rule())
    world.api.nonce = "increasing"
    world.api.last_nonces[world.api.key] = Decimal(10**18)
    assert world.run(HOUR, step=60).alerts() == ["key"]
    assert "new key" in world.said("key")[0]


def test_clock_two_seconds_off_trades():
    world = World(rule())
    world.clock.error = 2
    assert world.settle().orders


@pytest.mark.parametrize("error", [45, -45])
def test_clock_45_seconds_off_waits_and_names_the_clock(error):
    world = World(rule())
    world.clock.error = error
    world.run(HOUR, step=30)
    assert (world.calls["POST"], world.book().sums.granted, world.alerts()) == (0, 0, ["clock"])
    assert "clock" in world.book().doing.reason


def test_clock_a_year_ahead_and_then_corrected():
    world = World(rule()).settle(fill=True)
    world.clock.error = 365 * DAY
    assert world.run(HOUR, step=30, fill=True).book().sums.granted == 50
    world.clock.error = 0
    assert world.run(3 * DAY, step=HOUR, fill=True).debited() == about(200)


@pytest.mark.parametrize(
    ("symbol", "price"), [("btcusd", 81_234.567), ("ethusd", 2_999.991), ("shibusd", 1.2345e-7)]
)
def test_precision(symbol, price):
    world = World(rule(symbol=symbol, discount="0.37%"))
    world.set_price(symbol, price)
    world.settle().run(HOUR, step=30)
    assert world.calls[NEW] == len(world.orders) >= 2  # the exchange refuses anything that is off its steps


def test_precision_is_refreshed_after_a_rejection():
    world = World(rule(every="10m")).settle(fill=True)
    world.exchange.set_market(replace(world.exchange.market("btcusd"), quantity_step=Decimal("0.00001")))
    assert world.run(9 * MINUTE).resting[0].quantity == Decimal("0.00062")


@pytest.mark.parametrize("catch_up", [0, 3])
def test_minimum_size(catch_up):
    world = World(rule(symbol="ethusd", amount=1, catch_up=catch_up)).settle()
    assert "minimum of 3.02 USD" in world.said("warning")[0]
    assert not world.run(2 * DAY + HOUR, step=HOUR).orders
    assert "saving up" in world.book().doing.reason
    assert world.run(DAY, step=HOUR).resting
    assert world.alerts() == []


def test_key_type():
    world = World(rule())
    world.api.key = "master-practice"
    world.credentials = Credentials("master-practice", SECRET)
    world.restart()
    assert "gemini.account" in world.settle().said("key")[0]
    world.document["gemini"] = {"account": "primary"}
    world.restart()
    assert world.settle().orders


def test_maintenance():
    world = World(rule(every="1h")).settle(fill=True)
    world.calls.clear()
    maintenance = b'{"result":"error","reason":"Maintenance","message":"back soon"}'
    world.faults["*"] = lambda send: answer(503, maintenance if world.calls["POST"] % 2 else b"<html>")(send)
    world.run(6 * HOUR)
    assert world.calls["POST"] + world.calls["GET"] < 100
    assert world.engine.problems() == ["btc is overdue"]
    world.faults = {}
    world.run(10 * MINUTE, fill=True)
    assert world.alerts() == ["outage", "forgone", "outage_over"]
    assert cost(world.orders[-1]) == about(200)
    assert world.engine.problems() == []


def test_funds():
    world = World(
        rule(), sells=[rule("eth", symbol="ethusd", amount=30)], balances={"USD": 20, "ETH": 1}
    ).settle()
    (alert,) = [event for event in world.events if event.alert]
    assert "30.30 USD short" in alert.message
    assert {order.side for order in world.resting} == {Side.BUY, Side.SELL}
    world.exchange.fill(next(order for order in world.resting if order.side is Side.BUY).order_id)
    world.run(5 * HOUR, step=60)
    assert [event.kind for event in world.events if event.alert and event.rule != "eth"] == ["funds"]
    world.exchange.deposit("USD", Decimal(1000))
    assert world.run(2 * MINUTE, fill=True).debited() == about(50)


def test_fee_change():
    world = World(rule())
    world.exchange.fees = FeeRates(Decimal("0.002"), Decimal("0.004"))
    world.settle()
    world.exchange.fees = FeeRates(Decimal("0.004"), Decimal("0.006"))
    world.run(HOUR, fill=True).run(DAY, step=HOUR, fill=True)
    assert [fill.fee / (fill.price * fill.quantity) for fill in world.ledger.fills()] == [
        Decimal("0.004")
    ] * 2
    assert world.book().sums.spent == world.debited() == about(100)


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin"])
@pytest.mark.parametrize("first_day", ["2026-03-06", "2026-10-23"])
def test_daylight_saving(zone, first_day):
    config = config_of({"timezone": zone})
    rules = [rule(f"at-{hour}", cron=f"30 {hour} * * *", catch_up=0) for hour in range(3)]
    world = World(*rules, timezone=zone, start=config.moment(datetime.fromisoformat(first_day)))
    world.run(24 * DAY + 12 * HOUR, step=2 * HOUR, fill=True)
    assert [(book.sums.granted, round(book.sums.spent)) for book in world.ledger.books.values()] == [
        (1250, 1250)
    ] * 3


def test_storage():
    def disk_is_full(commit):
        raise sqlite3.OperationalError("database or disk is full")

    def fill_the_disk(send):
        world.disk.around_commit = disk_is_full  # the balance is the last thing read for a draft
        return send()

    world = World(rule())
    world.faults["/v1/balances"] = fill_the_disk
    world.settle().run(HOUR, step=30)
    assert (world.calls[NEW], world.alerts()) == (0, ["storage"])
    world.faults = {}
    del world.disk.around_commit
    assert cost(world.run(6 * MINUTE).resting[0]) == about(50)
    assert world.alerts() == ["storage", "storage_over"]


def test_silent_stall_fails_health_once_a_buy_is_overdue():
    world = World(rule()).settle(fill=True)
    world.faults["*"] = lose_request
    assert world.run(DAY, step=300).engine.problems() == []
    assert world.run(HOUR, step=300).engine.problems() == ["btc is overdue"]


def test_a_buy_that_never_fills_is_overdue_with_one_alert():
    world = World(rule()).settle().run(5 * HOUR, step=60)
    assert (world.engine.problems(), world.alerts()) == (["btc is overdue"], ["overdue"])
    assert world.run(12, fill=True).engine.problems() == []


@pytest.mark.parametrize(("bid", "ask"), [(0, 0), (None, None), (80_000, None), (80_001, 80_000)])
def test_dead_market(bid, ask):
    world = World(rule())
    world.exchange.set_quote(
        "btcusd", Quote(*(None if price is None else Decimal(price) for price in (bid, ask)))
    )
    assert not world.settle().orders
    assert "no usable quote" in world.book().doing.reason


def test_revoked_key():
    world = World(rule()).run(30 * DAY - HOUR, step=6 * HOUR, fill=True)
    world.api.key = "account-new"
    world.run(2 * DAY, step=600)
    assert world.alerts() == ["key"]
    assert "key" in world.said("key")[0]
    world.credentials = Credentials("account-new", SECRET)
    world.restart()
    assert world.settle(fill=True).debited() == about(32 * 50)
    assert world.alerts() == ["key", "key_over"]


def test_a_read_only_key_gives_one_alert():
    world = World(rule())
    world.api.roles = ("Auditor",)
    assert world.run(3 * HOUR, step=30).alerts() == ["key"]


def test_delisted_pair():
    world = World(rule(), rule("eth", symbol="ethusd")).settle(fill=True)
    world.exchange.remove_market("ethusd")
    world.restart()
    world.run(2 * DAY, step=HOUR, fill=True)
    assert (round(world.book().sums.spent), round(world.book("eth").sums.spent)) == (150, 50)
    assert "ethusd" in world.book("eth").doing.reason


def test_boot():
    world = World(rule())
    world.faults["*"] = lose_request
    world.clock.error = -START  # 1970
    world.run(5 * MINUTE)
    world.faults = {}
    world.run(5 * MINUTE)
    world.clock.error = 0
    assert world.run(6 * MINUTE, fill=True).debited() == about(50)
    assert world.book().sums.granted == 50


def test_month_end():
    (warning,) = map(str, cautions(config_of({"buy": [rule(cron="0 9 31 * *")]}), START, LastKnown()))
    assert "short months" in warning
    assert "`L`" in warning


def test_a_reversed_fill_leaves_the_books_and_is_bought_again():
    world = World(rule(every="30d")).settle(fill=True).run(9 * DAY, step=HOUR)
    world.exchange.reverse(world.exchange.all_trades()[0].trade_id)
    world.run(DAY + HOUR, step=HOUR, fill=True)
    assert len(world.orders) == 2
    assert [fill.trade_id for fill in world.ledger.fills()] == [world.exchange.all_trades()[1].trade_id]
    assert world.book().sums.spent == world.debited() == about(50)


def test_fills_are_booked_when_the_list_of_trades_stays_empty():
    world = World(rule())
    world.faults["/v1/mytrades"] = answer(200, b"[]")  # as Gemini's sandbox has been seen to do
    assert world.settle(fill=True).book().sums.spent == about(50)
