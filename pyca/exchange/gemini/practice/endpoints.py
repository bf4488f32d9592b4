"""What each of Gemini's paths answers, once the caller is known."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import islice
from typing import Any, get_args
from urllib.parse import parse_qsl

from pyca.clock import milliseconds
from pyca.exchange import Refused
from pyca.exchange.gemini.practice import documents
from pyca.exchange.gemini.wire import CANDLE_FRAMES, PAGE_SIZE, SMALLEST_MILLISECONDS
from pyca.exchange.http.documents import Row, finite_number
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.orders import Option
from pyca.model import HOUR, OrderReport, Side

_INTERVALS = {frame.name: seconds for seconds, frame in CANDLE_FRAMES.items()}
_OPTIONS = get_args(Option)
_PLENTY = Decimal(10) ** 18  # JSON has no infinity
_DEFAULT_PAGE = 50
_PLAIN_DECIMAL = re.compile(r"[0-9]{1,30}(\.[0-9]{1,30})?")
_CLIENT_ID = re.compile(r"[:\-_.#a-zA-Z0-9]+")
_MAX_CLIENT_ID = 36  # the stricter of the two lengths that Gemini documents


class PlainRefusal(Exception):
    """For an unknown symbol, some paths answer in plain text and give no reason."""

    def __init__(self, status: int, symbol: str) -> None:
        super().__init__(f"'{symbol}' is not a valid symbol")
        self.status = status


def public(exchange: PaperExchange, path: str, query: str) -> object:
    match path.lower().split("/")[1:]:
        case ["v1", "pubticker", symbol]:
            return _ticker(exchange, _listed(exchange, symbol, 404))
        case ["v1", "symbols"]:
            return sorted(exchange.markets)
        case ["v1", "symbols", "details", "all"]:
            return [documents.market(market) for market in exchange.markets.values()]
        case ["v1", "symbols", "details", symbol]:
            return documents.market(exchange.market(symbol))
        case ["v2", "candles", symbol, frame]:
            if frame not in _INTERVALS:
                raise Refused("InvalidParameterValue", f"time_frame must be one of {', '.join(_INTERVALS)}")
            return documents.candles(exchange.candles(_listed(exchange, symbol, 400), _INTERVALS[frame]))
        case ["v2", "ticker", symbol]:
            return _day_ticker(exchange, symbol)
        case ["v1", "book", symbol]:
            return _book(exchange, symbol)
        case ["v1", "pricefeed"]:
            return [_feed_row(exchange, symbol) for symbol in exchange.markets]
        case ["v1", "trades", symbol]:
            rows = _my_trades(exchange, dict(parse_qsl(query)) | {"symbol": symbol})
            shown = ("tid", "price", "amount", "exchange", "timestamp", "timestampms")
            return [{key: row[key] for key in shown} | {"type": str(row["type"]).lower()} for row in rows]
    raise Refused("EndpointNotFound", f"API entry point `{path}` not found")


def _listed(exchange: PaperExchange, symbol: str, status: int) -> str:
    if symbol not in exchange.markets:
        raise PlainRefusal(status, symbol)
    return symbol


def _ticker(exchange: PaperExchange, symbol: str) -> documents.Document:
    market, quote = exchange.market(symbol), exchange.quote(symbol)
    return {
        "bid": documents.price(quote.bid),
        "ask": documents.price(quote.ask),
        "last": documents.price(quote.last),
        "volume": {market.base: "0", market.quote: "0", "timestamp": milliseconds(exchange.clock.now())},
    }


def _day_ticker(exchange: PaperExchange, symbol: str) -> documents.Document:
    quote, day = exchange.quote(symbol), exchange.candles(symbol, HOUR)[-24:]

    def text(number: float) -> str | None:
        return documents.price(Decimal(str(number)) if day else quote.last)

    return {
        "symbol": symbol.upper(),
        "open": text(day[0].open if day else 0),
        "high": text(max((candle.high for candle in day), default=0)),
        "low": text(min((candle.low for candle in day), default=0)),
        "close": documents.price(quote.last),
        "changes": [text(candle.close) for candle in reversed(day)],
        "bid": documents.price(quote.bid),
        "ask": documents.price(quote.ask),
    }


def _feed_row(exchange: PaperExchange, symbol: str) -> documents.Document:
    last, day = exchange.quote(symbol).last, exchange.candles(symbol, HOUR)[-24:]
    change = float(last) / day[0].open - 1 if last and day and day[0].open else 0
    return {"pair": symbol.upper(), "price": documents.price(last), "percentChange24h": f"{change:.4f}"}


def _book(exchange: PaperExchange, symbol: str) -> documents.Document:
    """One level a side, since a paper book has no depth."""
    quote, second = exchange.quote(symbol), str(int(exchange.clock.now()))
    amount = documents.price(exchange.market(symbol).quantity_min * 100_000)
    return {
        side: [{"price": documents.price(best), "amount": amount, "timestamp": second}] if best else []
        for side, best in (("bids", quote.bid), ("asks", quote.ask))
    }


def _new_order(exchange: PaperExchange, payload: Row) -> object:
    for field in ("symbol", "amount", "price", "side", "type"):
        if field not in payload:
            raise Refused("MissingOrderField", f"The order has no `{field}`")
    if payload["side"] not in ("buy", "sell"):
        raise Refused("InvalidSide", "The side must be buy or sell")
    if payload["type"] != "exchange limit":
        raise Refused("InvalidOrderType", "Only `exchange limit` orders are served here")
    report = exchange.submit(
        str(payload["symbol"]).lower(),
        Side(payload["side"]),
        plain_decimal(payload["price"], "InvalidPrice"),
        plain_decimal(payload["amount"], "InvalidQuantity"),
        _client_id(payload),
        _option(payload),
    )
    return _order(exchange, exchange.order_status(report.order_id) or report)


def plain_decimal(value: object, reason: str) -> Decimal:
    if not isinstance(value, str) or not _PLAIN_DECIMAL.fullmatch(value):
        raise Refused(reason, "Amounts and prices must be plain decimal strings")
    return Decimal(value)


def _client_id(payload: Row) -> str | None:
    if (client_id := payload.get("client_order_id")) is None:
        return None
    if not isinstance(client_id, str) or not _CLIENT_ID.fullmatch(client_id):
        raise Refused("ClientOrderIdMustBeString", "client_order_id takes letters, digits and :-_.#")
    if len(client_id) > _MAX_CLIENT_ID:
        raise Refused("ClientOrderIdTooLong", f"client_order_id takes {_MAX_CLIENT_ID} characters at most")
    return client_id


def _option(payload: Row) -> Option | None:
    if not isinstance(options := payload.get("options", []), list):
        raise Refused("OptionsMustBeArray", "`options` must be an array")
    if any(option not in _OPTIONS for option in options):
        raise Refused("UnsupportedOption", f"The options are {', '.join(_OPTIONS)}")
    if len(options) > 1:
        raise Refused("ConflictingOptions", "An order takes one option at most")
    return options[0] if options else None


def _order(exchange: PaperExchange, report: OrderReport, *, with_trades: bool = False) -> documents.Document:
    return documents.order(report, exchange.option_of(report.order_id), with_trades=with_trades)


def _order_id(payload: Row) -> str:
    if "order_id" not in payload:
        raise Refused("MissingOrderField", "The payload has no `order_id`")
    return str(payload["order_id"])


def _cancel(exchange: PaperExchange, payload: Row) -> object:
    exchange.cancel(_order_id(payload))
    return _status(exchange, {"order_id": payload["order_id"]})


def _cancel_all(exchange: PaperExchange, payload: Row) -> object:
    cancelled = [int(exchange.cancel(order.order_id).order_id) for order in exchange.open_orders()]
    return {"result": "ok", "details": {"cancelledOrders": cancelled, "cancelRejects": []}}


def _status(exchange: PaperExchange, payload: Row) -> object:
    with_trades = payload.get("include_trades") is True
    if "client_order_id" not in payload:
        if report := exchange.order_status(_order_id(payload)):
            return _order(exchange, report, with_trades=with_trades)
    elif "order_id" in payload:
        raise Refused("InvalidParameterValue", "Give order_id or client_order_id, not both")
    elif reports := exchange.find_orders(_client_id(payload) or ""):
        return [_order(exchange, each, with_trades=with_trades) for each in reports]
    raise Refused("OrderNotFound", "Order not found")


def _open_orders(exchange: PaperExchange, payload: Row) -> object:
    return [_order(exchange, report) for report in exchange.open_orders()]


def _page_terms(
    exchange: PaperExchange, payload: Row, limit_key: str
) -> tuple[str | None, float | None, int]:
    symbol = exchange.market(str(payload["symbol"]).lower()).symbol if "symbol" in payload else None
    if (limit := finite_number(payload.get(limit_key, _DEFAULT_PAGE))) is None or limit < 1:
        raise Refused("InvalidParameterValue", f"`{limit_key}` must be a positive number")
    return symbol, page_start(payload), min(int(limit), PAGE_SIZE)


def page_start(payload: Row) -> float | None:
    if "timestamp" not in payload:
        return None
    if (timestamp := finite_number(payload["timestamp"])) is None or timestamp < 0:
        raise Refused("InvalidTimestampInPayload", "`timestamp` must be seconds or milliseconds")
    return float(timestamp) / (1000 if timestamp >= SMALLEST_MILLISECONDS else 1)


def _my_trades(exchange: PaperExchange, payload: Row) -> list[documents.Document]:
    """Newest first, but a `timestamp` picks the oldest from then on: pages run forward."""
    symbol, since, size = _page_terms(exchange, payload, "limit_trades")
    trades = reversed(exchange.all_trades()) if since is None else exchange.trades(since)
    page = [documents.trade(each) for each in islice((t for t in trades if symbol in (None, t.symbol)), size)]
    return page if since is None else page[::-1]


def _order_history(exchange: PaperExchange, payload: Row) -> object:
    symbol, since, size = _page_terms(exchange, payload, "limit_orders")
    closed = [each for each in exchange.all_orders() if not each.is_live and symbol in (None, each.symbol)]
    page = closed[-size:] if since is None else [each for each in closed if each.created_at >= since][:size]
    return [_order(exchange, report, with_trades=True) for report in reversed(page)]


def _balances(exchange: PaperExchange, payload: Row) -> object:
    totals, available, now = exchange.totals, exchange.balances(), exchange.clock.now()
    if totals is None:
        currencies = {each for market in exchange.markets.values() for each in (market.base, market.quote)}
        totals = available = dict.fromkeys(sorted(currencies), _PLENTY)
    return [
        documents.balance(currency, total, available[currency], now) for currency, total in totals.items()
    ]


def _fee_tier(exchange: PaperExchange, payload: Row) -> object:
    return documents.fee_tier(exchange.fees, exchange.clock.now())


def _heartbeat(exchange: PaperExchange, payload: Row) -> object:
    return {"result": "ok"}


_TRADER = ("Trader",)
_READERS = ("Trader", "Auditor")
# Each path's handler, and the roles that may call it.
PRIVATE: dict[str, tuple[Callable[[PaperExchange, Row], Any], tuple[str, ...]]] = {
    "/v1/order/new": (_new_order, _TRADER),
    "/v1/order/cancel": (_cancel, _TRADER),
    "/v1/order/cancel/all": (_cancel_all, _TRADER),
    "/v1/order/status": (_status, _TRADER),
    "/v1/orders": (_open_orders, _READERS),
    "/v1/orders/history": (_order_history, _READERS),
    "/v1/mytrades": (_my_trades, _READERS),
    "/v1/balances": (_balances, (*_READERS, "FundManager")),
    "/v1/notionalvolume": (_fee_tier, _READERS),
    "/v1/heartbeat": (_heartbeat, _TRADER),
}
