"""Gemini's JSON as pyca's records. Whatever does not have the expected shape raises Unreadable."""

import logging
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial

from pyca.exchange import Role
from pyca.exchange.http.documents import (
    Balances,
    Record,
    Row,
    Unreadable,
    any_word_in,
    as_list,
    as_row,
    if_readable,
    number_in,
    positive_in,
    side_in,
    word_in,
)
from pyca.model import ZERO, Candle, FeeRates, Market, OrderReport, Quote, Trade, UnreadableRow

_OWN_PREFIX = "pyca-"
_MAX_MILLISECONDS = 10**14
_ID = re.compile(r"[0-9]{1,30}")
_log = logging.getLogger(__name__)


def market(document: object) -> Market:
    row = as_row(document)
    return Market(
        symbol=word_in(row, "symbol").lower(),
        base=word_in(row, "base_currency").upper(),
        quote=word_in(row, "quote_currency").upper(),
        quantity_step=positive_in(row, "tick_size"),  # Gemini's tick is the amount's step, not the price's
        price_step=positive_in(row, "quote_increment"),
        quantity_min=positive_in(row, "min_order_size"),
        # An order on a perpetual would open a leveraged position, not buy a coin.
        status=word_in(row, "status") if row.get("product_type", "spot") == "spot" else "not_spot",
    )


def quote(document: object) -> Quote:
    row = as_row(document)
    return Quote(
        *(None if row.get(key) in (None, "") else number_in(row, key) for key in ("bid", "ask", "last"))
    )


