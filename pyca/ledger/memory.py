"""A ledger for replays, where nothing crashes or is undone: no SQL, no transactions, no log."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter

from pyca.ledger.rows import Grant
from pyca.ledger.working import Stored, WorkingLedger
from pyca.model import Event
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order

_NO_TRANSACTION = nullcontext()
_fill_time = attrgetter("time")


class MemoryLedger(WorkingLedger):
    keeps_events = False

    def __init__(self) -> None:
        super().__init__()
        self._facts: dict[str, str] = {}
        self._orders: dict[str, Order] = {}
        self._fills: list[Fill] = []  # oldest first
        self._fills_by_id: dict[str, Fill] = {}
        self._grants: defaultdict[int, list[Grant]] = defaultdict(list)

    def transaction(self) -> AbstractContextManager[None]:
        return _NO_TRANSACTION

    def refresh(self) -> None:
        """No write can fail."""

    def order(self, client_id: str) -> Order | None:
        return self._orders.get(client_id)

    def order_by_id(self, order_id: str) -> Order | None:
        return next((order for order in self._orders.values() if order.order_id == order_id), None)

    def orders(self) -> Iterator[Order]:
        return iter(self._orders.values())

    def written_off(self, since: float = -math.inf) -> Iterator[Order]:
        return (
            order
            for order in self._orders.values()
            if order.written_off_at is not None and order.written_off_at >= since
        )

    def newest_fill(self, before: float) -> Fill | None:
        return max(self.fills(until=before), key=_fill_time, default=None)

    def fill(self, trade_id: str) -> Fill | None:
        return self._fills_by_id.get(trade_id)

    def fills(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Fill]:
        first, stop = (bisect_left(self._fills, moment, key=_fill_time) for moment in (since, until))
        return iter(self._fills[first:stop])

    def grants(self, rule_id: int) -> Iterator[Grant]:
        return iter(self._grants[rule_id])

    def newest_grants(self, rule_id: int) -> Iterator[Grant]:
        return reversed(self._grants[rule_id])

    def fact(self, name: str) -> str | None:
        return self._facts.get(name)

    def set_fact(self, name: str, value: str) -> None:
        self._facts[name] = value

    def add_event(self, event: Event) -> None:
        self.on_event(event)

    def _store(self, record: Stored) -> None:
        if isinstance(record, Order):
            self._orders[record.client_id] = record
        elif isinstance(record, Fill):
            if (earlier := self._fills_by_id.get(record.trade_id)) and not earlier.is_reversed:
                self._fills.remove(earlier)
            if not record.is_reversed:
                insort(self._fills, record, key=_fill_time)
            self._fills_by_id[record.trade_id] = record
        elif isinstance(record, Grant):
            self._grants[record.rule_id].append(record)

    def _store_name(self, name: str, book: Book) -> None:
        """`names` is all that there is."""

    def _delete_incident(self, name: str) -> None:
        """`incidents` is all that there is."""
