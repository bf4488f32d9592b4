"""The Exchange protocol, spoken to Gemini."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from urllib.parse import quote as escape

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import (
    KeyRefused,
    NonceRefused,
    OrderNotFound,
    OutcomeUnknown,
    Refused,
    Remark,
    RetryLater,
    Role,
)
from pyca.exchange.gemini import replies
from pyca.exchange.gemini.session import Session
from pyca.exchange.gemini.trades import TradeReader
from pyca.exchange.gemini.wire import CANDLE_FRAMES, NEW_ORDER, book_of
from pyca.exchange.http import Transport
from pyca.exchange.http.documents import Unreadable
from pyca.exchange.http.transport import RequestsTransport
from pyca.model import Candle, FeeRates, Market, OrderReport, OrderRequest, Quote, Trade, UnreadableRow
from pyca.text import duration, plain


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
        self._settings = settings
        self._session = Session(settings, clock, credentials, transport or RequestsTransport(), nonce_file)
        self._trades = TradeReader(self._session, self._takes_orders)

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

    def remarks(self) -> Sequence[Remark]:
        account = self._settings.account
        kind = (
            f'a master key, on the account "{account}"' if account else "an account key, which needs no name"
        )
        nonce = f'the key takes nonce = "{self._settings.nonce}"'
        return Remark("nonce", "ok", nonce), Remark("account", "ok", kind)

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
            return self._session.post_once(NEW_ORDER, parameters, partial(_placed, request), OutcomeUnknown)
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

    def open_orders(self) -> Sequence[OrderReport | UnreadableRow]:
        return self._session.post("/v1/orders", {}, replies.open_orders)

    def trades(self, since: float, symbols: Collection[str] = ()) -> Iterator[Trade | UnreadableRow]:
        return self._trades.read(since, symbols)

    def _takes_orders(self, symbol: str) -> bool:
        try:
            return self.market(symbol).accepts_orders
        except Refused:
            return False


def _order(order_id: str, document: object) -> OrderReport:
    if (report := replies.order(document)).order_id != order_id:
        raise Unreadable("it is about another order")
    return report


def _placed(request: OrderRequest, document: object) -> OrderReport:
    report = replies.order(document, request.client_id)
    if book_of(report.symbol) == book_of(request.symbol):
        report = replace(report, symbol=request.symbol)
    if OrderRequest(request.client_id, report.symbol, report.side, report.price, report.quantity) != request:
        raise Unreadable("it is about another order")
    return report
