"""The matching core, directly and through the client and Gemini's protocol."""

from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.clock import VirtualClock
from pyca.exchange import Refused
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.markets import offline_market
from pyca.model import FeeRates, Side, exact_arithmetic
from tests.exchange.world import FEES, START, World, buy, paper, quote, sell


@pytest.fixture
def world():
    world = World()
    world.exchange = world.api.exchange = paper(world.clock, USD=1000, BTC=2)
    return world


@pytest.fixture(params=["direct", "through the client"])
def account(request, world):
    return world.exchange if request.param == "direct" else world.client()


def trade(world, low, high):
    return world.exchange.trade_through("btcusd", Decimal(low), Decimal(high))


def test_orders_fill_at_their_own_price_only_when_traded_through(world, account):
    bought, sold = account.place(buy()), account.place(sell())
    assert not trade(world, 100, 101)
    assert account.balances() == {"USD": Decimal("898.8"), "BTC": 1}  # held at the taker rate
    trade(world, 50, 150)
    assert [(each.order_id, each.price, each.fee, each.is_maker) for each in account.trades(START)] == [
        (bought.order_id, 100, Decimal("0.6"), True),
        (sold.order_id, 101, Decimal("0.606"), True),
    ]
    assert account.balances() == {"USD": Decimal("999.794"), "BTC": 2}
    late = account.cancel(bought.order_id)
    assert (late.is_live, late.is_cancelled, late.executed) == (False, False, 1)
    assert not account.open_orders()


@pytest.mark.parametrize("dead", [quote(None, None), quote(0, 0), quote(101, 100), quote(100, None)])
def test_nothing_fills_on_a_dead_book(world, account, dead):
    account.place(buy())
    world.exchange.set_quote("btcusd", dead)
    assert account.quote("btcusd") == dead
    assert not trade(world, 1, 999)


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        (buy(price="99.999"), "InvalidPrice"),
        (buy(price="0"), "InvalidPrice"),
        (buy(price="NaN"), "InvalidPrice"),
        (buy(quantity="0.000010001"), "InvalidQuantity"),
        (buy(quantity="0.00000999"), "InvalidQuantity"),
        (buy(quantity="9.9"), "InsufficientFunds"),  # enough at the maker rate, but not at the taker's
        (sell(quantity="2.1"), "InsufficientFunds"),
        (buy(symbol="abcusd"), "InvalidSymbol"),
    ],
)
def test_bad_orders_are_refused(world, account, order, reason):
    with pytest.raises(Refused) as refusal:
        account.place(order)
    assert refusal.value.reason == reason
    assert not world.exchange.all_orders()


def test_crossing_orders_come_back_cancelled(account):
    account.place(buy("100.5"))
    reports = [account.place(order) for order in (buy("101"), sell("100"), sell("100.5"))]
    assert [(each.is_cancelled, each.executed, each.reason) for each in reports] == [
        (True, 0, "MakerOrCancelWouldTake"),
        (True, 0, "MakerOrCancelWouldTake"),
        (True, 0, "SelfCrossPrevented"),
    ]
    assert account.balances()["BTC"] == 2


def test_client_ids_are_not_deduplicated(account):
    ids = {account.place(buy()).order_id for _ in range(2)}
    assert {each.order_id for each in account.find_orders("pyca-1")} == ids and len(ids) == 2
    assert (account.find_orders("pyca-9"), account.order_status("9")) == ([], None)
    with pytest.raises(Refused, match="not found"):
        account.cancel("9")


def test_a_partial_fill_a_fee_change_a_cancel_and_a_reversal(world, account):
    order = account.place(buy())
    world.exchange.fees = FeeRates(Decimal("0.00425"), Decimal("0.008"))
    fill = world.exchange.fill(order.order_id, Decimal("0.3"))
    assert account.fee_rates("btcusd") == world.exchange.fees
    cancelled = account.cancel(order.order_id)
    assert (cancelled.is_cancelled, cancelled.executed) == (True, Decimal("0.3"))
    assert account.order_status(order.order_id).trades == (fill,)
    assert account.balances() == {"USD": Decimal("969.8725"), "BTC": Decimal("2.3")}

    for _ in range(2):
        world.exchange.reverse(fill.trade_id)
    broken = replace(fill, is_reversed=True)
    assert (*account.trades(0), *account.order_status(order.order_id).trades) == (broken, broken)
    assert account.balances() == {"USD": 1000, "BTC": 2}
    with pytest.raises(ValueError, match="left to fill"):
        world.exchange.fill(order.order_id)


