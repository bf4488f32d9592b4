"""The two sources of paper prices: replayed candles, and Gemini's public quotes."""

from decimal import Decimal

import pytest

from pyca.exchange.paper.dry_run import DryRunExchange
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import CandleFeed
from pyca.exchange.paper.markets import offline_market
from pyca.model import DAY, HOUR, Candle
from tests.exchange.world import FEES, START, World, buy, paper, quote, sell


def candle(hour, opening=100.0, high=100.0, low=100.0, close=100.0):
    return Candle(START + hour * HOUR, opening, high, low, close, 1.0)


def replay(candles):
    exchange = paper()
    feed = CandleFeed(exchange, "btcusd", candles, HOUR)

    def advance(hours):
        exchange.clock.advance_to(START + hours * HOUR)
        feed.advance(START + hours * HOUR)
        return exchange.quote("btcusd")

    return exchange, advance


def test_quotes_never_look_ahead():
    _, advance = replay([candle(1, 100.019, close=110.1), candle(3, 120.0, close=130.0), candle(4, 0.0)])
    bids = [advance(hours).bid for hours in (0, 1, 1.9, 2, 3, 4, 50)]
    assert bids == [None, *map(Decimal, ("100.01", "100.01", "110.1", "120", "130", "100"))]
    assert advance(50).ask == Decimal("100.01")


def test_fills_wait_for_the_close_and_are_dated_inside_their_candle():
    exchange, advance = replay([candle(0, low=99.0), candle(1, low=0.0), candle(2, high=103.0, low=98.0)])
    advance(0)
    for order in (buy("100"), buy("99"), buy("98"), sell("102")):
        exchange.place(order)
    advance(0.99)
    assert not exchange.all_trades()
    advance(10)
    fills = [(each.price, (each.time - START) // HOUR) for each in exchange.all_trades()]
    assert fills == [(100, 0), (99, 2), (102, 2)]


def test_a_candle_cannot_fill_an_order_placed_after_it():
    exchange, advance = replay([candle(0, low=50.0), candle(1)])
    advance(0)
    exchange.clock.advance_to(START + HOUR)
    exchange.place(buy("90"))
    advance(2)
    assert not exchange.all_trades()


def test_trades_of_several_feeds_stay_in_order_of_time():
    exchange, advance = replay([candle(0), candle(1, low=90.0)])
    exchange.set_market(offline_market("ethusd"))
    other = CandleFeed(exchange, "ethusd", [candle(0, low=90.0)], HOUR)
    advance(0), other.advance(START)
    exchange.place(buy()), exchange.place(buy(symbol="ethusd"))
    advance(2), other.advance(START + 2 * HOUR)
    assert [each.symbol for each in exchange.trades(0)] == ["ethusd", "btcusd"]
    assert [each.symbol for each in exchange.trades(START + HOUR)] == ["btcusd"]


def test_only_finished_candles_are_served_and_as_many_as_gemini_would():
    candles = [candle(hour, hour + 1.0, hour + 3.0, hour + 0.5, hour + 2.0) for hour in range(24 * 400)]
    exchange, advance = replay(candles)
    advance(47.5)
    assert exchange.candles("btcusd", HOUR) == candles[:47]
    assert exchange.candles("btcusd", DAY) == (Candle(START, 1, 26, 0.5, 25, 24),)
    assert not exchange.candles("btcusd", 60)
    advance(48)
    assert [each.time for each in exchange.candles("btcusd", DAY)] == [START, START + DAY]
    advance(24 * 390 + 5)
    assert exchange.candles("btcusd", HOUR) == candles[: 24 * 390 + 5][-1463:]
    days = [(each.time - START) // DAY for each in exchange.candles("btcusd", DAY)]
    assert days == list(range(390 - 364, 390))


@pytest.fixture
def gemini():
    """Its client has a valid key, and still no test may make a private call."""
    world = World()
    yield world
    assert world.calls and not world.payloads and not world.exchange.all_orders()


@pytest.fixture
def dry_run(gemini):
    return DryRunExchange(gemini.client(), PaperExchange(gemini.clock, FEES))


@pytest.mark.parametrize(
    ("later", "fills"),
    [
        (quote(100, 101, 95), False),  # that trade came before the order
        (quote(100, 101, 100), False),
        (quote(100, 101, "99.99"), True),
        (quote(98, 99, 95), True),
        (quote(99, 100, 95), False),
        (quote(None, 99, 90), False),
        (quote(99, 98, 90), False),
        (quote(100, 101, 0), False),
    ],
)
@pytest.mark.parametrize("look", ["open_orders", "order_status", "cancel"])
def test_a_dry_run_fills_only_on_a_later_price(gemini, dry_run, later, fills, look):
    gemini.exchange.set_quote("btcusd", quote(100, 101, 95))
    order_id = dry_run.place(buy()).order_id
    gemini.exchange.set_quote("btcusd", later)
    dry_run.open_orders() if look == "open_orders" else getattr(dry_run, look)(order_id)
    assert [each.price for each in dry_run.trades(0)] == ([100] if fills else [])


def test_a_dry_run_restores_orders_and_survives_a_delisting(gemini):
    gemini.exchange.set_quote("btcusd", quote(100, 101, 105))
    earlier, restored = paper(), PaperExchange(gemini.clock, FEES)
    earlier.set_market(offline_market("ethusd"))
    for order in (sell("102"), buy(symbol="ethusd")):
        restored.restore(earlier.place(order))
    dry_run = DryRunExchange(gemini.client(), restored)
    assert len(dry_run.open_orders()) == 2
    gemini.exchange.set_quote("btcusd", quote(103, 104, 105))
    assert [each.symbol for each in dry_run.open_orders()] == ["ethusd"]


def test_a_dry_runs_account_is_paper(gemini, dry_run):
    assert abs(dry_run.clock_skew()) < 1
    assert (dry_run.fee_rates("btcusd"), dry_run.balances()["USD"]) == (FEES, Decimal("Infinity"))
    assert (dry_run.open_orders(), dry_run.find_orders("pyca-1")) == ([], [])
    assert len(gemini.calls) == 1
