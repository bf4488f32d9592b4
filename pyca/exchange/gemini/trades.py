"""The account's trades, page by page: all markets at once, or one by one if Gemini insists."""

import heapq
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import NamedTuple

from pyca.clock import milliseconds
from pyca.exchange import KeyRefused, Refused, RetryLater
from pyca.exchange.gemini import replies
from pyca.exchange.gemini.refusals import ReadRefused
from pyca.exchange.gemini.session import Session
from pyca.exchange.gemini.wire import PAGE_SIZE, SMALLEST_MILLISECONDS, book_of
from pyca.exchange.http.documents import as_list
from pyca.model import Trade, UnreadableRow
from pyca.text import iso

_SMALLEST_FULL_PAGE = 50  # Gemini's default: a page of this many may have been cut, whatever was asked for


class _Entry(NamedTuple):
    time: int  # in milliseconds
    record: Trade | UnreadableRow

    @property
    def identity(self) -> object:
        return self.record.trade_id or self.record

    def position(self) -> tuple[int, int]:
        return self.time, int(self.record.trade_id or 0)


class TradeReader:
    def __init__(self, session: Session, takes_orders: Callable[[str], bool]) -> None:
        self._session = session
        self._takes_orders = takes_orders
        self._needs_symbol = False

    def read(self, since: float, symbols: Collection[str]) -> Iterator[Trade | UnreadableRow]:
        start = milliseconds(max(since, 0))
        entries = None if self._needs_symbol and symbols else self._of_account(start, symbols)
        for entry in entries or self._by_symbol(start, symbols):
            yield entry.record

    def _of_account(self, start: int, symbols: Collection[str]) -> Iterator[_Entry] | None:
        try:
            return _begun(self._pages(start, {}))
        except (Refused, ReadRefused) as refusal:
            if isinstance(refusal, KeyRefused) or not symbols:
                raise
            return None

    def _by_symbol(self, start: int, symbols: Collection[str]) -> Iterator[_Entry]:
        names = dict.fromkeys(chain(symbols, map(book_of, symbols)))
        markets = [self._of_market(start, symbol) for symbol in names]
        # Only now: had these been refused too, the missing symbol would not have been the cause.
        self._needs_symbol = True
        last = None
        for entry in heapq.merge(*markets, key=_Entry.position):
            if entry.identity != last:  # twins may both list a trade
                yield entry
            last = entry.identity

    def _of_market(self, start: int, symbol: str) -> Iterator[_Entry]:
        try:
            return _begun(self._pages(start, {"symbol": symbol}))
        except (Refused, ReadRefused) as refusal:
            if isinstance(refusal, KeyRefused) or self._takes_orders(symbol):
                raise
            return iter(())  # A mistyped or delisted market must not hide the others' trades.

    def _pages(self, cursor: int, market: dict[str, str]) -> Iterator[_Entry]:
        seen: set[object] = set()
        while True:
            timestamp = cursor if cursor >= SMALLEST_MILLISECONDS else cursor // 1000
            parameters = {"timestamp": timestamp, "limit_trades": PAGE_SIZE, **market}
            rows = self._session.post("/v1/mytrades", parameters, as_list)
            times = [cursor if (time := replies.time_of(row)) is None else time for row in rows]
            records = (replies.listed(row, replies.trade) for row in rows)
            page = [_Entry(time, record) for time, record in zip(times, records, strict=True) if record]
            for entry in sorted(page, key=_Entry.position):
                if entry.identity not in seen and entry.time >= cursor:
                    seen.add(entry.identity)
                    yield entry
            if len(rows) < _SMALLEST_FULL_PAGE:
                return
            if max(times) <= cursor and len(rows) >= PAGE_SIZE:
                raise RetryLater(
                    f"cannot read the account's trades past {iso(cursor / 1000)}: {PAGE_SIZE} or more "
                    "share one millisecond, and Gemini's pages cannot divide them"
                )
            if all(replies.time_of(row) is None for row in rows):
                raise RetryLater("cannot read the account's trades: none on a page of them has a time")
            # The next page starts on this one's last millisecond, since the cut may have fallen inside it.
            cursor = max(*times, cursor + 1)
            seen = {entry.identity for entry in page}


def _begun(entries: Iterator[_Entry]) -> Iterator[_Entry]:
    """Makes the first request now, so that a refusal shows before anything is handed on."""
    return chain(list(islice(entries, 1)), entries)
