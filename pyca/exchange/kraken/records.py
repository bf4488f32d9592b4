"""Reading the account's orders and trades. A trade has no client id, so each is joined to its order."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from pyca.clock import milliseconds
from pyca.exchange import ClockWrong, KeyRefused, OrderNotFound, Refused, RetryLater
from pyca.exchange.http.documents import Row, Unreadable, if_readable
from pyca.exchange.kraken import refusals, replies
from pyca.exchange.kraken.names import Names
from pyca.exchange.kraken.session import Parameters, Session
from pyca.exchange.kraken.wire import ORDERS_PER_QUERY, TRADES_PER_PAGE, TRADES_PER_QUERY
from pyca.model import HOUR, OrderReport, Trade, UnreadableRow

_MOST_REMEMBERED = 10_000  # orders; one that is forgotten costs a lookup
_LONGEST_LAG = HOUR
_RETRIES = 2  # of a later page, since a failure there loses all that came before
_WITH_TRADES = {"trades": "true"}


class Records:
    def __init__(self, session: Session, names: Names) -> None:
        self._session = session
        self._names = names
        self._client_ids: dict[str, str | None] = {}  # by order id, with the least recently used first
        self._searched_at: dict[str, float] = {}  # for ids that the whole history lacked
        self._saw_everything = False  # the key, when it was last checked

    def remember(self, order_id: str, client_id: str | None) -> None:
        self._client_ids[order_id] = self._client_ids.pop(order_id, None) or client_id
        if len(self._client_ids) > 2 * _MOST_REMEMBERED:
            self._client_ids = dict(islice(self._client_ids.items(), _MOST_REMEMBERED, None))

    def open_orders(self) -> list[OrderReport | UnreadableRow]:
        return [self._listed(txid, row) for txid, row in self._open({}).items()]

    def quick_status(self, order_id: str) -> OrderReport | None:
        """One call, and no trades. None proves nothing."""
        row = self._query([order_id]).get(order_id)
        return None if row is None else self._order(order_id, row)

    def status(self, order_id: str, *, with_trades: bool = True) -> OrderReport | None:
        if not replies.is_txid(order_id):
            return None
        # QueryOrders may drop an order soon after it ends, so its silence is not enough.
        if (row := self._query([order_id]).get(order_id) or self._search(order_id)) is None:
            return None
        return self._with_trades(order_id, row) if with_trades else self._order(order_id, row)

    def find(self, client_id: str) -> list[OrderReport]:
        return [self._with_trades(txid, row) for txid, row in self._rows_of(client_id).items()]

    def trades(self, since: float) -> Iterator[Trade | UnreadableRow]:
        if not self._saw_everything:
            self._check_key()
        start = {"start": int(since) - 1} if since > 1 else {}  # it is exclusive
        found: list[tuple[float, Trade | UnreadableRow]] = []
        for rows in self._pages("TradesHistory", "trades", {"limit": TRADES_PER_PAGE, **start}):
            for txid, row in rows.items():
                record = self._trade(txid, row)
                time = record.time if isinstance(record, Trade) else since
                if milliseconds(time) >= milliseconds(since):
                    found.append((time, record))
        found.reverse()  # so that trades of one moment stay oldest first
        found.sort(key=lambda each: each[0])
        client_ids = self._join({each.order_id: time for time, each in found if each.order_id})
        for _, record in found:
            yield replace(record, client_id=client_ids.get(record.order_id or ""))

    def _join(self, traded_at: dict[str, float]) -> dict[str, str | None]:
        """The client id of each order that can be found."""
        found = {txid: self._client_ids[txid] for txid in traded_at if txid in self._client_ids}
        missing = traded_at.keys() - found.keys()
        for rows in self._sources(missing, traded_at):
            for txid in missing & rows.keys():
                found[txid] = replies.client_id(rows[txid])
                missing.remove(txid)
        long_ago = self._session.server_time() - _LONGEST_LAG
        found |= dict.fromkeys(txid for txid in missing if traded_at[txid] < long_ago)
        for txid, client_id in found.items():
            self.remember(txid, client_id)
        return found

    def _sources(self, missing: Collection[str], traded_at: dict[str, float]) -> Iterator[Row]:
        """Cheapest first, for as long as any is `missing`."""
        for batch in _batches(sorted(missing), ORDERS_PER_QUERY):
            yield self._query(batch)
        if missing:
            yield self._open({})
        if missing:
            for rows in self._closed_since(min(traded_at[txid] for txid in missing)):
                yield rows
                if not missing:
                    return

    def _search(self, order_id: str) -> object:
        if client_id := self._client_ids.get(order_id):
            return self._rows_of(client_id).get(order_id)
        began = self._session.server_time()
        if row := self._open(_WITH_TRADES).get(order_id):
            return row
        for rows in self._closed_since(self._searched_at.get(order_id, 0) - _LONGEST_LAG):
            if order_id in rows:
                return rows[order_id]
        self._check_key()
        self._searched_at[order_id] = began
        return None

    def _rows_of(self, client_id: str) -> Row:
        """Open orders, and then closed ones: in that order, one that closes in between is not missed."""
        has_nameless = False
        for rows in self._filtered({"cl_ord_id": client_id, **_WITH_TRADES}):
            if matches := {txid: row for txid, row in rows.items() if replies.client_id(row) == client_id}:
                return matches
            has_nameless |= not all(map(replies.client_id, rows.values()))
        if has_nameless:
            raise RetryLater("asked for one client id, Kraken lists an order that has none")
        self._check_key()
        return {}

    def _filtered(self, parameters: Parameters) -> Iterator[Row]:
        with suppress(OrderNotFound):
            yield self._open(parameters)
        with suppress(OrderNotFound):
            yield from map(self._noted, self._pages("ClosedOrders", "closed", parameters))

    def _check_key(self) -> None:
        """A key that sees only some dates would make an order that filled look as if it was never placed.

        Its dates can be edited at any time, so each "no such order" asks again.
        """
        try:
            is_limited = self._session.post("GetApiKeyInfo", {}, replies.key_info).has_query_range
        except KeyRefused:
            raise
        except Refused:
            is_limited = False
        self._saw_everything = not is_limited
        if is_limited:
            raise refusals.history_limited()

    def _open(self, parameters: Parameters) -> Row:
        return self._noted(self._session.post("OpenOrders", parameters, partial(replies.page, "open")).rows)

    def _closed_since(self, moment: float) -> Iterator[Row]:
        # By default `start` is tested against the opening time, which would miss an order that rested long.
        start = {"start": int(moment) - 1, "closetime": "close"} if moment > 1 else {}
        return map(self._noted, self._pages("ClosedOrders", "closed", {**start, **_WITH_TRADES}))

    def _query(self, order_ids: Sequence[str]) -> Row:
        parameters = {"txid": ",".join(order_ids), **_WITH_TRADES}
        try:
            return self._noted(self._session.post("QueryOrders", parameters, replies.by_id))
        except OrderNotFound:
            return {}

    def _noted(self, rows: Row) -> Row:
        for txid, row in rows.items():
            if isinstance(row, dict):
                self.remember(txid, replies.client_id(row))
        return rows

    def _pages(self, name: str, key: str, parameters: Parameters) -> Iterator[Row]:
        """Newest first, with each row once."""
        by_cursor = {"with_cursor": "true"}
        paging: Parameters = by_cursor
        seen: set[str] = set()
        offset = 0
        while True:
            page = self._page(name, key, {**parameters, **paging}, _RETRIES if seen else 0)
            fresh = {txid: row for txid, row in page.rows.items() if txid not in seen}
            seen.update(fresh)
            offset += len(page.rows)
            yield fresh
            if not page.cursor and not (page.rows and page.total > offset):
                return
            if not fresh:
                raise RetryLater(f"Kraken's pages of {name} do not move on")
            # A count in place of a cursor is the older way, and stopping here would hide the rest.
            paging = by_cursor | {"cursor": page.cursor} if page.cursor else {"ofs": offset}

    def _page(self, name: str, key: str, parameters: Parameters, retries: int) -> replies.Page:
        for _ in range(retries):
            with suppress(RetryLater):
                return self._session.post(name, parameters, partial(replies.page, key))
        return self._session.post(name, parameters, partial(replies.page, key))

    def _listed(self, txid: str, row: object) -> OrderReport | UnreadableRow:
        try:
            return self._read_order(txid, row)
        except Unreadable as problem:
            return UnreadableRow(self._client_ids.get(txid), txid, None, str(problem))

    def _order(self, txid: str, row: object) -> OrderReport:
        if isinstance(report := self._listed(txid, row), UnreadableRow):
            raise RetryLater(f"Kraken's record of the order is unreadable: {report.cause}")
        return report

    def _read_order(self, txid: str, row: object) -> OrderReport:
        report = replies.order(self._names, txid, row)
        return report if report.client_id else replace(report, client_id=self._client_ids.get(txid))

    def _with_trades(self, txid: str, row: object) -> OrderReport:
        """A trade that cannot be read is left out: the order's executed amount still counts it."""
        report, trades = self._order(txid, row), []
        assert isinstance(row, dict)
        for batch in _batches(replies.trade_ids(row), TRADES_PER_QUERY):
            try:
                rows = self._session.post("QueryTrades", {"txid": ",".join(batch)}, replies.by_id)
            except (KeyRefused, ClockWrong):
                raise
            except (Refused, RetryLater):
                break
            for trade in (self._trade(each, rows[each]) for each in batch if each in rows):
                if isinstance(trade, Trade) and trade.order_id == txid:
                    trades.append(replace(trade, client_id=report.client_id, symbol=report.symbol))
        return replace(report, trades=tuple(sorted(trades, key=lambda trade: trade.time)))

    def _trade(self, txid: str, row: object) -> Trade | UnreadableRow:
        try:
            return replies.trade(self._names, txid, row)
        except Unreadable as problem:
            order_id = if_readable(replies.order_id, row) if isinstance(row, dict) else None
            return UnreadableRow(None, order_id, txid, str(problem))


def _batches(ids: Sequence[str], size: int) -> list[Sequence[str]]:
    return [ids[start : start + size] for start in range(0, len(ids), size)]
