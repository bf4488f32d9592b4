"""Money that waits is not lost to a quirk of the market."""

import math
from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, MINUTE
from tests.world import World, about, rule


@pytest.mark.parametrize("total", [None, 100])
def test_one_absurd_quote_holds_a_sale_up_for_less_than_a_minute(total):
    world = World(sells=[rule("out", symbol="ethusd", every="30d", total=total)]).settle(fill=True)
    world.run(30 * DAY - HOUR, step=DAY).set_price("ethusd", 60_000)
    assert not world.run(HOUR, step=HOUR).resting
    world.set_price("ethusd", 3_000)
    assert len(world.run(MINUTE - 6).resting) == 1


@pytest.mark.parametrize("catch_up", [0, 3])
def test_slots_under_the_markets_minimum_add_up_with_none_forgone(catch_up):
    world = World(rule(symbol="ethusd", amount=Decimal("0.7"), every="1h", catch_up=catch_up)).settle()
    for hour in range(200):
        world.set_price("ethusd", 3000 * (1 + 0.2 * math.sin(hour)))
        world.run(HOUR, step=HOUR, fill=True)
    sums = world.book().sums
    assert sums.forgone == 0
    assert sums.spent > sums.granted - 5


def tilted(pace, **keys):
    return rule(when=[{"signal": "stats.zscore", "below": 0, "pace": Decimal(pace)}], **keys)


def run_days(world, days):
    for _ in range(days * 4):
        world.set_signals(stats_zscore=-1.0)
        world.run(6 * HOUR, step=3 * HOUR, fill=True)
    return world.book().sums


def test_what_a_rule_drew_while_it_waited_on_its_bound_returns_to_the_reserve():
    world = World(tilted(2, reserve=1000, max_price=1))
    world.set_signals(stats_zscore=-1.0)
    sums = run_days(world.settle(), 20)
    assert (sums.budget, sums.reserve, sums.forgone) == (250, 950, 21 * 50 - 200)


def test_a_slow_pace_saves_only_up_to_max_reserve_and_the_rest_trades():
    world = World(tilted("0.2", max_reserve=100))
    world.set_signals(stats_zscore=-1.0)
    sums = run_days(world.settle(), 5)
    assert (sums.reserve, sums.spent) == (100, about(200))
