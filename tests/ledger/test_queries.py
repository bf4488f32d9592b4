"""What reports ask of a ledger. Each span of time has its start, and not its end."""

import math
import sqlite3
from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.currencies import Pair
from pyca.ledger.rows import LONGEST_SILENCE, Grant, Mark, Phase, Run
from pyca.ledger.tallies import FILLS_PER_SPAN, Span, Swap, Tally, gaps
from pyca.ledger.writer import Ledger
from pyca.model import Event, Side
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order

BUYS = Book(1, "in", Side.BUY, "btcusd", Pair("BTC", "USD"))
SELLS = replace(BUYS, id=2, name="out", side=Side.SELL)


@pytest.fixture
def connection():
    return sqlite3.connect(":memory:")


@pytest.fixture
def ledger(connection):
    ledger = Ledger(connection)
    for book in (BUYS, SELLS):
        ledger.save_book(book)
        ledger.save_order(Order(book.name, book.id, D(100), D(2), D(0), 0.0))
    return ledger


def fill(book, time, fee="1", currency="USD", **keys):
    return Fill(f"t{time}", "7", book.name, book.id, time, D(100), D(2), D(fee), currency, **keys)


def test_a_swap_counts_its_fee_in_whichever_currency_paid_it(ledger):
    fills = [fill(BUYS, 1), fill(SELLS, 2), fill(BUYS, 3, "0.1", "BTC"), fill(SELLS, 4, "0.1", "BTC")]
    for each in (*fills, fill(BUYS, 5, is_reversed=True)):
        ledger.save_fill(each)
    assert list(ledger.swaps()) == [
        Swap(1, BUYS, D(2), D(201), "t1"),
        Swap(2, SELLS, D(2), D(199), "t2"),
        Swap(3, BUYS, D("1.9"), D(200), "t3"),
        Swap(4, SELLS, D("2.1"), D(200), "t4"),
    ]
    assert [swap.time for swap in ledger.swaps(2, 4)] == [2, 3]
    assert ledger.last_fill_times() == {1: 3, 2: 4}
    assert ledger.spans([2, 2]) == [
        Span(-math.inf, 2, {"btcusd": Tally(D(2), D(201))}),
        Span(2, math.inf, {"btcusd": Tally(D("1.9"), D(200), D("4.1"), D(399))}),
    ]


def test_tallies_are_stored_as_fills_come_and_never_change_the_sums(ledger, connection):
    def bought(*cuts):
        return [(span.until, span.tallies["btcusd"].bought / 2) for span in ledger.spans(cuts)]

    def stored():
        return connection.execute("SELECT since, until, paid FROM tallies").fetchall()

    size = FILLS_PER_SPAN
    with ledger.transaction():
        for time in range(2 * size - 1):
            ledger.save_fill(fill(BUYS, time))
    assert stored() == []
    ledger.save_fill(fill(BUYS, 2 * size - 1))
    assert stored() == [(-math.inf, size, str(201 * size))]
    assert bought() == bought(size) == [(size, size), (math.inf, size)]
    assert bought(10, size + 10) == [(10, 10), (size + 10, size), (math.inf, size - 10)]

    ledger.save_fill(fill(BUYS, 5, is_reversed=True))
    assert (stored(), bought()) == ([], [(math.inf, 2 * size - 1)])
    ledger.tally_fills()
    connection.execute("UPDATE tallies SET bought = '2'")  # to show that it is what is read
    assert bought() == [(size, 1), (math.inf, size)]


def test_the_gaps_between_spans():
    assert list(gaps([(1, 2), (2, 3), (5, 6)])) == [(-math.inf, 1), (3, 5), (6, math.inf)]


def test_grants_around_a_time(ledger):
    grants = {slot: Grant(1, slot, slot, 1, D(50), D(1), D(0), D(0), "") for slot in (30, 10, 50, 20, 40, 60)}
    for grant in (*grants.values(), replace(grants[30], rule_id=2)):
        ledger.add_grant(grant)
    assert ledger.grants_around(1, 30, 50) == (grants[20], [grants[30], grants[40]], grants[50])
    assert ledger.grants_around(2, 0, 99) == (None, [replace(grants[30], rule_id=2)], None)


def test_phases_begin_with_the_one_that_still_held(ledger):
    phases = [Phase(1, since, "idle", str(at)) for at, since in enumerate((10, 20, 20, 30, 30, 40))]
    for phase in (*phases, Phase(2, 25, "idle", "")):
        ledger.add_phase(phase)
    assert ledger.phases(1, 30, 40) == phases[2:5]
    assert list(ledger.phases_back(1)) == phases[::-1]


def test_a_run_lasts_until_a_long_silence(ledger):
    gap = LONGEST_SILENCE
    for now in (0, gap, gap - 1, 2 * gap + 1, 5 * gap, 7 * gap, 9 * gap, 11 * gap):
        ledger.note_running(now)
    runs = [Run(0, gap), Run(2 * gap + 1, 2 * gap + 1), *(Run(n * gap, n * gap) for n in (5, 7, 9, 11))]
    assert ledger.runs(0, 99 * gap) == runs
    assert ledger.runs(5 * gap, 9 * gap) == runs[1:5]


def test_events_by_time_rule_and_kind(ledger):
    assert ledger.last_sign_of_life() is None
    stored = [
        Event(10, "placed", "a", "in", id=1),
        Event(20, "outage", "b", None, True, 2),
        Event(30, "placed", "c", "out", id=3),
        Event(25, "placed", "d", "in", id=4),
        Event(40, "idle", "e", "in", True, 5),
    ]
    for event in stored:
        ledger.add_event(replace(event, id=None))
    b, c, d, e = stored[1:]
    assert list(ledger.events(20, 40)) == [b, d, c]
    assert list(ledger.events(0, 99, ["out"])) == [b, c]
    assert ledger.next_event(["out", "in"], "placed", 11) == ledger.next_event(["in"], "placed", 25) == d
    assert ledger.next_event(["out"], "idle", 0) is None
    assert (ledger.recent_events(2), ledger.alerts_after(0), ledger.alerts_after(2)) == ([e, d], [b, e], [e])
    assert ledger.last_sign_of_life() == 40
    ledger.save_mark(Mark("btcusd", D(1), 50))
    assert ledger.last_sign_of_life() == 50
