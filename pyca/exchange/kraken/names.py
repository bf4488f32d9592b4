"""Kraken's names for markets and currencies, and pyca's. Neither can be worked out from the other."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

from pyca.clock import Clock
from pyca.currencies import Pair, pair_of
from pyca.exchange import Refused
from pyca.exchange.http.documents import Row, Unreadable, any_word_in, as_row
from pyca.exchange.kraken.wire import RENAMED
from pyca.model import MINUTE

_REREAD_AFTER = 10 * MINUTE  # for a symbol that was not listed


class Listing(NamedTuple):
    """For bitcoin in euros: XXBTZEUR, XBTEUR, BTC, EUR, XXBT and ZEUR."""

    id: str
    altname: str
    base: str
    quote: str
    base_id: str
    quote_id: str

    @property
    def symbol(self) -> str:
        return f"{self.base}{self.quote}".lower()


def shrink(row: Row) -> object:
    """AssetPairs has well over a thousand rows, and all that is wanted of each is its names."""
    names = [any_word_in(row, key) for key in ("altname", "wsname", "base", "quote")]
    return tuple(names) if "altname" in row else row


def listings(result: object) -> list[Listing]:
    found = []
    for pair_id, names in as_row(result).items():
        # An id with a colon is the same pair on another venue of Kraken's.
        if isinstance(names, tuple) and all(names) and names[1].count("/") == 1 and ":" not in pair_id:
            altname, wsname, *asset_ids = names
            currencies = map(currency_of, wsname.split("/"))
            found.append(Listing(pair_id, altname, *map(sys.intern, (*currencies, *asset_ids))))
    if not found:
        raise Unreadable("it lists no market")
    return found


def currency_of(short_name: str) -> str:
    return RENAMED.get(short_name, short_name).upper()


class Names:
    """Read once. A market that leaves the list is remembered, since its orders and trades outlive it."""

    def __init__(self, read: Callable[[], list[Listing]], clock: Clock) -> None:
        self._read = read
        self._clock = clock
        self._read_at = -math.inf
        self._markets: dict[str, Listing] = {}  # by symbol, in lower case, and by each of Kraken's names
        self._currencies: dict[str, str] = {}

    def of_symbol(self, symbol: str) -> Listing:
        if symbol not in self._markets and self._clock.monotonic() >= self._read_at + _REREAD_AFTER:
            self._reread()
        if (listing := self._markets.get(symbol)) is None or listing.symbol != symbol:
            meant = self._markets.get(symbol.upper())
            hint = f"; pyca calls it {meant.symbol}" if meant else ""
            raise Refused("Unknown asset pair", f"Kraken lists no market {symbol}{hint}")
        return listing

    def of_pair(self, name: str) -> Listing | None:
        self._need_them()
        return self._markets.get(name.replace("/", ""))

    def currency(self, asset: str) -> str:
        """From its id or its short name."""
        self._need_them()
        return self._currencies.get(asset) or currency_of(asset)

    def asset_id(self, currency: str) -> str:
        self._need_them()
        return next((asset for asset, named in self._currencies.items() if named == currency), currency)

    def _need_them(self) -> None:
        if not self._markets:
            self._reread()

    def _reread(self) -> None:
        for listing in self._read():
            self._markets |= dict.fromkeys((listing.symbol, listing.altname, listing.id), listing)
            self._currencies |= {listing.base_id: listing.base, listing.quote_id: listing.quote}
        self._read_at = self._clock.monotonic()


def guessed_pair(name: str) -> Pair:
    """For a market that is not listed. From an id, as against an altname, only the quote comes out right."""
    return Pair(*map(currency_of, pair_of(name.replace("/", ""), ("XBT", "ETH"))))
