"""The paper account's trades, by time and by id."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import replace

from pyca.clock import milliseconds
from pyca.model import Trade


class TradeLog:
    def __init__(self) -> None:
        self._oldest_first: list[Trade] = []
        self._by_id: dict[str, Trade] = {}

    def __len__(self) -> int:
        return len(self._oldest_first)

    def __iter__(self) -> Iterator[Trade]:
        return iter(self._oldest_first)

    def __getitem__(self, trade_id: str) -> Trade:
        return self._by_id[trade_id]

    def get(self, trade_id: str) -> Trade | None:
        return self._by_id.get(trade_id)

    def add(self, trade: Trade) -> None:
        self._by_id[trade.trade_id] = trade
        insort(self._oldest_first, trade, key=lambda each: each.time)

    def since(self, moment: float) -> Iterator[Trade]:
        return (self._oldest_first[index] for index in range(self._first_at(moment), len(self)))

    def mark_reversed(self, trade: Trade) -> Trade:
        broken = self._by_id[trade.trade_id] = replace(trade, is_reversed=True)
        self._oldest_first[self._oldest_first.index(trade, self._first_at(trade.time))] = broken
        return broken

    def _first_at(self, moment: float) -> int:
        """In whole milliseconds, as on the wire."""
        count = milliseconds(max(moment, 0))
        if self._oldest_first and milliseconds(self._oldest_first[-1].time) < count:  # as in most of a replay
            return len(self)
        return bisect_left(self._oldest_first, count, key=lambda each: milliseconds(each.time))
