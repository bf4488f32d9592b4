"""pyca's records as Kraken's JSON: money in strings, times and counts in numbers, and three names for a pair."""

import base64
from collections.abc import Sequence
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Decimal

from pyca.exchange.kraken.wire import RENAMED
from pyca.model import ONE, ZERO, Candle, FeeRates, Market, OrderReport, Quote, Trade
from pyca.text import plain

Document = dict[str, object]

_SHORT_NAMES = {currency: short for short, currency in RENAMED.items()}
_OLD_COINS = ("BTC", "ETH", "LTC", "XRP", "XLM", "XMR", "ZEC", "ETC", "DOGE")
_OLD_CASH = ("USD", "EUR", "GBP", "CAD", "JPY", "AUD")
_REASONS = {"Requested": "User requested", "MakerOrCancelWouldTake": "Post only order"}
_SCRAMBLE = 0x9E3779B97F4A7C15F39D  # odd, so no two numbers meet; ids say nothing of their order
_FINEST = Decimal("1e-10")


def txid(letter: str, number: int) -> str:
    text = letter + base64.b32encode((number * _SCRAMBLE % 2**80).to_bytes(10)).decode()
    return f"{text[:6]}-{text[6:11]}-{text[11:]}"


def short_name(currency: str) -> str:
    return _SHORT_NAMES.get(currency, currency)


def asset_id(currency: str) -> str:
    return ("X" if currency in _OLD_COINS else "Z" if currency in _OLD_CASH else "") + short_name(currency)


def altname(market: Market) -> str:
    return short_name(market.base) + short_name(market.quote)


def pair_id(market: Market) -> str:
    is_old = market.base in _OLD_COINS and market.quote in (*_OLD_CASH, "BTC") and market.base != "DOGE"
    return asset_id(market.base) + asset_id(market.quote) if is_old else altname(market)


def pair_names(market: Market) -> tuple[str, ...]:
    """All that a request may call it."""
    return pair_id(market), altname(market), f"{market.base}/{market.quote}", market.base + market.quote


def places_of(currency: str) -> int:
    """In a balance."""
    return 4 if currency in _OLD_CASH else 10


def _places(step: Decimal) -> int:
    return max(-int(step.normalize().as_tuple().exponent), 0)


def _cost(market: Market, amount: Decimal) -> str:
    return f"{amount.quantize(market.fee_step or _FINEST, ROUND_HALF_UP):f}"


