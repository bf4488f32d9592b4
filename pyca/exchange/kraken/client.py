"""The Exchange protocol, spoken to Kraken."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Kraken
from pyca.exchange import ExchangeError, OrderNotFound, OutcomeUnknown, Refused, Remark, RetryLater, Role
from pyca.exchange.http import Transport
from pyca.exchange.http.transport import RequestsTransport
from pyca.exchange.kraken import keys, names, replies
from pyca.exchange.kraken.counters import Counter
from pyca.exchange.kraken.records import Records
from pyca.exchange.kraken.session import AllMarketsRateLimited, MarketRateLimited, Session
from pyca.exchange.kraken.wire import CANDLE_LENGTHS, cancel_cost
from pyca.model import (
    MINUTE,
    ZERO,
    Candle,
    FeeRates,
    Market,
    OrderReport,
    OrderRequest,
    Quote,
    Trade,
    UnreadableRow,
)
from pyca.text import duration, plain

_PLACING_COST = 1
_SHORTEST_FLIGHT, _LONGEST_FLIGHT = 6, 20  # seconds; Kraken takes a deadline from 2 to 60 ahead


def flight_time(settings: Kraken) -> int:
    """How long after its sending Kraken may still take an order."""
    return min(max(settings.settle_time, _SHORTEST_FLIGHT), _LONGEST_FLIGHT)


class _Resting(NamedTuple):
    symbol: str
    since: float  # by Kraken's clock


def connect(
    settings: Kraken,
    clock: Clock,
    credentials: Credentials | None,
    transport: Transport | None,
    nonce_file: Path | None,
) -> tuple[Session, names.Names]:
    session = Session(settings, clock, credentials, transport or RequestsTransport(), nonce_file)

    def read_listings() -> list[names.Listing]:
        try:
            return session.get("AssetPairs", {}, names.listings, names.shrink)
        except Refused as refusal:  # which says nothing of the market or order that was being asked about
            raise RetryLater(f"cannot read Kraken's markets: {refusal}") from None

    return session, names.Names(read_listings, clock)


class KrakenClient:
    """For one thread at a time. Processes that use the same key share a `nonce_file`."""

    def __init__(
        self,
        settings: Kraken,
        clock: Clock,
        credentials: Credentials | None = None,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
    ) -> None:
        self._clock = clock
        self._tier = settings.tier
        self._flight_time = flight_time(settings)
        self._session, self._names = connect(settings, clock, credentials, transport, nonce_file)
        self._records = Records(self._session, self._names)
        self._counters: defaultdict[str, Counter] = defaultdict(Counter)  # by symbol
        self._resting: dict[str, _Resting] = {}  # what a cancel costs depends on the order's age

    def clock_skew(self) -> float:
        local, server = self._session.checked_times()
        return local - server

    def market(self, symbol: str) -> Market:
        listing = self._names.of_symbol(symbol)
        return self._session.get("AssetPairs", {"pair": listing.id}, partial(replies.market, listing))

    def quote(self, symbol: str) -> Quote:
        listing = self._names.of_symbol(symbol)
        return self._session.get("Ticker", {"pair": listing.id}, partial(replies.quote, listing))

    def candles(self, symbol: str, interval_seconds: int) -> Sequence[Candle]:
        if interval_seconds not in CANDLE_LENGTHS:
            served = ", ".join(map(duration, CANDLE_LENGTHS))
            raise Refused("interval", f"Kraken has no {duration(interval_seconds)} candles, only {served}")
        listing = self._names.of_symbol(symbol)
        parameters = {"pair": listing.id, "interval": interval_seconds // MINUTE}
        return self._session.get("OHLC", parameters, partial(replies.candles, listing))

    def roles(self) -> frozenset[Role]:
        return keys.roles_of(self._session.post("GetApiKeyInfo", {}, replies.key_info))

    def remarks(self) -> Sequence[Remark]:
        key = self._session.post("GetApiKeyInfo", {}, replies.key_info)
        return list(keys.remarks_on(key, self._tier))

    def fee_rates(self, symbol: str) -> FeeRates:
        listing = self._names.of_symbol(symbol)
        return self._session.post("TradeVolume", {"pair": listing.id}, partial(replies.fee_rates, listing))

    def balances(self) -> Mapping[str, Decimal]:
        return self._session.post("BalanceEx", {}, partial(replies.balances, self._names))

    def place(self, request: OrderRequest) -> OrderReport:
        parameters = {
            "pair": self._names.of_symbol(request.symbol).id,
            "type": request.side.value,
            "ordertype": "limit",
            "volume": plain(request.quantity),
            "price": plain(request.price),
            "oflags": "post,fciq",  # without fciq, a sale's fee is taken in the coin
            "cl_ord_id": request.client_id,
        }
        # An order that Kraken cancels at once may count as a young cancel too.
        self._wait_for_room(request.symbol, _PLACING_COST + cancel_cost(0))
        with self._noting_full_counters(request.symbol):
            order_id = self._session.post_once("AddOrder", parameters, replies.placed, self._flight_time)
        now = self._session.server_time()
        self._records.remember(order_id, request.client_id)
        self._resting[order_id] = _Resting(request.symbol, now)
        report = OrderReport(
            *(order_id, request.client_id, request.symbol, request.side, request.price, request.quantity),
            executed=ZERO,
            is_live=True,
            is_cancelled=False,
            created_at=now,
        )
        # An order that would take is given an id too, and then cancelled. If this look fails, a later one tells.
        with suppress(ExchangeError):
            if seen := self._records.quick_status(order_id):
                if seen.is_live:
                    self._counters[request.symbol].refund(cancel_cost(0))
                return replace(seen, client_id=request.client_id, symbol=request.symbol)
        return report

    def cancel(self, order_id: str) -> OrderReport:
        if not replies.is_txid(order_id):  # Kraken would take a number for a whole group of orders
            raise OrderNotFound("Invalid order", f"{order_id} is not an order id of Kraken's")
        if resting := self._resting.get(order_id):
            self._wait_for_room(resting.symbol, cancel_cost(self._session.server_time() - resting.since - 1))
        denial = None
        try:
            with self._noting_full_counters(resting.symbol if resting else None):
                self._session.post("CancelOrder", {"txid": order_id}, lambda result: None, OutcomeUnknown)
        except OrderNotFound as error:
            denial = error  # it may have filled
        # No reply to a cancel says how much had filled.
        try:
            report = self._records.status(order_id, with_trades=False)
        except ExchangeError as error:
            raise OutcomeUnknown(f"the order cannot be read after its cancel: {error}") from None
        if report is None:
            raise denial or OutcomeUnknown("Kraken took the cancel, and does not show the order")
        return report

    def order_status(self, order_id: str) -> OrderReport | None:
        return self._records.status(order_id)

    def find_orders(self, client_id: str) -> Sequence[OrderReport]:
        return self._records.find(client_id)

    def open_orders(self) -> Sequence[OrderReport | UnreadableRow]:
        rows = self._records.open_orders()
        young = self._session.server_time() - 5 * MINUTE  # those may not be listed yet
        self._resting = {txid: each for txid, each in self._resting.items() if each.since > young} | {
            row.order_id: _Resting(row.symbol, row.created_at) for row in rows if isinstance(row, OrderReport)
        }
        return rows

    def trades(self, since: float, symbols: Collection[str] = ()) -> Iterator[Trade | UnreadableRow]:
        return self._records.trades(since)

    @contextmanager
    def _noting_full_counters(self, symbol: str | None) -> Iterator[None]:
        try:
            yield
        except MarketRateLimited:
            if symbol:
                self._counters[symbol].fill(self._session.tier.orders, self._clock.monotonic())
            raise
        except AllMarketsRateLimited:
            full = partial(Counter, self._session.tier.orders.cap, self._clock.monotonic())
            self._counters = defaultdict(full)  # for markets that have had no order yet, too
            raise

    def _wait_for_room(self, symbol: str, cost: int) -> None:
        self._clock.sleep(
            self._counters[symbol].charge(cost, self._session.tier.orders, self._clock.monotonic())
        )
