import sqlite3
from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.currencies import Pair
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Grant, Incident, Mark
from pyca.ledger.writer import Ledger, StorageError
from pyca.model import Event, Side
from pyca.rules.book import Book
from pyca.rules.orders import Order
from tests.world import new_disk

BOOK = Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"))
ORDER = Order("a", 1, D("0.10"), D(2), D("0.006"), 5.0)


def fail(*arguments):
    raise sqlite3.OperationalError("disk I/O error")


def test_a_new_process_finds_all_that_the_last_one_wrote():
    disk = new_disk()
    ledger, incident, mark = Ledger(disk), Incident("funds:USD", 5.0, "short"), Mark("btcusd", D("1.50"), 6.0)
    ledger.save_book(BOOK)
    ledger.add_name("old", BOOK)
    ledger.save_order(ORDER)
    ledger.save_mark(mark)
    ledger.open_incident(incident)
    ledger.open_incident(replace(incident, name="clock:"))
    ledger.close_incident("clock:")
    again = Ledger(disk)
    assert again.books_by_name() == again.read_books_by_name() == {"old": BOOK}
    assert (again.working, again.incidents) == ({1: {"a": ORDER}}, {"funds:USD": incident})
    assert again.marks() == {"btcusd": mark}


def test_events_are_numbered_and_told_only_once_they_are_committed():
    ledger, heard = Ledger.in_memory(), []
    ledger.on_event = heard.append
    with ledger.transaction():
        for number in range(4):
            ledger.add_event(Event(number, "wait", "", alert=number != 2))
        assert not heard
    assert [event.id for event in heard] == [1, 2, 3, 4]
    assert ledger.recent_events(2) == [heard[3], heard[2]]
    assert ledger.alerts_after(1) == [heard[1], heard[3]]


def test_a_slot_is_granted_once_and_only_to_a_rule_that_has_a_book():
    ledger, grant = Ledger.in_memory(), Grant(1, 100, 101.0, 1, D(50), D(1), D(0), D(0), "")
    with pytest.raises(StorageError, match="FOREIGN KEY"):
        ledger.add_grant(grant)
    ledger.save_book(BOOK)
    ledger.add_grant(grant)
    with pytest.raises(StorageError, match="UNIQUE"):
        ledger.add_grant(grant)


def test_any_error_undoes_the_transaction_in_memory_too():
    ledger = Ledger.in_memory()
    with pytest.raises(KeyError), ledger.transaction():
        ledger.save_book(BOOK)
        ledger.save_order(ORDER)
        raise KeyError
    assert (ledger.books, ledger.working, ledger.read_books()) == ({}, {}, {})


def test_nothing_is_written_after_a_failure_until_the_file_has_been_read_back():
    disk = new_disk()
    ledger = Ledger(disk)
    disk.around_commit = disk.rollback = fail
    with pytest.raises(StorageError, match="disk I/O error"):
        ledger.save_book(BOOK)
    del disk.around_commit, disk.rollback
    with pytest.raises(StorageError, match="written: it has not been read back"):
        ledger.set_fact("a", "1")
    ledger.set_fact("b", "2")
    assert (ledger.books, ledger.fact("a"), ledger.fact("b")) == ({}, None, "2")


def test_a_book_from_before_its_market_was_read_gets_its_currencies_from_its_symbol():
    disk = new_disk()
    ledger, stated = Ledger(disk), replace(BOOK, id=2, name="odd", pair=Pair("BT", "CUSD"))
    ledger.save_book(stated)
    ledger.save_book(replace(BOOK, pair=Pair("", "")))
    assert list(LedgerReader(disk).read_books().values()) == [BOOK, stated]