def asset(currency: str) -> Document:
    places = places_of(currency)
    names = {"aclass": "currency", "altname": short_name(currency)}
    return names | {"decimals": places, "display_decimals": places // 2, "status": "enabled"}


def pair(market: Market) -> Document:
    return {
        "altname": altname(market),
        "wsname": f"{short_name(market.base)}/{short_name(market.quote)}",
        "aclass_base": "currency",
        "base": asset_id(market.base),
        "aclass_quote": "currency",
        "quote": asset_id(market.quote),
        "lot": "unit",
        "cost_decimals": _places(market.fee_step or _FINEST),
        "pair_decimals": _places(market.price_step),
        "lot_decimals": _places(market.quantity_step),
        "lot_multiplier": 1,
        "leverage_buy": [],
        "leverage_sell": [],
        "fees": [],
        "fees_maker": [],
        "fee_volume_currency": "ZUSD",
        "ordermin": plain(market.quantity_min),
        "costmin": plain(market.cost_min),
        "tick_size": plain(market.price_step),
        "status": "online" if market.status == "open" else market.status,
    }


def ticker(quote: Quote) -> Document:
    bid, ask, last = (f"{price or ZERO:f}" for price in (quote.bid, quote.ask, quote.last))
    book = {"a": [ask, "1", "1.000"], "b": [bid, "1", "1.000"], "c": [last, "0.00100000"]}
    return book | {"v": ["0", "0"], "t": [0, 0], "o": last} | {key: [last, last] for key in "plh"}


def candle_rows(candles: Sequence[Candle]) -> list[list[object]]:
    def text(number: float) -> str:
        return plain(Decimal(str(number)))

    return [[int(each.time), *map(text, (*each[1:5], each.close, each.volume)), 1] for each in candles]


def sentence(market: Market, report: OrderReport) -> str:
    return f"{report.side} {report.quantity:.8f} {altname(market)} @ limit {report.price:f}"


def order(market: Market, report: OrderReport, closed_at: float | None, *, is_post_only: bool) -> Document:
    average = report.trades[0].price if report.trades else report.price if report.executed else ZERO
    document: Document = {
        "refid": None,
        "userref": None if report.client_id else 0,
        "status": "open" if report.is_live else "canceled" if report.is_cancelled else "closed",
        "opentm": round(report.created_at, 6),
        "starttm": 0,
        "expiretm": 0,
        "descr": {
            "pair": altname(market),
            "aclass": "forex",
            "type": report.side.value,
            "ordertype": "limit",
            "price": f"{report.price:f}",
            "price2": "0",
            "leverage": "none",
            "order": sentence(market, report),
            "close": "",
        },
        "vol": f"{report.quantity:.8f}",
        "vol_exec": f"{report.executed:.8f}",
        "cost": _cost(market, average * report.executed),
        "fee": _cost(market, sum((each.fee for each in report.trades), ZERO)),
        "price": f"{average:f}",
        "stopprice": "0.00000",
        "limitprice": "0.00000",
        "misc": "",
        "oflags": "post,fciq" if is_post_only else "fciq",
        "time_in_force": "gtc",
    }
    if report.client_id is not None:
        document["cl_ord_id"] = report.client_id
    if not report.is_live:
        document["reason"] = _REASONS.get(report.reason or "", report.reason)
        document["closetm"] = round(closed_at or report.created_at, 6)
    return document


def trade(market: Market, fill: Trade) -> Document:
    return {
        "ordertxid": fill.order_id,
        "postxid": "TKH2SE-M7IF5-CFI7LT",
        "pair": pair_id(market),
        "aclass": "forex",
        "time": round(fill.time, 6),
        "type": fill.side.value,
        "ordertype": "limit",
        "tradeordertype": "limit",
        "price": f"{fill.price:f}",
        "cost": _cost(market, fill.price * fill.quantity),
        "fee": f"{fill.fee if fill.fee_currency == market.quote else fill.fee * fill.price:f}",
        "vol": f"{fill.quantity:.8f}",
        "margin": "0.00000",
        "leverage": "0",
        "misc": "",
        "trade_id": int(fill.time),
        "maker": fill.is_maker,
    }


def balances(currency: str, total: Decimal, available: Decimal) -> dict[str, Document]:
    """Coarser than trades. Half of what is free earns rewards, under another name, and can still be spent."""
    step = ONE.scaleb(-places_of(currency))
    earning = (max(available, ZERO) / 2).quantize(step, ROUND_DOWN)
    rest, held = (total - earning).quantize(step, ROUND_DOWN), (total - available).quantize(step, ROUND_UP)
    rows: dict[str, Document] = {asset_id(currency): {"balance": f"{rest:f}", "hold_trade": f"{held:f}"}}
    if earning:
        rows[f"{short_name(currency)}.F"] = {"balance": f"{earning:f}", "hold_trade": f"{0 * step:f}"}
    return rows


def fee_tier(markets: Sequence[Market], fees: FeeRates) -> Document:
    def rates(rate: Decimal) -> Document:
        percent = f"{rate * 100:.4f}"
        entry = dict.fromkeys(("fee", "minfee", "maxfee"), percent) | {"tiervolume": "0.0000"}
        return {pair_id(market): entry | {"nextfee": None, "nextvolume": None} for market in markets}

    listed = {"fees": rates(fees.taker), "fees_maker": rates(fees.maker)} if markets else {}
    return {"currency": "ZUSD", "volume": "0.0000", **listed}
