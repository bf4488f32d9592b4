from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.currencies import Pair
from pyca.model import Side
from pyca.rules.book import Book, Sums, Traded
from pyca.rules.orders import Fill, Order, OrderState

BUY = Book(1, "in", Side.BUY, "btcusd", Pair("BTC", "USD"), sums=Sums(granted=D(500), budget=D(500)))
SELL = replace(BUY, side=Side.SELL)
SELL_COINS = replace(SELL, in_coins=True)
FILL = Fill("1", "2", "3", 1, 0, price=D(100), quantity=D(2), fee=D(3), fee_currency="USD")
ORDER = Order("3", 1, D(100), D(5), D("0.01"), 0, OrderState.LIVE, executed=D(4), booked=D(2))


@pytest.mark.parametrize(("book", "spent"), [(BUY, 203), (SELL, 200), (SELL_COINS, 2)])
def test_a_buy_spends_its_fee_too_and_a_sell_counts_gross_proceeds_or_coins(book, spent):
    after = book.with_fill(FILL)
    assert after.sums == Sums(granted=D(500), spent=D(spent), budget=D(500 - spent))
    assert after.traded == Traded(filled=D(2), gross=D(200), fees=D(3))
    assert after.with_fill(FILL, -1) == book


def test_a_fee_in_coins_is_valued_at_the_price_of_its_fill():
    assert BUY.fee_in_quote(replace(FILL, fee=D("0.02"), fee_currency="BTC")) == 2


@pytest.mark.parametrize(("book", "held", "unread"), [(BUY, 303, 202), (SELL, 300, 200), (SELL_COINS, 3, 2)])
def test_an_order_holds_what_is_not_yet_booked(book, held, unread):
    assert (book.held_by(ORDER), book.executed_but_unbooked(ORDER)) == (held, unread)
    assert book.executed_but_unbooked(replace(ORDER, executed=D(1))) == 0


def test_sums_are_shown_in_the_unit_of_the_rule():
    assert [book.money(D(2)) for book in (BUY, SELL, SELL_COINS)] == ["2.00 USD", "2.00 USD", "2 BTC"]
    assert [book.pays_with for book in (BUY, SELL)] == ["USD", "BTC"]


def test_a_book_takes_the_currencies_that_its_market_states():
    assert BUY.on_market(Pair("BT", "CUSD")) == replace(BUY, pair=Pair("BT", "CUSD"))


def test_books_balance_only_when_every_part_is_counted():
    sums = Sums(granted=D(15), spent=D(1), budget=D(2), reserve=D(4), forgone=D(8))
    assert sums.is_balanced
    assert not replace(sums, granted=D("15.01")).is_balanced


def test_an_ended_order_holds_only_what_executed_and_a_reversal_frees_its_quantity_again():
    assert replace(ORDER, state=OrderState.CLOSING).unbooked == 2
    assert replace(ORDER, reversed=D(1)).unbooked == 4
    assert replace(ORDER, booked=D(6)).unbooked == 0


def test_after_a_reversal_either_executed_amount_adds_up():
    order = replace(ORDER, booked=D(3), reversed=D(1))
    assert [order.adds_up_to(D(executed)) for executed in (1, 2, 3, 4)] == [False, True, True, False]
