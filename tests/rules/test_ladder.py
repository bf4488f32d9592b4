from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.exchange.paper.markets import offline_market
from pyca.model import Side
from pyca.rules import ladder
from tests.world import config_of, rule

BTC = offline_market("btcusd")


@pytest.mark.parametrize(
    ("side", "prices"),
    [
        (Side.BUY, ["99.00", "99.50", "99.67", "100.01"]),
        (Side.SELL, ["101.02", "100.52", "100.35", "100.01"]),
    ],
)
def test_each_step_halves_then_thirds_the_discount_and_rounds_for_the_owner(side, prices):
    steps = [ladder.ladder_price(side, D("100.01"), D("0.01"), step, 4, BTC) for step in (1, 2, 3, 4)]
    assert steps == list(map(D, prices))


@pytest.mark.parametrize(
    ("step", "discount", "is_last"), [(3, "0.01", False), (4, "0.01", True), (1, "0", True)]
)
def test_a_ladder_ends_at_its_last_step_or_at_once_without_a_discount(step, discount, is_last):
    assert ladder.is_last_step(step, 4, D(discount)) is is_last


@pytest.mark.parametrize(
    ("side", "opposite", "price"),
    [
        (Side.BUY, ["100.01"], "100"),
        (Side.BUY, ["100"], "99.99"),
        (Side.BUY, ["99", "98", "105"], "97.99"),
        (Side.SELL, ["99.99"], "100"),
        (Side.SELL, ["100"], "100.01"),
        (Side.SELL, ["102", "101"], "102.01"),
    ],
)
def test_an_order_stays_one_step_clear_of_pycas_own_on_the_other_side(side, opposite, price):
    assert ladder.clear_of(D(100), side, map(D, opposite), BTC) == D(price)


def test_a_price_exactly_at_the_bound_is_allowed():
    buy, sell = config_of({"buy": [rule(max_price=100)], "sell": [rule("out", min_price=100)]}).rules
    prices = [D("99.99"), D(100), D("100.01")]
    assert [ladder.passes_bound(price, buy) for price in prices] == [False, False, True]
    assert [ladder.passes_bound(price, sell) for price in prices] == [True, False, False]


@pytest.mark.parametrize(
    ("cash", "quantity"), [("-5", "0"), ("0.5", "0.00000625"), ("0.50079", "0.00000625"), ("inf", "inf")]
)
def test_cash_buys_whole_steps_and_a_debt_buys_nothing(cash, quantity):
    assert ladder.quantity_for(D(cash), D(80_000), BTC) == D(quantity)


def test_the_smallest_order_meets_the_step_and_the_least_cost():
    market = replace(BTC, quantity_min=D(0), quantity_step=D("0.01"), cost_min=D(5))
    assert [ladder.smallest_quantity(market, price) for price in (None, D(30))] == [D("0.01"), D("0.17")]


def test_only_a_buy_leaves_room_for_fees_that_are_rounded_up():
    market = replace(BTC, fee_step=D("0.01"))
    assert [ladder.rounding_room(market, side) for side in (Side.BUY, Side.SELL)] == [D("0.1"), 0]


def test_backing_away_from_an_order_that_is_off_the_step_rounds_further_away():
    assert ladder.clear_of(D(101), Side.BUY, [D("100.005")], BTC) == D("99.99")
