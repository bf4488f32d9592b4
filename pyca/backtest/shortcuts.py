"""Work that a replay can leave out with no change to any order, since nothing in it crashes or is undone."""

import math
import sqlite3
from bisect import bisect_left, insort
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter

from pyca.config.settings import Config
from pyca.engine.engine import Engine
from pyca.engine.planning import TOO_SMALL
from pyca.exchange.paper.exchange import PaperExchange
from pyca.ledger.rows import FILLS, ORDERS, Mark
from pyca.ledger.writer import Ledger
from pyca.model import Event, Trade
from pyca.rules.book import Book, Fill, Order

_NO_TRANSACTION = nullcontext()
_fill_time = attrgetter("time")


class SettledExchange(PaperExchange):
    """Lists each trade once. The engine reads old trades again only to find reversals."""

    _listed = 0

    @property
    def has_news(self) -> bool:
        return len(self._trades) > self._listed

    def trades(self, since: float) -> Iterator[Trade]:
        first, self._listed = self._listed, len(self._trades)
        return iter(self._trades._oldest_first[first:])


class ScratchLedger(Ledger):
    """Keeps orders and fills as they are, with no SQL, and drops what the engine never reads back."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._orders: dict[str, Order] = {}
        self._fills: list[Fill] = []  # oldest first
        self._fills_by_id: dict[str, Fill] = {}
        # A query that is not answered below must fail, and not find nothing.
        connection.executescript(
            "DROP TABLE fills; DROP TABLE orders; DROP TABLE marks; DROP TABLE events; BEGIN"
        )
        self._in_transaction = True

    def transaction(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return _NO_TRANSACTION

    def _write(self, statement: str, values: list[object]) -> int | None:
        return None if statement in (ORDERS.upsert, FILLS.upsert) else super()._write(statement, values)

    def save_book(self, book: Book) -> Book:
        if book.id not in self.books or not book.is_balanced:
            return super().save_book(book)
        self.books[book.id] = book
        return book

    def read_books_by_name(self) -> dict[str, Book]:
        return {name: self.books[rule_id] for name, rule_id in self.names.items()}

    def save_order(self, order: Order) -> Order:
        self._orders[order.client_id] = order
        return super().save_order(order)

    def order(self, client_id: str) -> Order | None:
        return self._orders.get(client_id)

    def orders(self) -> Iterator[Order]:
        return iter(self._orders.values())

    def save_fill(self, fill: Fill) -> None:
        insort(self._fills, fill, key=_fill_time)
        self._fills_by_id[fill.trade_id] = fill
        super().save_fill(fill)

    def fill(self, trade_id: str) -> Fill | None:
        return self._fills_by_id.get(trade_id)

    def fills(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Fill]:
        first, stop = (bisect_left(self._fills, moment, key=_fill_time) for moment in (since, until))
        return iter(self._fills[first:stop])

    def save_mark(self, mark: Mark) -> None:
        pass

    def add_event(self, event: Event) -> None:
        self.on_event(event)


def quiet_until(engine: Engine, ledger: Ledger, config: Config) -> float:
    """The time before which ticks would do nothing, unless an order fills."""
    if not ledger.working:
        return engine.idle_until()
    until = math.inf
    for rule in config.rules:
        book = ledger.books[ledger.names[rule.name]]
        orders = ledger.orders_of(book)
        if not orders and book.reason_kind not in ("idle", TOO_SMALL):
            return -math.inf
        for order in orders:
            until = min(
                until, order.placed_at + rule.reprice_after, config.moment(rule.end) if rule.end else until
            )
        until = min(until, book.next_slot or until)
    return until
