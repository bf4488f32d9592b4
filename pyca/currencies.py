"""Which currencies are cash, and which two a symbol names."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

DOLLARS = frozenset({"USD", "GUSD", "USDC", "USDT", "RLUSD", "DAI"})
CASH = DOLLARS | {"EUR", "GBP", "SGD", "AUD", "CAD", "CHF", "JPY"}
QUOTE_COINS = frozenset({"BTC", "ETH", "BCH", "LTC", "FIL", "SOL"})  # other coins are priced in these
COMMON_QUOTES = CASH | {"BTC", "ETH"}
_COINS_ENDING_IN_G = frozenset({"PAXG", "MOG", "MOODENG"})  # paxgusd is PAXG for USD, not PAX for GUSD


class Pair(NamedTuple):
    """What a market trades, and what it is priced in. Both are upper case."""

    base: str
    quote: str


def readings(symbol: str) -> Iterator[Pair]:
    """Every way to cut a symbol in two, longest quote first."""
    name = symbol.upper()
    return (Pair(name[:cut], name[cut:]) for cut in range(1, len(name)))


def pair_of(symbol: str, other_quotes: Collection[str] = ()) -> Pair:
    """The likeliest reading. Only the exchange knows for sure, so its listing replaces this once it is read."""
    known = [
        pair
        for pair in readings(symbol)
        if len(pair.base) > 1 and (pair.quote in CASH or pair.quote in other_quotes)
    ]
    for pair in known:
        if pair.base in _COINS_ENDING_IN_G:
            return pair
    return known[0] if known else Pair(symbol[:-3].upper(), symbol[-3:].upper())


def has_known_quote(symbol: str) -> bool:
    return any(pair.quote in CASH or pair.quote in QUOTE_COINS for pair in readings(symbol))
