"""What each sale gained, by year and term, and whatever makes that uncertain."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from pyca import text
from pyca.config.settings import Config
from pyca.currencies import CASH, Pair
from pyca.ledger.reader import LedgerReader
from pyca.model import ZERO
from pyca.reports.exports import year_span
from pyca.reports.lots import Lot, Pool, Sale, TransferFee, holding_lots
from pyca.reports.method import Method
from pyca.reports.rule_status import short_time
from pyca.rules.book import Book
from pyca.rules.orders import Order

CAVEAT = (
    "This is a record, not tax advice. It knows only pyca's trades and your [[holding]]s, and takes all of a "
    "coin as one pool, wherever it is kept; your tax rules may ask for a pool for each account."
)


class Term(StrEnum):
    SHORT = "short"
    LONG = "long"
    UNKNOWN = "unknown"


class DatedSale(NamedTuple):
    """Its days are those of the config's zone."""

    sale: Sale
    sold_on: date
    acquired_on: date | None
    term: Term


# What sales are added up under: a year, a currency and a term. Those of unknown basis are all of unknown term.
Heading = tuple[int, str, Term]


@dataclass(slots=True)
class Total:
    coins: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    proceeds: Decimal = ZERO
    basis: Decimal = ZERO


def term_of(acquired: date, sold: date) -> Term:
    """Long from the day after the anniversary."""
    is_long = (sold.year - 1, sold.month, sold.day) > (acquired.year, acquired.month, acquired.day)
    return Term.LONG if is_long else Term.SHORT


class Gains:
    """One pass over the fills, which keeps no sale. Use it under `exact_arithmetic`.

    `totals`, `lots` and `warnings` are whole once `sales` has been read to its end.
    """

    def __init__(
        self,
        ledger: LedgerReader,
        config: Config,
        method: Method,
        year: int | None = None,
        fees: Iterable[TransferFee] = (),
    ) -> None:
        self.method, self.year, self.zone = method, year, config.zone
        self.totals: defaultdict[Heading, Total] = defaultdict(Total)
        self._ledger = ledger
        self._since, self._until = year_span(year, self.zone) if year else (-math.inf, math.inf)
        self._holdings = [lot for lot in holding_lots(config) if lot.acquired < self._until]
        self.fees = [fee for fee in fees if fee.time < self._until]
        self._pool = Pool(method)
        self._without_lot: defaultdict[Pair, Decimal] = defaultdict(Decimal)
        self._across: defaultdict[tuple[Pair, str], Decimal] = defaultdict(Decimal)
        self._estimated: Counter[str] = Counter()

    def sales(self) -> Iterator[DatedSale]:
        """Oldest first, one for each lot used."""
        zone, sold_at = self.zone, None
        for sale in self._pool.sales(self._holdings, self._ledger.swaps(until=self._until), self.fees):
            time, pair, amount, proceeds, basis, lot, _, is_estimated = sale
            if time < self._since:
                continue
            if time != sold_at:
                sold_at, sold = time, datetime.fromtimestamp(time, zone).date()
            acquired = datetime.fromtimestamp(lot.acquired, zone).date() if lot else None
            term = term_of(acquired, sold) if acquired else Term.UNKNOWN
            total = self.totals[sold.year, pair.quote, Term.UNKNOWN if basis is None else term]
            total.coins[pair.base] += amount
            total.proceeds += proceeds
            if basis is not None:
                total.basis += basis
            if basis is None or is_estimated:
                self._note_doubt(sale)
            yield DatedSale(sale, sold, acquired, term)

    def lots(self) -> Iterator[Lot]:
        """What is left: now, or at the end of the year."""
        return self._pool.lots()

    def _note_doubt(self, sale: Sale) -> None:
        if sale.lot is None:
            self._without_lot[sale.pair] += sale.amount
        elif sale.basis is None:
            self._across[sale.pair, sale.lot.pair.quote] += sale.amount
        if sale.is_estimated:
            self._estimated[sale.pair.base] += 1

    def warnings(self) -> Iterator[str]:
        for pair, coins in self._without_lot.items():
            yield (
                f"{text.money(coins, pair.base)} was sold when pyca knew of none to sell, so its basis and gain "
                "are unknown. Add a [[holding]] for the coins that you got elsewhere"
            )
        for (pair, paid_in), coins in self._across.items():
            yield (
                f"{text.money(coins, pair.base)} was bought for {paid_in} and sold for {pair.quote}. pyca converts "
                "no currency, so its basis and gain are unknown"
            )
        for coin, count in self._estimated.items():
            yield (
                f"the exchange reported some {coin} as traded and never listed the trades, so their price and "
                f"fee are the order's own. That bears on {text.counted(count, 'row')}; compare with its history"
            )
        books = self._ledger.read_books()
        for order in self._ledger.written_off():
            if order.written_off and order.placed_at < self._until:
                yield _doubt_words(order, books[order.rule_id], self.zone)
        traded = (book.pair for book in books.values() if book.traded.filled)
        for coin, currency in sorted({pair for pair in traded if pair.quote not in CASH}):
            yield f"{coin} was traded for {currency}; the {currency} that was paid or received is in no sale or lot"


def _doubt_words(order: Order, book: Book, zone: tzinfo) -> str:
    return (
        f"an order of {short_time(order.placed_at, zone)} to {book.side} {book.pair.base} was written off, as the "
        f"exchange never said whether it traded. Up to {book.money(order.written_off)} of it is in no sale or "
        f"lot; look for {order.client_id} in the exchange's history"
    )
