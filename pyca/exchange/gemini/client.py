"""The Exchange protocol, spoken to Gemini."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from urllib.parse import quote as escape

from pyca.clock import Clock, milliseconds
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import KeyRefused, NonceRefused, OrderNotFound, OutcomeUnknown, Refused, RetryLater, Role
from pyca.exchange.gemini import replies
from pyca.exchange.gemini.replies import Unreadable
from pyca.exchange.gemini.session import Session
from pyca.exchange.gemini.wire import CANDLE_FRAMES, PAGE_SIZE, SMALLEST_MILLISECONDS
from pyca.exchange.http import Transport
from pyca.exchange.http.transport import RequestsTransport
from pyca.model import Candle, FeeRates, Market, OrderReport, OrderRequest, Quote, Trade
from pyca.text import duration, iso, plain

_SMALLEST_FULL_PAGE = 50  # Gemini's default: a page of this many may have been cut, whatever was asked for


class GeminiClient:
    """For one thread at a time. Processes that use the same key share a `nonce_file`."""

    def __init__(
        self,
        settings: Gemini,
        clock: Clock,
        credentials: Credentials | None = None,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
    ) -> None:
        self._session = Session(settings, clock, credentials, transport or RequestsTransport(), nonce_file)

    def clock_skew(self) -> float:
        local, server = self._session.checked_times()
        return local - server

    def market(self, symbol: str) -> Market:
        def parse(document: object) -> Market:
            if (market := replies.market(document)).symbol != symbol.lower():
                raise Unreadable("it is about another market")
            return market

        return self._session.get(f"/v1/symbols/details/{escape(symbol, safe='')}", parse)

    def quote(self, symbol: str) -> Quote:
        return self._session.get(f"/v1/pubticker/{escape(symbol, safe='')}", replies.quote)

    def candles(self, symbol: str, interval_seconds: int) -> Sequence[Candle]:
        if (frame := CANDLE_FRAMES.get(interval_seconds)) is None:
            served = ", ".join(map(duration, CANDLE_FRAMES))
            raise Refused(
                "InvalidParameterValue", f"Gemini has no {duration(interval_seconds)} candles, only {served}"
            )
        candles = self._session.get(f"/v2/candles/{escape(symbol, safe='')}/{frame.name}", replies.candles)
        now = self._session.server_time()
        return [candle for candle in candles if candle.time + interval_seconds <= now]

    def roles(self) -> frozenset[Role]:
        return self._session.post("/v1/roles", {}, replies.roles)

    def fee_rates(self, symbol: str) -> FeeRates:
        return self._session.post("/v1/notionalvolume", {"symbol": symbol}, replies.fee_rates)

    def balances(self) -> Mapping[str, Decimal]:
        return self._session.post("/v1/balances", {}, replies.balances)

    def place(self, request: OrderRequest) -> OrderReport:
        parameters = {
            "client_order_id": request.client_id,
            "symbol": request.symbol,
            "amount": plain(request.quantity),
            "price": plain(request.price),
            "side": request.side.value,
            "type": "exchange limit",
            "options": ["maker-or-cancel"],
        }
        try:
            return self._session.post_once(
                "/v1/order/new", parameters, partial(_placed, request), OutcomeUnknown
            )
        except NonceRefused:
            self._catch_up_nonce()
            raise

    def _catch_up_nonce(self) -> None:
        """A read may be repeated, so it can find the key's floor, and tell a race from a spoilt key."""
        try:
            self.roles()
        except KeyRefused:
            raise
        except (Refused, RetryLater):
            pass

    def cancel(self, order_id: str) -> OrderReport:
        parameters = {"order_id": int(order_id)}
        return self._session.post("/v1/order/cancel", parameters, partial(_order, order_id), OutcomeUnknown)

    def order_status(self, order_id: str) -> OrderReport | None:
        parameters = {"order_id": int(order_id), "include_trades": True}
        try:
            return self._session.post("/v1/order/status", parameters, partial(_order, order_id))
        except OrderNotFound:
            return None

    def find_orders(self, client_id: str) -> Sequence[OrderReport]:
        def parse(document: object) -> list[OrderReport]:
            # Gemini sends an array here, though its specification shows an object.
            rows = document if isinstance(document, list) else [document]
            return [replies.order(row, client_id) for row in rows]

        parameters = {"client_order_id": client_id, "include_trades": True}
        try:
            return self._session.post("/v1/order/status", parameters, parse)
        except OrderNotFound:
            return []

    def open_orders(self) -> Sequence[OrderReport]:
        return self._session.post("/v1/orders", {}, partial(replies.listing, parse=replies.order))

    def trades(self, since: float) -> Iterator[Trade]:
        cursor = milliseconds(max(since, 0))
        seen: set[str] = set()
        while True:
            timestamp = cursor if cursor >= SMALLEST_MILLISECONDS else cursor // 1000
            parameters = {"timestamp": timestamp, "limit_trades": PAGE_SIZE}
            trades, rows, next_cursor = self._session.post("/v1/mytrades", parameters, _trade_page)
            for trade in trades:
                if trade.trade_id not in seen and milliseconds(trade.time) >= cursor:
                    seen.add(trade.trade_id)
                    yield trade
            if rows < _SMALLEST_FULL_PAGE:
                return
            if next_cursor <= cursor and rows >= PAGE_SIZE:
                raise RetryLater(
                    f"cannot read the account's trades past {iso(cursor / 1000)}: {PAGE_SIZE} or more "
                    "share one millisecond, and Gemini's pages cannot divide them"
                )
            # The next page starts on this one's last millisecond, since the cut may have fallen inside it.
            cursor = max(next_cursor, cursor + 1)
            seen = {trade.trade_id for trade in trades}


def _trade_page(document: object) -> tuple[list[Trade], int, int]:
    """Its trades, oldest first; its number of rows; and its newest time. Rows that are left out count for both."""
    trades = sorted(replies.listing(document, replies.trade), key=replies.trade_order)
    rows = replies.as_list(document)
    newest = 0
    for row in rows:
        with suppress(Unreadable):
            newest = max(newest, replies.time_in_milliseconds(row))
    return trades, len(rows), newest


def _order(order_id: str, document: object) -> OrderReport:
    if (report := replies.order(document)).order_id != order_id:
        raise Unreadable("it is about another order")
    return report


def _placed(request: OrderRequest, document: object) -> OrderReport:
    report = replies.order(document, request.client_id)
    if OrderRequest(request.client_id, report.symbol, report.side, report.price, report.quantity) != request:
        raise Unreadable("it is about another order")
    return report