def test_closed_and_delisted_markets_fill_nothing_but_allow_cancels(world, account):
    order = account.place(buy())
    world.exchange.set_market(replace(offline_market("btcusd"), status="cancel_only"))
    with pytest.raises(Refused, match="cancel_only"):
        account.place(buy())
    assert not trade(world, 1, 999)
    world.exchange.remove_market("btcusd")
    with pytest.raises(Refused) as refusal:
        account.market("btcusd")
    assert refusal.value.reason == "InvalidSymbol"
    assert not trade(world, 1, 999)
    assert account.cancel(order.order_id).is_cancelled


def test_the_owners_orders_trades_and_transfers(world, account):
    world.exchange.submit("btcusd", Side.BUY, Decimal(90), Decimal(1))
    world.exchange.submit("btcusd", Side.BUY, Decimal(105), Decimal(1), "manual")
    assert [each.client_id for each in account.open_orders()] == [None]
    assert [(each.price, each.fee, each.is_maker) for each in account.trades(0)] == [
        (101, Decimal("1.212"), False)
    ]
    with pytest.raises(Refused, match=r"806\.708 is available"):
        world.exchange.deposit("USD", Decimal(-850))
    world.exchange.deposit("USD", Decimal(-800))
    assert account.balances()["USD"] == Decimal("6.708")


def test_no_digit_is_lost():
    exchange = paper(USD=10**12)
    exchange.fees = FeeRates(Decimal("0.00123457"), FEES.taker)
    exchange.set_market(offline_market("shibusd"))
    order = exchange.place(buy("0.000012347", "987654321987.654321", symbol="shibusd"))
    exchange.fill(order.order_id)
    with exact_arithmetic():
        assert exchange.totals["USD"] == 10**12 - order.price * order.quantity * Decimal("1.00123457")


def test_without_balances_there_is_always_enough():
    exchange = paper()
    assert exchange.place(sell(quantity="1000000")).is_live
    assert exchange.balances()["ANY"] == Decimal("Infinity")


def test_a_restored_order_holds_and_fills_its_remainder_under_fresh_ids():
    before = paper()
    order_id = before.place(buy()).order_id
    first = before.fill(order_id, Decimal("0.25"))
    after = PaperExchange(VirtualClock(START + 60), FEES, {"USD": Decimal(100)})
    after.restore(before.order_status(order_id))
    after.set_market(offline_market("btcusd"))
    after.set_quote("btcusd", quote(100, 101))
    assert after.balances()["USD"] == Decimal("24.1")
    (second,) = after.trade_through("btcusd", Decimal(99), Decimal(99))
    assert second.quantity == Decimal("0.75") and int(second.trade_id) > int(first.trade_id)
    assert after.find_orders("pyca-1")[0].trades == (first, second)


@pytest.mark.parametrize(
    ("symbol", "price", "expected"),
    [
        ("SHIBUSD", None, ("SHIB", "USD", "1e-9", "1000")),
        ("btcgusd", 5.0, ("BTC", "GUSD", "0.01", "0.00001")),
        ("paxgusd", 2500, ("PAXG", "USD", "0.01", "0.0001")),
        ("solgusd", 150.0, ("SOL", "GUSD", "0.001", "0.001")),
        ("btcusdt", Decimal(80000), ("BTC", "USDT", "0.01", "0.00001")),
        ("ltceur", float("nan"), ("LTC", "EUR", "1e-9", "0.00001")),
    ],
)
def test_offline_markets(symbol, price, expected):
    market = offline_market(symbol, price)
    assert (market.base, market.quote) == expected[:2]
    assert (market.price_step, market.quantity_min) == tuple(map(Decimal, expected[2:]))


def test_a_fee_in_the_coin_comes_off_the_coins():
    exchange = paper(USD=1000)
    exchange.fee_in_base = True
    trade = exchange.fill(exchange.place(buy("100", "2")).order_id)
    assert (trade.fee, trade.fee_currency) == (Decimal("0.012"), "BTC")
    assert exchange.totals == {"USD": 800, "BTC": Decimal("1.988")}
    exchange.reverse(trade.trade_id)
    assert exchange.totals == {"USD": 1000, "BTC": 0}
