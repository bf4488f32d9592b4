"""pyca's records as Gemini's JSON, with its mix of strings, numbers and letter cases."""

from collections.abc import Sequence
from decimal import Decimal

from pyca.clock import milliseconds
from pyca.model import Candle, FeeRates, Market, OrderReport, Trade, exact_arithmetic
from pyca.text import iso, plain

Document = dict[str, object]


def price(number: Decimal | None) -> str | None:
    return None if number is None else f"{number:f}"


def market(details: Market) -> Document:
    return {
        "symbol": details.symbol.upper(),
        "base_currency": details.base,
        "quote_currency": details.quote,
        "tick_size": float(details.quantity_step),
        "quote_increment": float(details.price_step),
        "min_order_size": plain(details.quantity_min),
        "status": details.status,
        "wrap_enabled": False,
        "product_type": "spot",
        "contract_type": "vanilla",
        "contract_price_currency": details.quote,
    }


def candles(series: Sequence[Candle]) -> list[list[float]]:
    return [[int(candle.time) * 1000, *map(float, candle[1:])] for candle in reversed(series)]


def order(report: OrderReport, option: str | None, *, with_trades: bool = False) -> Document:
    with exact_arithmetic():
        remaining = report.quantity - report.executed
    # All of a paper order's fills have one price.
    average = report.trades[0].price if report.trades else report.price if report.executed else None
    document: Document = {
        "order_id": report.order_id,
        "id": report.order_id,
        "symbol": report.symbol,
        "exchange": "gemini",
        "side": report.side.value,
        "type": "exchange limit",
        "options": [option] if option else [],
        "price": price(report.price),
        "avg_execution_price": price(average) or "0.00",
        "original_amount": plain(report.quantity),
        "executed_amount": plain(report.executed),
        "remaining_amount": plain(remaining),
        "is_live": report.is_live,
        "is_cancelled": report.is_cancelled,
        "is_hidden": False,
        "was_forced": False,
        "timestamp": str(int(report.created_at)),
        "timestampms": milliseconds(report.created_at),
    }
    if report.client_id is not None:
        document["client_order_id"] = report.client_id
    if report.reason is not None:
        document["reason"] = report.reason
    if with_trades:
        document["trades"] = [_fill(each) for each in reversed(report.trades)]
    return document


def trade(fill: Trade) -> Document:
    """Unlike the trades inside an order, these name their symbol and client id."""
    document = _fill(fill)
    document["symbol"] = (fill.symbol or "").upper()
    if fill.client_id is not None:
        document["client_order_id"] = fill.client_id
    return document


def _fill(fill: Trade) -> Document:
    document: Document = {
        "tid": int(fill.trade_id),
        "order_id": fill.order_id,
        "type": fill.side.value.title(),
        "price": price(fill.price),
        "amount": plain(fill.quantity),
        "fee_currency": fill.fee_currency,
        "fee_amount": plain(fill.fee),
        "aggressor": not fill.is_maker,
        "exchange": "gemini",
        "is_auction_fill": False,
        "timestamp": int(fill.time),
        "timestampms": milliseconds(fill.time),
    }
    if fill.is_reversed:
        document["break"] = "full"
    return document


def balance(currency: str, total: Decimal, available: Decimal, now: float) -> Document:
    return {
        "type": "exchange",
        "currency": currency,
        "amount": plain(total),
        "available": plain(available),
        "availableForWithdrawal": plain(available),
        "_timestamp": iso(now),
    }


def fee_tier(fees: FeeRates, now: float) -> Document:
    document: Document = {"date": iso(now)[:10], "last_updated_ms": milliseconds(now)}
    for kind, rate in (("maker", fees.maker), ("taker", fees.taker)):
        points = rate * 10_000
        for channel in ("api", "web", "fix"):
            document[f"{channel}_{kind}_fee_bps"] = float(points) if points % 1 else int(points)
    return document | {"notional_30d_volume": 0, "notional_1d_volume": []}
