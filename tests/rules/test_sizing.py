from decimal import Decimal
from fractions import Fraction
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from pyca.exchange.gemini.client_ids import GeminiClientIds
from pyca.exchange.paper.markets import offline_market
from pyca.model import Side, exact_arithmetic
from pyca.rules import ladder
from pyca.rules.book import Book

markets = st.sampled_from(["btcusd", "ethusd", "shibusd", "ethbtc"]).map(offline_market)
sides = st.sampled_from(Side)


def decimals(least, most, places):
    return st.decimals(Decimal(least), Decimal(most), places=places)


@given(markets, decimals("0", "1e7", 6), st.integers(1, 10**9), decimals("0", "0.02", 4))
def test_an_order_is_the_largest_that_fits_its_budget(market, cash, ticks, fee):
    with exact_arithmetic():
        unit_cost = Book(1, "a", Side.BUY, market.symbol, market.pair).unit_cost(
            ticks * market.price_step, fee
        )
        quantity = Fraction(ladder.quantity_for(cash, unit_cost, market))
    step, each = Fraction(market.quantity_step), ticks * Fraction(market.price_step) * (1 + Fraction(fee))
    assert quantity % step == 0
    assert quantity * each <= cash < (quantity + step) * each


@given(markets, sides, st.integers(100, 10**9), decimals("0", "0.1", 5), st.integers(1, 12))
def test_the_ladder_nears_the_best_price_and_never_passes_it(market, side, ticks, discount, steps):
    best = ticks * market.price_step
    with exact_arithmetic():
        prices = [
            ladder.ladder_price(side, best, discount, step, steps, market) for step in range(1, steps + 1)
        ]
    assert prices[-1] == best
    for step, price in enumerate(prices[:-1], 1):
        beyond = side.sign * (Fraction(best) - Fraction(price)) - Fraction(best) * Fraction(discount) / step
        assert price % market.price_step == 0
        assert 0 <= beyond < market.price_step


def test_a_minimum_that_is_off_the_step_rounds_up():
    assert ladder.smallest_quantity(offline_market("avaxusd")) == Decimal("0.005")


def test_the_form_of_a_client_id_never_changes():
    ids = GeminiClientIds()
    client_id = ids.new("daily-btc", 1_767_225_600, Random(0))
    assert client_id == "pyca-80dd75b907-06955b900-62d82c07cd"
    assert len(client_id) == 36
    assert ids.parse(client_id) == (ids.tag("daily-btc"), 1_767_225_600)
    assert ids.parse("PYCA-BUY|123") is None
