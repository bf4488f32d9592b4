"""The ledger on disk, as its one writer holds it."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from typing import Any, Self

from pyca.errors import PycaError
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import (
    BOOKS,
    EVENTS,
    FILLS,
    GRANTS,
    INCIDENTS,
    LONGEST_SILENCE,
    MARKS,
    ORDERS,
    PHASES,
    RUNS,
    Grant,
    Incident,
    Mark,
    Phase,
    Run,
    Table,
)
from pyca.ledger.schema import migrate
from pyca.ledger.tallies import FILLS_PER_SPAN, gaps, tallied
from pyca.ledger.working import Stored, WorkingLedger
from pyca.model import Event, exact_arithmetic
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order

_TABLES: dict[type[Stored], Table[Any]] = {
    Book: BOOKS,
    Order: ORDERS,
    Fill: FILLS,
    Grant: GRANTS,
    Phase: PHASES,
    Mark: MARKS,
    Incident: INCIDENTS,
}


class StorageError(PycaError):
    """A write failed. Nothing that depended on it may be sent."""


class Ledger(LedgerReader, WorkingLedger):
    def __init__(self, connection: sqlite3.Connection) -> None:
        LedgerReader.__init__(self, connection)
        WorkingLedger.__init__(self)
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")
        migrate(connection)
        self._in_transaction = False
        self._uncommitted_events: list[Event] = []
        self._fills_stored = 0
        self._load()

    @classmethod
    def in_memory(cls) -> Self:
        return cls(sqlite3.connect(":memory:"))

    def _load(self) -> None:
        self.books = self.read_books()
        self.names = self.read_names()
        self.incidents = self.read_incidents()
        self.working = {}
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

    def _store(self, record: Stored) -> None:
        table = _TABLES[type(record)]
        self._write(table.store, table.row(record))
        if table is FILLS:
            self._fills_stored += 1
            if self._fills_stored % FILLS_PER_SPAN == 0:
                self.tally_fills()

    def tally_fills(self) -> None:
        """Cover every fill with a tally, but for the newest, until they are enough for one."""
        spans = self._connection.execute(
            "SELECT DISTINCT since, until FROM tallies ORDER BY until"
        ).fetchall()
        for since, end in gaps(spans):
            while since < end and (until := min(self._end_of_span(since), end)) < math.inf:
                with self.transaction(), exact_arithmetic():
                    for symbol, tally in tallied(self.swaps(since, until)).items():
                        row: list[object] = [until, symbol, since, *map(str, astuple(tally))]
                        self._write("INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                since = until

    def _end_of_span(self, since: float) -> float:
        row = self._connection.execute(
            "SELECT time FROM fills WHERE time > ? ORDER BY time LIMIT 1 OFFSET ?", (since, FILLS_PER_SPAN)
        ).fetchone()
        return float(row[0]) if row else math.inf

    def _store_name(self, name: str, book: Book) -> None:
        self._write("INSERT INTO names VALUES (?, ?)", [name, book.id])

    def _delete_incident(self, name: str) -> None:
        self._write("DELETE FROM incidents WHERE name = ?", [name])

    def note_running(self, now: float) -> None:
        """So that `pyca log` can tell a day on which nothing was due from one on which nothing ran."""
        last = next(self._select(RUNS, "WHERE since <= ? ORDER BY since DESC LIMIT 1", now), None)
        run = (
            Run(last.since, max(now, last.until))
            if last and now - last.until <= LONGEST_SILENCE
            else Run(now, now)
        )
        self._write(RUNS.store, RUNS.row(run))

    def set_fact(self, name: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def add_event(self, event: Event) -> None:
        with self.transaction():
            self._uncommitted_events.append(replace(event, id=self._write(EVENTS.store, EVENTS.row(event))))
