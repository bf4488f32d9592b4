"""Slots, pace, the reserve and the cap."""

import math
from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, Signals
from tests.world import START, World, about, cost, rule

TILTS = [
    {"signal": "regimes.trend", "is": "falling", "pace": 2},
    {
        "all": [{"signal": "regimes.trend", "is": "rising"}, {"signal": "stats.zscore", "above": 1}],
        "pace": "0.5",
    },
]


def next_day(world, **signals):
    world.time.sleep(DAY)
    world.set_signals(**signals)
    return world.run(0, fill=True)


def test_each_slot_is_bought_once_with_the_fee_inside_it():
    world = World(rule()).run(10 * DAY - 60, step=HOUR, fill=True)
    assert len(world.orders) == 10
    assert world.book().sums.spent == world.debited() == about(500)


def test_nothing_is_placed_until_settle_time_has_passed_and_it_says_so():
    world = World(rule()).run(110)
    assert not world.orders
    assert "settle_time" in world.book().doing.reason
    assert len(world.run(12).orders) == 1


def test_a_cron_slot_inside_the_settling_wait_is_not_lost():
    assert len(World(rule(cron="1 0 * * *")).settle().orders) == 1


def test_idle_ticks_make_no_private_call_but_the_sweep():
    world = World(rule()).settle(fill=True).run(600)
    world.calls.clear()
    said = len(world.events)
    world.run(HOUR)
    assert world.calls["POST"] == world.calls["/v1/orders"] + world.calls["/v1/mytrades"]
    assert 11 <= world.calls["/v1/orders"] <= 12
    assert len(world.events) == said


def test_jitter_is_the_same_after_a_restart():
    world = World(rule(jitter="6h")).settle(fill=True)
    release = world.book().calendar.next_slot
    world.restart()
    assert START + DAY < world.settle().book().calendar.next_slot == release < START + DAY + 6 * HOUR


@pytest.mark.parametrize(("catch_up", "slots"), [(0, 1), (3, 4), ("1.5", 2.5), ("7d", 8), ("all", 20)])
def test_catch_up_after_downtime_is_capped_and_the_rest_is_forgone(catch_up, slots):
    world = World(rule(catch_up=catch_up), limits={"USD": {"per_day": 5000}}).settle(fill=True)
    world.time.sleep(20 * DAY)
    world.restart()
    world.settle()
    assert cost(world.resting[0]) == about(50 * Decimal(slots))
    assert world.book().sums.granted == 21 * 50
    assert round(world.book().sums.forgone) == (20 - slots) * 50


def test_the_cap_never_takes_what_an_order_holds():
    world = World(rule(catch_up=0, reserve=100, when=TILTS, reprice_after="9d"))
    world.set_signals(regimes_trend="falling")
    world.settle().run(DAY, step=HOUR)
    assert world.book().sums.budget == cost(world.resting[0]) == about(100)


def test_pace_saves_into_the_reserve_and_draws_from_it_down_to_zero():
    world = World(rule(reserve=30, when=TILTS)).settle(fill=True)
    next_day(world, regimes_trend="rising", stats_zscore=2.0)
    assert world.book().sums.reserve == 55
    next_day(world, regimes_trend="rising", stats_zscore=0.0)
    for _ in range(3):
        next_day(world, regimes_trend="falling")
    assert [round(cost(order)) for order in world.orders] == [50, 25, 50, 100, 55, 50]
    assert (world.book().sums.reserve, world.book().sums.granted) == (0, 330)
    assert "regimes.trend is falling" in world.book().doing.reason


def test_caught_up_slots_are_not_paced():
    world = World(rule(reserve=1000, reserve_per_slot=5, when=TILTS)).settle(fill=True)
    world.time.sleep(2 * DAY)
    next_day(world, regimes_trend="falling")
    assert round(cost(world.orders[-1])) == 50 + 50 + 100
    assert world.book().sums.reserve == 1000 + 4 * 5 - 50


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        (Signals(problem="the plugin crashed"), "the plugin crashed"),
        (Signals({"regimes.trend": "falling"}, START - 7 * HOUR), "stale"),
        (Signals({"regimes.trend": math.nan}, START, "regimes.trend is not a number"), "not a number"),
    ],
)
def test_dead_or_stale_analytics_mean_plain_dca_with_a_reason(signals, cause):
    world = World(rule(reserve=100, when=TILTS, discount="levels.below"))
    world.signals = signals
    (order,) = world.settle().run(HOUR, step=60).orders
    assert (order.price, cost(order)) == (80_000, about(50))
    assert "plain DCA" in world.book().doing.reason
    assert cause in world.book().doing.reason
    assert world.alerts() == ["analytics"]


def test_start_and_end():
    world = World(rule(start="2026-01-03T12:00", end="2026-01-05T13:00")).run(2 * DAY, step=HOUR)
    assert not world.orders
    world.run(2 * DAY, step=HOUR, fill=True).run(5 * DAY, step=HOUR)
    assert [bool(order.executed) for order in world.orders] == [True, True, False]
    assert not world.resting
    assert "ended" in world.book().doing.reason


def test_a_rule_stops_at_its_total():
    world = World(rule(total=120)).run(9 * DAY, step=HOUR, fill=True)
    assert [round(cost(order)) for order in world.orders] == [50, 50, 20]
    assert world.debited() == about(120)
    assert "finished" in world.book().doing.reason
    assert world.engine.problems() == []


def test_a_sell_counts_gross_proceeds_or_coins():
    sells = [
        rule("cash", symbol="ethusd", amount=60),
        rule("coins", symbol="ethusd", amount="0.01 ETH", total="0.025"),
    ]
    world = World(sells=sells).run(4 * DAY - 60, step=HOUR, fill=True)
    assert world.book("cash").sums.spent == world.book("cash").traded.gross == about(240)
    assert world.book("coins").sums.spent == world.book("coins").traded.filled == Decimal("0.025")


def test_catch_up_as_a_time_counts_the_real_slots_of_an_uneven_cron():
    world = World(rule(cron="0 9-17 * * *", catch_up="3h")).settle()
    world.time.sleep(15 * HOUR)
    assert cost(world.run(0).resting[0]) == about(200)
