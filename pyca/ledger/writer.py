"""The ledger as its one writer holds it, with what a tick needs kept in memory."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from pyca.errors import PycaError
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import BOOKS, EVENTS, FILLS, GRANTS, INCIDENTS, MARKS, ORDERS, Grant, Incident, Mark
from pyca.ledger.schema import migrate
from pyca.model import Event
from pyca.rules.book import Book, Fill, Order
from pyca.rules.client_ids import rule_tag


class StorageError(PycaError):
    """A write failed. Nothing that depended on it may be sent."""


class Ledger(LedgerReader):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")
        migrate(connection)
        self.on_event: Callable[[Event], None] = lambda event: None  # called once the event is committed
        self.revision = 0  # grows whenever an order or a fill changes
        self._in_transaction = False
        self._uncommitted_events: list[Event] = []
        self._load()

    @classmethod
    def in_memory(cls) -> Self:
        return cls(sqlite3.connect(":memory:"))

    def _load(self) -> None:
        self.books = self.read_books()
        self.names = self.read_names()
        self.tags = {rule_tag(name): rule_id for name, rule_id in self.names.items()}
        self.incidents = self.read_incidents()
        self.working: dict[int, dict[str, Order]] = {}
        for order in self.read_working_orders():
            self.working.setdefault(order.rule_id, {})[order.client_id] = order
        self._is_stale = False

    def refresh(self) -> None:
        """After a failed write, only the file knows whether it took effect."""
        if self._is_stale:
            self._connection.rollback()
            self._load()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. An inner one joins the outer."""
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            if self._is_stale:
                raise sqlite3.OperationalError("it has not been read back since a failed write")
            self._connection.execute("BEGIN IMMEDIATE")
            yield
            self._connection.commit()
        except BaseException as error:
            self._is_stale = True
            with suppress(sqlite3.Error):
                self.refresh()
            if isinstance(error, sqlite3.Error):
                raise StorageError(f"the ledger cannot be written: {error}") from error
            raise
        finally:
            self._in_transaction = False
            events, self._uncommitted_events = self._uncommitted_events, []
        for event in events:
            self.on_event(event)

    def _write(self, statement: str, values: list[object]) -> int | None:
        if self._in_transaction:
            return self._connection.execute(statement, values).lastrowid
        with self.transaction():
            return self._write(statement, values)

    def orders_of(self, book: Book) -> list[Order]:
        """The rule's working orders: one at most, unless one turned up late."""
        return list(self.working.get(book.id, {}).values())

    def working_orders(self) -> list[Order]:
        return [order for orders in self.working.values() for order in orders.values()]

    def save_book(self, book: Book) -> Book:
        if not book.is_balanced:
            raise ArithmeticError(f"the books of {book.name} would not balance: {book}")
        self._write(BOOKS.upsert, BOOKS.row(book))
        self.books[book.id] = book
        return book

    def add_name(self, name: str, book: Book) -> None:
        self._write("INSERT INTO names VALUES (?, ?)", [name, book.id])
        self.names[name] = self.tags[rule_tag(name)] = book.id

    def save_order(self, order: Order) -> Order:
        self._write(ORDERS.upsert, ORDERS.row(order))
        self.revision += 1
        orders = self.working.setdefault(order.rule_id, {})
        orders[order.client_id] = order
        if not order.state.is_working:
            del orders[order.client_id]
        if not orders:
            del self.working[order.rule_id]
        return order

    def save_fill(self, fill: Fill) -> None:
        self._write(FILLS.upsert, FILLS.row(fill))
        self.revision += 1

    def add_grant(self, grant: Grant) -> None:
        self._write(GRANTS.insert, GRANTS.row(grant))

    def save_mark(self, mark: Mark) -> None:
        self._write(MARKS.upsert, MARKS.row(mark))

    def set_fact(self, name: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def add_event(self, event: Event) -> None:
        with self.transaction():
            self._uncommitted_events.append(replace(event, id=self._write(EVENTS.insert, EVENTS.row(event))))

    def open_incident(self, incident: Incident) -> None:
        self._write(INCIDENTS.upsert, INCIDENTS.row(incident))
        self.incidents[incident.name] = incident

    def close_incident(self, name: str) -> None:
        self._write("DELETE FROM incidents WHERE name = ?", [name])
        del self.incidents[name]
