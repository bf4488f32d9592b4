"""Queries on a ledger."""

import math
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import pairwise

from pyca.currencies import pair_of
from pyca.ledger.rows import (
    BOOKS,
    EVENTS,
    FILLS,
    GRANTS,
    INCIDENTS,
    MARKS,
    ORDERS,
    PHASES,
    RUNS,
    Grant,
    Incident,
    Mark,
    Phase,
    Record,
    Run,
    Table,
)
from pyca.ledger.tallies import Span, Swap, Tally, gaps, tallied
from pyca.model import Event, Side
from pyca.rules.book import Book
from pyca.rules.orders import WORKING, Fill, Order

# Spelt as the index of working orders is, or SQLite would not use it.
_IS_WORKING = f"state IN {tuple(state.value for state in WORKING)}"


class LedgerReader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def _select(self, table: Table[Record], clause: str = "", *values: object) -> Iterator[Record]:
        return map(table.record, self._connection.execute(f"{table.select} {clause}", values))

    def try_every_table(self) -> None:
        """Raises if a table or a column is missing, or if what a tick loads cannot be read."""
        for table in (FILLS, GRANTS, PHASES, RUNS, MARKS, EVENTS):
            self._connection.execute(f"{table.select} LIMIT 0")
        self.read_books_by_name(), self.read_working_orders(), self.read_incidents()

    def fact(self, name: str) -> str | None:
        row = self._connection.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def read_books(self) -> dict[int, Book]:
        # Up to format 2, a book had no currencies until its market had been read.
        return {
            book.id: book if book.pair.base else book.on_market(pair_of(book.symbol))
            for book in self._select(BOOKS, "ORDER BY id")
        }

    def read_names(self) -> dict[str, int]:
        """Every name that a rule has had, with the rule's id."""
        return dict(self._connection.execute("SELECT name, rule_id FROM names"))

    def read_books_by_name(self) -> dict[str, Book]:
        books = self.read_books()
        return {name: books[rule_id] for name, rule_id in self.read_names().items()}

    def read_working_orders(self) -> list[Order]:
        return list(self._select(ORDERS, f"WHERE {_IS_WORKING} ORDER BY rule_id, rowid"))

    def read_incidents(self) -> dict[str, Incident]:
        return {incident.name: incident for incident in self._select(INCIDENTS)}

    def marks(self) -> dict[str, Mark]:
        return {mark.symbol: mark for mark in self._select(MARKS)}

    def orders(self) -> Iterator[Order]:
        return self._select(ORDERS, "ORDER BY rowid")

    def order(self, client_id: str) -> Order | None:
        return next(self._select(ORDERS, "WHERE client_id = ?", client_id), None)

    def order_by_id(self, order_id: str) -> Order | None:
        return next(self._select(ORDERS, "WHERE order_id = ?", order_id), None)

    def written_off(self, since: float = -math.inf) -> Iterator[Order]:
        """Orders that were written off, whatever has been learned of them since."""
        return self._select(ORDERS, "WHERE written_off_at >= ? ORDER BY written_off_at", since)

    def newest_fill(self, before: float) -> Fill | None:
        clause = "WHERE time < ? AND NOT is_reversed ORDER BY time DESC LIMIT 1"
        return next(self._select(FILLS, clause, before), None)

    def fill(self, trade_id: str) -> Fill | None:
        return next(self._select(FILLS, "WHERE trade_id = ?", trade_id), None)

    def fills(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Fill]:
        """Oldest first, without reversed ones. `since` is inclusive and `until` is not."""
        return self._select(
            FILLS, "WHERE time >= ? AND time < ? AND NOT is_reversed ORDER BY time", since, until
        )

    def swaps(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Swap]:
        """The same fills, in a form that is quick to read by the million."""
        books = self.read_books()
        for time, rule_id, price, quantity, fee, fee_currency, trade_id in self._connection.execute(
            "SELECT time, rule_id, price, quantity, fee, fee_currency, trade_id FROM fills "
            "WHERE time >= ? AND time < ? AND NOT is_reversed ORDER BY time, rowid",
            (since, until),
        ):
            book, price, coins, fee = books[rule_id], Decimal(price), Decimal(quantity), Decimal(fee)
            if fee_currency == book.pair.base:
                yield Swap(time, book, coins - book.side.sign * fee, price * coins, trade_id)
            else:
                yield Swap(
                    time, book, coins, price * coins + (fee if book.side is Side.BUY else -fee), trade_id
                )

    def spans(self, cuts: Iterable[float] = ()) -> list[Span]:
        """Every fill, tallied, oldest first. No span reaches across one of the `cuts`."""
        moments = sorted(set(cuts))

        def within(since: float, until: float) -> list[float]:
            return moments[bisect_right(moments, since) : bisect_left(moments, until)]

        stored: dict[tuple[float, float], dict[str, Tally]] = {}
        for until, symbol, since, *sums in self._connection.execute("SELECT * FROM tallies ORDER BY until"):
            if not within(since, until):
                stored.setdefault((since, until), {})[symbol] = Tally(*map(Decimal, sums))
        for since, until in gaps(list(stored)):
            for edges in pairwise((since, *within(since, until), until)):
                stored[edges] = tallied(self.swaps(*edges))
        return [Span(*edges, stored[edges]) for edges in sorted(stored)]

    def last_fill_times(self) -> dict[int, float]:
        """By rule."""
        query = "SELECT rule_id, max(time) FROM fills WHERE NOT is_reversed GROUP BY rule_id"
        return dict(self._connection.execute(query))

    def grants(self, rule_id: int) -> Iterator[Grant]:
        return self._select(GRANTS, "WHERE rule_id = ? ORDER BY slot", rule_id)

    def grants_around(
        self, rule_id: int, since: float, until: float
    ) -> tuple[Grant | None, list[Grant], Grant | None]:
        """By their slots: the last before that time, those within it, and the first after it."""

        def grants(clause: str, *values: float) -> Iterator[Grant]:
            return self._select(GRANTS, f"WHERE rule_id = ? AND {clause}", rule_id, *values)

        return (
            next(grants("slot < ? ORDER BY slot DESC LIMIT 1", since), None),
            list(grants("slot >= ? AND slot < ? ORDER BY slot", since, until)),
            next(grants("slot >= ? ORDER BY slot LIMIT 1", until), None),
        )

    def phases(self, rule_id: int, since: float, until: float) -> list[Phase]:
        """Those that began in that time, after the one that still held at its start."""
        held = "WHERE rule_id = ? AND since < ? ORDER BY since DESC, rowid DESC LIMIT 1"
        begun = "WHERE rule_id = ? AND since >= ? AND since < ? ORDER BY since, rowid"
        return [
            *self._select(PHASES, held, rule_id, since),
            *self._select(PHASES, begun, rule_id, since, until),
        ]

    def phases_back(self, rule_id: int) -> Iterator[Phase]:
        """Newest first."""
        return self._select(PHASES, "WHERE rule_id = ? ORDER BY since DESC, rowid DESC", rule_id)

    def runs(self, since: float, until: float) -> list[Run]:
        """Those that began in that time, with the one before and the one after."""
        return [
            *self._select(RUNS, "WHERE since < ? ORDER BY since DESC LIMIT 1", since),
            *self._select(RUNS, "WHERE since >= ? AND since < ? ORDER BY since", since, until),
            *self._select(RUNS, "WHERE since >= ? ORDER BY since LIMIT 1", until),
        ]

    def events(self, since: float, until: float, rules: Collection[str] | None = None) -> Iterator[Event]:
        """Oldest first. Those of the whole account go with any rule's."""
        events = self._select(EVENTS, "WHERE time >= ? AND time < ? ORDER BY time, id", since, until)
        return (event for event in events if rules is None or event.rule is None or event.rule in rules)

    def next_event(self, rules: Iterable[str], kind: str, since: float) -> Event | None:
        clause = "WHERE rule = ? AND kind = ? AND time >= ? ORDER BY time LIMIT 1"
        firsts = (event for rule in rules for event in self._select(EVENTS, clause, rule, kind, since))
        return min(firsts, key=lambda event: event.time, default=None)

    def newest_grants(self, rule_id: int) -> Iterator[Grant]:
        return self._select(GRANTS, "WHERE rule_id = ? ORDER BY slot DESC", rule_id)

    def recent_events(self, most: int) -> list[Event]:
        """Newest first."""
        return list(self._select(EVENTS, "ORDER BY id DESC LIMIT ?", most))

    def last_sign_of_life(self) -> float | None:
        """A daemon notes a price every quarter of an hour, even when it has nothing to say."""
        query = (
            "SELECT max(time) FROM (SELECT max(time) AS time FROM events UNION ALL SELECT time FROM marks)"
        )
        latest: float | None = self._connection.execute(query).fetchone()[0]
        return latest

    def alerts_after(self, event_id: int) -> list[Event]:
        return list(self._select(EVENTS, "WHERE alert AND id > ? ORDER BY id", event_id))
