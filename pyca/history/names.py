"""What a column's name says: its meaning, and whose prices it holds."""

import re
import unicodedata
from typing import NamedTuple

from pyca.currencies import CASH, DOLLARS, QUOTE_COINS, pair_of
from pyca.history.problems import BadPriceFile, quoted

# Names as `key_of` spells them, best first.
STATED_OPEN_TIMES = ("opentime", "timeopen", "opentimestamp", "starttime", "timeperiodstart", "start")
PLAIN_TIMES = ("unix", "unixtimestamp", "unixtime", "epoch", "timestamp", "timestampms", "datetime", "date")
OPEN_TIMES = (
    *(*STATED_OPEN_TIMES, *PLAIN_TIMES),
    *("time", "observationdate", "eventdate", "localtime", "day", "mts", "ts", "t"),
)
# A snapshot is the price at an instant, so it ends the candle before.
CLOSE_TIMES = ("snappedat", "closetime", "timeclose", "endtime", "timeperiodend")
TIMES = OPEN_TIMES + CLOSE_TIMES
LIKE_A_TIME = re.compile(r".*(date|time|timestamp)")
MARKET_ALONE = "*"  # the key of a column named only for the market or its currency, such as ETH-USD
MEANINGS = {
    "open": ("open", "openprice", "priceopen", "openingprice", "24hopen", "o"),
    "high": ("high", "highprice", "pricehigh", "24hhigh", "max", "h"),
    "low": ("low", "lowprice", "pricelow", "24hlow", "min", "l"),
    "close": (
        *("close", "closeprice", "priceclose", "closingprice", "closelast", "last", "lastprice", "c"),
        *("adjclose", "price", "marketprice", "value", "rate"),
    ),
    "symbol": ("symbol", "ticker", "pair", "market", "instrument", "productid"),
}
TRADE_SIZES = ("amount", "size", "qty", "quantity")

_DECORATION = re.compile(
    r"\(.*?\)|\[.*?\]|^\d+[a-z]?\. |\b(utc|gmt)(\s?[-+][\d:]+)?(?!\w)|\b(usd[tc]?|eur|gbp)\b"
)
_OTHER_MONEY = "jpy cny cad aud chf krw inr brl rub try mxn hkd nzd zar pln sek nok btc eth"
_CURRENCIES = frozenset({*map(str.lower, CASH), *_OTHER_MONEY.split()})
_DOLLARS = frozenset(map(str.lower, DOLLARS))
_SIGNS = {"€": " eur ", "£": " gbp ", "₹": " inr "}  # $ and ¥ each stand for several


def plain_symbol(name: str) -> str:
    """BTC/USD, BINANCE:BTC-USD and XBTUSD are all btcusd."""
    bare = unicodedata.normalize("NFKC", name).rpartition(":")[2].lower()
    return re.sub(r"[\W_]", "", bare).replace("xbt", "btc").replace("xdg", "doge")


def key_of(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _DECORATION.sub("", name.lower().replace("_", " ")))


def columns_of(keys: list[str], names: tuple[str, ...]) -> list[int]:
    return [column for name in names for column, key in enumerate(keys) if key == name]


def listed(names: list[str]) -> str:
    return ", ".join(quoted(name) for name in names[:12] if name)


def is_named(name: str, typed: str | None) -> bool:
    return typed is not None and name.casefold() == unicodedata.normalize("NFKC", typed).strip().casefold()


def typed_column(names: list[str], typed: str, flag: str) -> int:
    matching = [column for column, name in enumerate(names) if is_named(name, typed)]
    if len(matching) > 1:
        places = " or ".join(f"{flag} {column + 1}" for column in matching)
        raise BadPriceFile(f"has {len(matching)} columns named {quoted(typed)}; give the place, as {places}")
    if matching:
        return matching[0]
    if re.fullmatch(r"[0-9]{1,5}", typed.strip()) and 1 <= int(typed) <= len(names):
        return int(typed) - 1
    choices = f"one of {listed(names)}, or " if any(names) else ""
    raise BadPriceFile(f"has no column {quoted(typed)}; {flag} takes {choices}a place from 1 to {len(names)}")


class PriceName(NamedTuple):
    key: str
    tags: frozenset[str]  # what sets it apart from a column of the same meaning: a coin, a currency, "bid"
    fit: int  # how much of the symbol it names
    other_currency: str | None  # one that is not the symbol's


def price_name(name: str, symbol: str | None, first_cell: str = "") -> PriceName:
    base, quote = map(str.lower, pair_of(symbol, QUOTE_COINS)) if symbol else ("", "")
    spelled = name.lower().replace("xbt", "btc").replace("xdg", "doge").translate(str.maketrans(_SIGNS))
    if symbol:
        spelled = spelled.replace(symbol, f" {base} {quote} ") if symbol in _words(spelled) else spelled
    signs = {word.strip() for sign, word in _SIGNS.items() if sign in first_cell}
    markets = {word for word in _words(spelled) if word in _CURRENCIES or word in (base, quote)} | signs
    key = key_of(re.sub(r"[a-z0-9]+", lambda word: "" if word[0] in markets else word[0], spelled))
    in_brackets = {word for part in re.findall(r"[(\[].*?[)\]]", spelled) for word in _words(part)}
    own = {base, quote, *(_DOLLARS if quote in _DOLLARS else ())}
    return PriceName(
        key or (MARKET_ALONE if markets - signs and markets - signs <= own else ""),
        frozenset(markets | in_brackets),
        fit=2 * (quote in markets) + (base in markets),
        other_currency=min(markets - own, default=None) if symbol else None,
    )


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name)
