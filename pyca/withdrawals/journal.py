"""The journal's tables, and what is read from and written to them. Money is TEXT, as in the ledger."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from decimal import Decimal
from typing import Any

from pyca.model import Event
from pyca.withdrawals.records import Attempt, Fate, Standing, Why

APPLICATION_ID = 0x70796377  # "pycw"

# Script n takes a journal from version n to n + 1. A released script is never edited.
MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE attempts (
        number INTEGER PRIMARY KEY, fate TEXT NOT NULL, coin TEXT NOT NULL, network TEXT NOT NULL,
        address TEXT NOT NULL, amount TEXT NOT NULL, fee TEXT NOT NULL, asked_at REAL NOT NULL,
        tried_at REAL NOT NULL, transfer_id TEXT, memo TEXT, total_before TEXT, available_before TEXT,
        was_lower INTEGER NOT NULL, refusal TEXT, exchange_id TEXT, row_id TEXT, listed_at REAL, tx_hash TEXT,
        is_complete INTEGER NOT NULL
    );
    CREATE TABLE standings (
        coin TEXT PRIMARY KEY, why TEXT NOT NULL, reason TEXT NOT NULL, since REAL NOT NULL,
        checked_at REAL NOT NULL, told_at REAL, on_exchange TEXT, counted_at REAL, balance_as_of REAL
    );
    CREATE TABLE events (
        time REAL NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, rule TEXT, alert INTEGER NOT NULL,
        id INTEGER PRIMARY KEY
    );
    """,
    """
    ALTER TABLE standings ADD COLUMN stalled_since REAL;
    ALTER TABLE standings ADD COLUMN stall_told_at REAL;
    """,
)
_TABLES: dict[type, str] = {Attempt: "attempts", Standing: "standings", Event: "events"}
_COLUMNS = {kind: [each.name for each in fields(kind)] for kind in _TABLES}
_READERS: dict[str, Any] = {
    "fate": Fate,
    "why": Why,
    **dict.fromkeys(("amount", "fee", "total_before", "available_before", "on_exchange"), Decimal),
    **dict.fromkeys(("was_lower", "is_complete", "alert"), bool),
}


class Journal:
    """Every write goes inside `transaction`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On the disk when it ends, or else it raises."""
        self._connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._connection.commit()
        finally:
            self._connection.rollback()

    def attempts(self) -> list[Attempt]:
        return self._read(Attempt, "ORDER BY number")

    def sent(self) -> list[Attempt]:
        """Oldest first."""
        return sorted(
            (each for each in self.attempts() if each.fate is Fate.SENT), key=lambda each: each.time
        )

    def standings(self) -> dict[str, Standing]:
        return {each.coin: each for each in self._read(Standing, "")}

    def events(self, since: float, until: float) -> list[Event]:
        return self._read(Event, "WHERE time >= ? AND time < ? ORDER BY time, id", since, until)

    def alerts_after(self, event_id: int) -> list[Event]:
        return self._read(Event, "WHERE alert AND id > ? ORDER BY id", event_id)

    def newest_event_id(self) -> int:
        return int(self._connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])

    def fact(self, name: str) -> str | None:
        row = self._connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def set_fact(self, name: str, value: object) -> None:
        self._connection.execute("REPLACE INTO facts VALUES (?, ?)", (name, str(value)))

    def save(self, attempt: Attempt) -> Attempt:
        return replace(attempt, number=self._write(attempt))

    def forget(self, attempt: Attempt) -> None:
        """Only for a request that certainly did nothing."""
        self._connection.execute("DELETE FROM attempts WHERE number = ?", (attempt.number,))

    def note(self, record: Standing | Event) -> None:
        self._write(record)

    def _write(self, record: Attempt | Standing | Event) -> int | None:
        columns = _COLUMNS[type(record)]
        values = [getattr(record, name) for name in columns]
        statement = f"REPLACE INTO {_TABLES[type(record)]} ({', '.join(columns)}) VALUES ({', '.join('?' * len(values))})"
        stored = [str(value) if isinstance(value, Decimal | Fate | Why) else value for value in values]
        return self._connection.execute(statement, stored).lastrowid

    def _read(self, kind: type, clauses: str, *parameters: object) -> list[Any]:
        columns = _COLUMNS[kind]
        readers = [_READERS.get(name) for name in columns]
        rows = self._connection.execute(
            f"SELECT {', '.join(columns)} FROM {_TABLES[kind]} {clauses}", parameters
        )
        try:
            return [
                kind(
                    *(
                        read(value) if read and value is not None else value
                        for read, value in zip(readers, row, strict=True)
                    )
                )
                for row in rows
            ]
        except (ArithmeticError, ValueError, TypeError):
            raise sqlite3.DatabaseError("a stored value cannot be read") from None
