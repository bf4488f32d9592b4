"""Gemini's JSON as pyca's records. Whatever does not have the expected shape raises Unreadable."""

import json
import logging
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from pyca.exchange import Role, UnreadableBalance
from pyca.model import ZERO, Candle, FeeRates, Market, OrderReport, Quote, Side, Trade, UnreadableRow

Row = dict[str, Any]
Record = TypeVar("Record")

_OWN_PREFIX = "pyca-"
_MAX_EXPONENT = 40
_MAX_MILLISECONDS = 10**14
_WORD = re.compile(r"[\w .:/-]{1,64}", re.ASCII)
_ID = re.compile(r"[0-9]{1,30}")
_SIDES = {side.value: side for side in Side}
_log = logging.getLogger(__name__)


class Unreadable(Exception):
    """Its message names the field, and never quotes the server."""


def decode(body: bytes) -> object:
    try:
        return json.loads(body, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        raise Unreadable("it is not JSON") from None


def market(document: object) -> Market:
    row = as_row(document)
    return Market(
        symbol=_word(row, "symbol").lower(),
        base=_word(row, "base_currency").upper(),
        quote=_word(row, "quote_currency").upper(),
        quantity_step=_positive(row, "tick_size"),  # Gemini's tick is the amount's step, not the price's
        price_step=_positive(row, "quote_increment"),
        quantity_min=_positive(row, "min_order_size"),
        # An order on a perpetual would open a leveraged position, not buy a coin.
        status=_word(row, "status") if row.get("product_type", "spot") == "spot" else "not_spot",
    )


def quote(document: object) -> Quote:
    row = as_row(document)
    return Quote(
        *(None if row.get(key) in (None, "") else _number(row, key) for key in ("bid", "ask", "last"))
    )


def candles(document: object) -> list[Candle]:
    """Oldest first."""
    by_time = {}
    for values in as_list(document):
        if not isinstance(values, list) or len(values) < len(Candle._fields):
            raise Unreadable("a candle is not a list of six numbers")
        row = dict(zip(Candle._fields, values, strict=False))
        start, *numbers = (_number(row, key) for key in row)
        if not 0 <= start < _MAX_MILLISECONDS:
            raise Unreadable("`time` is not a time")
        by_time[start] = Candle(int(start) // 1000, *map(float, numbers))
    return sorted(by_time.values())


def fee_rates(document: object) -> FeeRates:
    row = as_row(document)
    # A rebate counts as no fee, so that sizing never relies on one.
    maker, taker = (max(_number(row, f"api_{kind}_fee_bps"), ZERO) / 10_000 for kind in ("maker", "taker"))
    if max(maker, taker) >= 1:
        raise Unreadable("a fee is 100% or more")
    return FeeRates(maker, taker)


class _Balances(dict[str, Decimal]):
    def __init__(self) -> None:
        super().__init__()
        self.problems: dict[str | None, str] = {}  # a row with no name may be any currency that is not listed

    def __missing__(self, currency: str) -> Decimal:
        if problem := self.problems.get(currency) or self.problems.get(None):
            raise UnreadableBalance(currency, f"Gemini's balance of {currency} is unreadable: {problem}")
        return ZERO


def balances(document: object) -> Mapping[str, Decimal]:
    found = _Balances()
    for row in as_list(document):
        if not isinstance(row, dict) or not isinstance(currency := row.get("currency"), str) or not currency:
            found.problems[None] = "a row names no currency"
        elif (row.get("type") or "exchange") == "exchange":
            try:
                found[currency.upper()] = _number(row, "available")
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
    order_id, symbol = _id(row, "order_id"), _word(row, "symbol").lower()
    trades = {each.trade_id: each for each in _order_trades(row, order_id, client_id, symbol)}
    report = OrderReport(
        order_id=order_id,
        client_id=client_id,
        symbol=symbol,
        side=_side(row, "side"),
        price=_positive(row, "price"),
        quantity=_positive(row, "original_amount"),
        executed=_number(row, "executed_amount"),
        is_live=_flag(row, "is_live"),
        is_cancelled=_flag(row, "is_cancelled"),
        created_at=_milliseconds(row) / 1000,
        reason=reason if isinstance(reason := row.get("reason"), str) and _WORD.fullmatch(reason) else None,
        trades=tuple(sorted(trades.values(), key=_trade_order)),
    )
    if not 0 <= report.executed <= report.quantity or (report.is_live and report.is_cancelled):
        raise Unreadable("the order contradicts itself")
    return report


def _order_trades(row: Row, order_id: str, client_id: str | None, symbol: str) -> list[Trade]:
    inherited = {"order_id": order_id, "client_order_id": client_id, "symbol": symbol}
    rows = [inherited | as_row(each) for each in as_list(row.get("trades") or [])]
    # One that cannot be read is left out: the order's executed amount still counts it.
    trades = list(filter(None, (_if_readable(trade, each) for each in rows)))
    if any(each.order_id != order_id for each in trades):
        raise Unreadable("it lists another order's trade")
    return trades


def trade(row: Row) -> Trade:
    return Trade(
        trade_id=_id(row, "tid"),
        order_id=_id(row, "order_id"),
        client_id=_client_id(row),
        symbol=_word(row, "symbol").lower() if row.get("symbol") else None,
        side=_side(row, "type"),
        price=_positive(row, "price"),
        quantity=_positive(row, "amount"),
        fee=_number(row, "fee_amount"),
        fee_currency=_word(row, "fee_currency").upper(),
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
        client_id = _if_readable(_client_id, row)
        order_id, trade_id = (_if_readable(partial(_id, key=key), row) for key in ("order_id", "tid"))
        # Without a client id, only the ledger knows whose order it is.
        if _OWN_PREFIX in client_id if client_id else "order_id" in row:
            return UnreadableRow(client_id, order_id, trade_id, str(problem))
        _log.debug("left out a row that is not pyca's: %s", problem)
        return None


def _if_readable(parse: Callable[[Row], Record], row: Row) -> Record | None:
    try:
        return parse(row)
    except Unreadable:
        return None


def error(document: object) -> tuple[str, str] | None:
    """The reason and the message, from either of Gemini's envelopes."""
    if isinstance(document, dict):
        for key in ("reason", "error"):
            if isinstance(reason := document.get(key), str) and reason:
                return reason, str(document.get("message") or "")
    return None


def time_of(row: object) -> int | None:
    return _if_readable(_milliseconds, row) if isinstance(row, dict) else None


def _milliseconds(row: Row) -> int:
    count = _number(row, "timestampms") if "timestampms" in row else _number(row, "timestamp") * 1000
    if not 0 <= count < _MAX_MILLISECONDS:
        raise Unreadable("`timestampms` is not a time")
    return int(count)


def as_row(document: object) -> Row:
    if not isinstance(document, dict) or document.get("result") == "error":
        raise Unreadable("it is not the expected object")
    return document


def as_list(document: object) -> list[Any]:
    if not isinstance(document, list):
        raise Unreadable("it is not a list")
    return document


def finite_number(value: Any) -> Decimal | None:
    """A JSON number or numeric string, of a size that arithmetic can take."""
    if type(value) not in (str, int, Decimal):
        return None
    try:
        number = Decimal(value)
    except ArithmeticError:
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= _MAX_EXPONENT else None


def _number(row: Row, key: str) -> Decimal:
    if (number := finite_number(row.get(key))) is None:
        raise Unreadable(f"`{key}` is not a number")
    return number


def _positive(row: Row, key: str) -> Decimal:
    if (number := _number(row, key)) <= 0:
        raise Unreadable(f"`{key}` is not above zero")
    return number


def _word(row: Row, key: str) -> str:
    if not isinstance(value := row.get(key), str) or not _WORD.fullmatch(value):
        raise Unreadable(f"`{key}` is not a name")
    return value


def _id(row: Row, key: str) -> str:
    if type(value := row.get(key)) not in (str, int) or not _ID.fullmatch(str(value)):
        raise Unreadable(f"`{key}` is not an id")
    return str(value)


def _client_id(row: Row) -> str | None:
    if not isinstance(value := row.get("client_order_id"), str | None):
        raise Unreadable("`client_order_id` is not text")
    return value or None


def _side(row: Row, key: str) -> Side:
    if (side := _SIDES.get(str(row.get(key)).lower())) is None:
        raise Unreadable(f"`{key}` is neither buy nor sell")
    return side


def _flag(row: Row, key: str) -> bool:
    if not isinstance(value := row.get(key), bool):
        raise Unreadable(f"`{key}` is neither true nor false")
    return value