def candles(document: object) -> list[Candle]:
    """Oldest first."""
    by_time = {}
    for values in as_list(document):
        if not isinstance(values, list) or len(values) < len(Candle._fields):
            raise Unreadable("a candle is not a list of six numbers")
        row = dict(zip(Candle._fields, values, strict=False))
        start, *numbers = (number_in(row, key) for key in row)
        if not 0 <= start < _MAX_MILLISECONDS:
            raise Unreadable("`time` is not a time")
        by_time[start] = Candle(int(start) // 1000, *map(float, numbers))
    return sorted(by_time.values())


def fee_rates(document: object) -> FeeRates:
    row = as_row(document)
    # A rebate counts as no fee, so that sizing never relies on one.
    maker, taker = (max(number_in(row, f"api_{kind}_fee_bps"), ZERO) / 10_000 for kind in ("maker", "taker"))
    if max(maker, taker) >= 1:
        raise Unreadable("a fee is 100% or more")
    return FeeRates(maker, taker)


def balances(document: object) -> Mapping[str, Decimal]:
    found = Balances("Gemini")
    for row in as_list(document):
        if not isinstance(row, dict) or not isinstance(currency := row.get("currency"), str) or not currency:
            found.problems[None] = "a row names no currency"
        elif (row.get("type") or "exchange") == "exchange":
            try:
                found[currency.upper()] = number_in(row, "available")
            except Unreadable as problem:
                found.problems[currency.upper()] = str(problem)
    return found


def roles(document: object) -> frozenset[Role]:
    row = as_row(document)
    _flag(row, "isTrader")
    return frozenset(role for role in Role if row.get(f"is{role}") is True)


def order(document: object, client_id: str | None = None) -> OrderReport:
    """`client_id` is the one that was asked about: a reply may leave it out, but not differ."""
    row = as_row(document)
    if client_id and _client_id(row) not in (None, client_id):
        raise Unreadable("it is about another order")
    client_id = client_id or _client_id(row)
    order_id, symbol = _id(row, "order_id"), word_in(row, "symbol").lower()
    trades = {each.trade_id: each for each in _order_trades(row, order_id, client_id, symbol)}
    report = OrderReport(
        order_id=order_id,
        client_id=client_id,
        symbol=symbol,
        side=side_in(row, "side"),
        price=positive_in(row, "price"),
        quantity=positive_in(row, "original_amount"),
        executed=number_in(row, "executed_amount"),
        is_live=_flag(row, "is_live"),
        is_cancelled=_flag(row, "is_cancelled"),
        created_at=_milliseconds(row) / 1000,
        reason=any_word_in(row, "reason"),
        trades=tuple(sorted(trades.values(), key=_trade_order)),
    )
    if not 0 <= report.executed <= report.quantity or (report.is_live and report.is_cancelled):
        raise Unreadable("the order contradicts itself")
    return report


def _order_trades(row: Row, order_id: str, client_id: str | None, symbol: str) -> list[Trade]:
    inherited = {"order_id": order_id, "client_order_id": client_id, "symbol": symbol}
    rows = [inherited | as_row(each) for each in as_list(row.get("trades") or [])]
    # One that cannot be read is left out: the order's executed amount still counts it.
    trades = list(filter(None, (if_readable(trade, each) for each in rows)))
    if any(each.order_id != order_id for each in trades):
        raise Unreadable("it lists another order's trade")
    return trades


def trade(row: Row) -> Trade:
    return Trade(
        trade_id=_id(row, "tid"),
        order_id=_id(row, "order_id"),
        client_id=_client_id(row),
        symbol=word_in(row, "symbol").lower() if row.get("symbol") else None,
        side=side_in(row, "type"),
        price=positive_in(row, "price"),
        quantity=positive_in(row, "amount"),
        fee=number_in(row, "fee_amount"),
        fee_currency=word_in(row, "fee_currency").upper(),
        time=_milliseconds(row) / 1000,
        is_maker=row.get("aggressor") is not True,
        is_reversed=row.get("break") == "full",  # a "manual" break still counts
    )


def _trade_order(each: Trade) -> tuple[float, int]:
    return each.time, int(each.trade_id)


def open_orders(document: object) -> list[OrderReport | UnreadableRow]:
    return list(filter(None, (listed(row, order) for row in as_list(document))))


def listed(row: object, parse: Callable[[Row], Record]) -> Record | UnreadableRow | None:
    """None for the owner's stop orders and perpetuals, which have other shapes."""
    if not isinstance(row, dict):
        return UnreadableRow(None, None, None, "it is not an object")
    try:
        return parse(row)
    except Unreadable as problem:
        client_id = if_readable(_client_id, row)
        order_id, trade_id = (if_readable(partial(_id, key=key), row) for key in ("order_id", "tid"))
        # Without a client id, only the ledger knows whose order it is.
        if _OWN_PREFIX in client_id if client_id else "order_id" in row:
            return UnreadableRow(client_id, order_id, trade_id, str(problem))
        _log.debug("left out a row that is not pyca's: %s", problem)
        return None


def error(document: object) -> tuple[str, str] | None:
    """The reason and the message, from either of Gemini's envelopes."""
    if isinstance(document, dict):
        for key in ("reason", "error"):
            if isinstance(reason := document.get(key), str) and reason:
                return reason, str(document.get("message") or "")
    return None


def time_of(row: object) -> int | None:
    return if_readable(_milliseconds, row) if isinstance(row, dict) else None


def _milliseconds(row: Row) -> int:
    count = number_in(row, "timestampms") if "timestampms" in row else number_in(row, "timestamp") * 1000
    if not 0 <= count < _MAX_MILLISECONDS:
        raise Unreadable("`timestampms` is not a time")
    return int(count)


def _id(row: Row, key: str) -> str:
    if type(value := row.get(key)) not in (str, int) or not _ID.fullmatch(str(value)):
        raise Unreadable(f"`{key}` is not an id")
    return str(value)


def _client_id(row: Row) -> str | None:
    if not isinstance(value := row.get("client_order_id"), str | None):
        raise Unreadable("`client_order_id` is not text")
    return value or None


def _flag(row: Row, key: str) -> bool:
    if not isinstance(value := row.get(key), bool):
        raise Unreadable(f"`{key}` is neither true nor false")
    return value
