"""Kraken's JSON as pyca's records. Whatever does not have the expected shape raises Unreadable."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from pyca.exchange.http.documents import (
    Balances,
    Row,
    Unreadable,
    any_word_in,
    as_list,
    as_row,
    finite_number,
    number_in,
    positive_in,
    side_in,
    word_in,
)
from pyca.exchange.kraken.names import Listing, Names, guessed_pair
from pyca.exchange.kraken.wire import with_dashes
from pyca.model import ONE, ZERO, Candle, FeeRates, Market, OrderReport, Quote, Trade, exact_arithmetic

_TXID = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,63}")  # never a number, which Kraken would read as a userref
_MAX_SECONDS = 10**11
_LIVE, _OVER = ("pending", "open"), ("closed", "canceled", "expired")
_USUAL_COST_PLACES = 5


class Page(NamedTuple):
    rows: Row  # by id
    total: int  # over all pages; 0 when they go by cursor
    cursor: str | None


class KeyInfo(NamedTuple):
    permissions: frozenset[str]
    nonce_window: Decimal
    expires_at: Decimal  # 0 for never
    has_query_range: bool


def envelope(document: object) -> tuple[list[str], object]:
    """The errors, without mere warnings, and the result."""
    row = as_row(document)
    errors = [str(each) for each in as_list(row.get("error"))]
    return [each for each in errors if not each.startswith("W")], row.get("result")


def unix_time(result: object) -> float:
    return time_in(as_row(result), "unixtime")


def market(listing: Listing, result: object) -> Market:
    row = as_row(_about(listing, result))
    status = word_in(row, "status") if "status" in row else "online"
    return Market(
        symbol=listing.symbol,
        base=listing.base,
        quote=listing.quote,
        quantity_step=_step(row, "lot_decimals"),
        price_step=positive_in(row, "tick_size") if "tick_size" in row else _step(row, "pair_decimals"),
        quantity_min=positive_in(row, "ordermin"),
        status="open" if status == "online" else status,
        cost_min=number_in(row, "costmin") if "costmin" in row else ZERO,
        fee_step=_step({"cost_decimals": _USUAL_COST_PLACES} | row, "cost_decimals"),
    )


def quote(listing: Listing, result: object) -> Quote:
    row = as_row(_about(listing, result))
    firsts = {key: as_list(row[key])[0] for key in "bac" if row.get(key)}
    return Quote(*(number_in(firsts, key) if key in firsts else None for key in "bac"))


def candles(listing: Listing, result: object) -> list[Candle]:
    """The finished ones, oldest first. A candle can change for a moment after its end, so Kraken says which."""
    by_time, last = {}, time_in(as_row(result), "last")
    for values in as_list(_about(listing, result)):
        if not isinstance(values, list) or len(values) < len(Candle._fields) + 1:
            raise Unreadable("a candle is not a list of eight numbers")
        row = dict(zip(Candle._fields, [*values[:5], values[6]], strict=True))
        if (start := int(time_in(row, "time"))) <= last:
            by_time[start] = Candle(start, *(float(number_in(row, key)) for key in Candle._fields[1:]))
    return sorted(by_time.values())


def fee_rates(listing: Listing, result: object) -> FeeRates:
    row = as_row(result)
    taker = _about(listing, row.get("fees"))
    # A market with one flat rate has no maker's.
    maker = _about(listing, row["fees_maker"]) if row.get("fees_maker") else taker
    # A rebate counts as no fee, so that sizing never relies on one.
    rates = [max(number_in(as_row(each), "fee"), ZERO) / 100 for each in (maker, taker)]
    if max(rates) >= 1:
        raise Unreadable("a fee is 100% or more")
    return FeeRates(*rates)


def balances(names: Names, result: object, *, with_held: bool = False) -> Mapping[str, Decimal]:
    """Credit is left out, and so is what is staked or locked. An order can spend what earns rewards (.F)."""
    found = Balances("Kraken")
    for name, row in _mapping(result).items():
        asset, _, suffix = name.partition(".")
        if suffix in ("", "F"):
            currency = names.currency(asset)
            try:
                row = {"hold_trade": 0} | as_row(row)
                with exact_arithmetic():
                    available = number_in(row, "balance") - (0 if with_held else number_in(row, "hold_trade"))
                    found[currency] = found.get(currency, ZERO) + available
            except Unreadable as problem:
                found.problems[currency] = str(problem)
    for unreadable in found.problems:
        found.pop(str(unreadable), None)
    return found


def key_info(result: object) -> KeyInfo:
    # Its schema is in snake_case, and its sample in camelCase.
    row = {key.replace("_", "").lower(): value for key, value in as_row(result).items()}
    window, expiry, *dates = (
        finite_number(row.get(key)) or ZERO for key in ("noncewindow", "validuntil", "queryfrom", "queryto")
    )
    if not 0 <= expiry < _MAX_SECONDS:
        raise Unreadable("`valid_until` is not a time")
    return KeyInfo(frozenset(map(str, as_list(row.get("permissions")))), window, expiry, any(dates))


def placed(result: object) -> str:
    txids = as_row(result).get("txid")
    if not isinstance(txids, list) or len(txids) != 1:
        raise Unreadable("it has no order id")
    return _txid(txids[0], "txid")


def page(key: str, result: object) -> Page:
    row = as_row(result)
    cursor = as_row(row.get("cursor") or {}).get("next")
    return Page(_mapping(row.get(key)), int(finite_number(row.get("count")) or 0), cursor and str(cursor))


def by_id(result: object) -> Row:
    return _mapping(result)


def order(names: Names, txid: str, document: object) -> OrderReport:
    row = as_row(document)
    terms = as_row(row.get("descr"))
    if (status := row.get("status")) not in (*_LIVE, *_OVER):
        raise Unreadable("`status` is not one that pyca knows")
    quantity, executed = positive_in(row, "vol"), number_in(row, "vol_exec")
    if not 0 <= executed <= quantity:
        raise Unreadable("the order contradicts itself")
    listing = names.of_pair(pair := word_in(terms, "pair"))
    return OrderReport(
        order_id=_txid(txid, "txid"),
        client_id=client_id(row),
        symbol=listing.symbol if listing else "".join(guessed_pair(pair)).lower(),
        side=side_in(terms, "type"),
        # The row's own `price` is the average of its fills, which is all that a market order has.
        price=positive_in(row if terms.get("ordertype") == "market" else terms, "price"),
        quantity=quantity,
        executed=executed,
        is_live=status in _LIVE,
        is_cancelled=status in _OVER and executed < quantity,
        created_at=time_in(row, "opentm"),
        reason=any_word_in(row, "reason"),
    )


def trade(names: Names, txid: str, document: object) -> Trade:
    """With no client id, which only its order has."""
    row = as_row(document)
    listing = names.of_pair(pair := word_in(row, "pair"))
    return Trade(
        trade_id=_txid(txid, "txid"),
        order_id=order_id(row),
        client_id=None,
        symbol=listing.symbol if listing else None,
        side=side_in(row, "type"),
        price=positive_in(row, "price"),
        quantity=positive_in(row, "vol"),
        fee=number_in(row, "fee"),
        fee_currency=listing.quote if listing else guessed_pair(pair).quote,  # as Kraken always states it
        time=time_in(row, "time"),
        is_maker=row.get("maker") is not False,
    )


def client_id(row: object) -> str | None:
    value = row.get("cl_ord_id") if isinstance(row, dict) else None
    return with_dashes(value) if isinstance(value, str) and value else None


def order_id(row: Row) -> str:
    return _txid(row.get("ordertxid"), "ordertxid")


def trade_ids(row: Row) -> list[str]:
    listed = row.get("trades")
    return list(dict.fromkeys(filter(is_txid, listed))) if isinstance(listed, list) else []


def is_txid(value: object) -> bool:
    return isinstance(value, str) and bool(_TXID.fullmatch(value))


def _txid(value: object, key: str) -> str:
    if not is_txid(value):
        raise Unreadable(f"`{key}` is not an id")
    return str(value)


def _mapping(document: object) -> Row:
    return {} if document == [] else as_row(document)


def _about(listing: Listing, result: object) -> object:
    rows = as_row(result)
    for name in (listing.id, listing.altname):
        if name in rows:
            return rows[name]
    raise Unreadable("it is about another market")


def _step(row: Row, key: str) -> Decimal:
    if (places := number_in(row, key)) not in range(20):
        raise Unreadable(f"`{key}` is not a count of places")
    return ONE.scaleb(-int(places))


def time_in(row: Row, key: str) -> float:
    if not 0 <= (seconds := number_in(row, key)) < _MAX_SECONDS:
        raise Unreadable(f"`{key}` is not a time")
    return float(seconds)
