"""The ledger on disk and the one for replays give the same answers."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.currencies import Pair
from pyca.ledger.memory import MemoryLedger
from pyca.ledger.rows import Grant, Incident
from pyca.ledger.spending import spent_since
from pyca.ledger.writer import Ledger
from pyca.model import Event, Side
from pyca.rules.book import Book, Sums
from pyca.rules.orders import Fill, Order, OrderState

BOOK = Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"))
FIRST = Order("b", 1, D("0.10"), D(2), D("0.006"), 5.0, OrderState.LIVE, order_id="7")
SECOND = replace(FIRST, client_id="a", order_id="8")


def fill_at(time):
    return Fill(f"t{time}", "7", "b", 1, time, D("0.10"), D(1), D("0.001"), "USD")


@pytest.fixture(params=[Ledger.in_memory, MemoryLedger], ids=["sqlite", "memory"])
def ledger(request):
    ledger = request.param()
    with ledger.transaction():
        ledger.save_book(BOOK)
        ledger.add_name("btc", BOOK)
        ledger.save_order(FIRST)
        ledger.save_order(SECOND)
    return ledger


def test_an_order_is_found_by_either_id_and_listed_in_the_order_of_placing(ledger):
    assert [ledger.order("a"), ledger.order_by_id("8"), ledger.order_by_id("7")] == [SECOND, SECOND, FIRST]
    assert [ledger.order("7"), ledger.order_by_id("a"), ledger.fill("a")] == [None, None, None]
    assert list(ledger.orders()) == ledger.orders_of(BOOK) == ledger.working_orders() == [FIRST, SECOND]


def test_an_order_that_ends_stops_working_and_stays_on_record(ledger):
    ledger.save_order(replace(FIRST, state=OrderState.CLOSED))
    assert ledger.orders_of(BOOK) == [SECOND]
    ledger.save_order(replace(SECOND, state=OrderState.ABSENT))
    assert (ledger.orders_of(BOOK), ledger.working) == ([], {})
    assert [order.state for order in ledger.orders()] == [OrderState.CLOSED, OrderState.ABSENT]


def test_fills_come_oldest_first_within_a_span_and_without_reversed_ones(ledger):
    for time in (30, -10, 20, 40):
        ledger.save_fill(fill_at(time))
    assert [fill.time for fill in ledger.fills()] == [-10, 20, 30, 40]
    assert list(ledger.fills(20, 40)) == [fill_at(20), fill_at(30)]
    reversed_fill = replace(fill_at(30), is_reversed=True)
    ledger.save_fill(reversed_fill)
    ledger.save_fill(reversed_fill)
    assert [fill.time for fill in ledger.fills(since=20)] == [20, 40]
    assert ledger.fill("t30") == reversed_fill


def test_every_change_to_an_order_or_a_fill_is_a_new_revision(ledger):
    revisions = [ledger.revision]
    for save, record in [(ledger.save_fill, fill_at(1))] * 2 + [(ledger.save_order, FIRST)] * 2:
        save(record)
        revisions.append(ledger.revision)
    assert revisions == [2, 3, 4, 5, 6]


def test_grants_and_facts_are_kept(ledger):
    grant = Grant(1, 100, 101.0, 2, D(50), D(1), D(0), D(0), "")
    ledger.add_grant(grant)
    ledger.set_fact("mode", "paper")
    ledger.set_fact("mode", "live")
    assert (list(ledger.grants(1)), list(ledger.grants(2))) == ([grant], [])
    assert (ledger.fact("mode"), ledger.fact("other")) == ("live", None)


def test_books_that_would_not_balance_are_never_written(ledger):
    with pytest.raises(ArithmeticError, match="btc would not balance"):
        ledger.save_book(BOOK.having(Sums(granted=D(1))))
    assert ledger.books_by_name() == {"btc": BOOK}


def test_an_incident_lasts_until_it_is_closed(ledger):
    incident = Incident("funds:USD", 5.0, "short")
    ledger.open_incident(incident)
    assert ledger.incidents == {"funds:USD": incident}
    ledger.close_incident("funds:USD")
    assert ledger.incidents == {}


def test_an_event_reaches_whoever_listens(ledger):
    ledger.add_event(Event(1.0, "wait", "nobody listens yet"))
    heard = []
    ledger.on_event = heard.append
    ledger.add_event(Event(2.0, "wait", "now"))
    assert [event.message for event in heard] == ["now"]


def test_the_newest_fill_and_grants(ledger):
    assert ledger.newest_fill(before=99) is None
    for each in (fill_at(20), fill_at(10), replace(fill_at(25), is_reversed=True), fill_at(30)):
        ledger.save_fill(each)
    assert ledger.newest_fill(before=30) == fill_at(20)
    for slot in (100, 200):
        ledger.add_grant(Grant(1, slot, slot, 1, D(50), D(1), D(0), D(0), ""))
    assert [grant.slot for grant in ledger.newest_grants(1)] == [200, 100]


def test_spending_since_a_time_counts_fills_and_write_offs_of_those_books_alone(ledger):
    other = ledger.save_book(replace(BOOK, id=2, name="other"))
    for name, rule_id, time in (("early", 1, 19), ("c", 1, 20), ("d", 1, 30), ("e", 2, 30)):
        ledger.save_order(
            replace(FIRST, client_id=name, rule_id=rule_id, written_off_at=time, written_off=D(7))
        )
    for each in (fill_at(19), fill_at(20), fill_at(21), replace(fill_at(22), rule_id=2)):
        ledger.save_fill(each)
    assert [order.client_id for order in ledger.written_off(20)] == ["c", "d", "e"]
    assert spent_since(ledger, [BOOK], 20) == [D("14.202")]
    assert spent_since(ledger, [other, BOOK], 22) == [D("7.101"), 7]
