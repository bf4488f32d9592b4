"""Matching sales to the lots that they use up."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import count
from operator import attrgetter, itemgetter
from typing import NamedTuple

from pyca.config.settings import Config
from pyca.currencies import Pair
from pyca.ledger.tallies import Swap
from pyca.model import Side
from pyca.reports.method import Method
from pyca.rules.orders import STAND_IN

_FINEST = Decimal("1e-24")


class Lot(NamedTuple):
    """Coins that were got at one time and price: a fill, or a [[holding]]."""

    acquired: float
    pair: Pair
    amount: Decimal
    basis: Decimal
    is_estimated: bool = False


class Sale(NamedTuple):
    """The part of a sale that one lot covers, or that none does."""

    time: float
    pair: Pair
    amount: Decimal
    proceeds: Decimal
    lot: Lot | None  # the part of it that was used
    trade_id: str

    @property
    def is_unlisted(self) -> bool:
        return self.trade_id.startswith(STAND_IN)

    @property
    def is_estimated(self) -> bool:
        return self.is_unlisted or (self.lot is not None and self.lot.is_estimated)

    @property
    def basis(self) -> Decimal | None:
        """Unknown without a lot, or with one that was paid for in another currency."""
        return self.lot.basis if self.lot and self.lot.pair == self.pair else None


def part_of(cash: Decimal, coins: Decimal, whole: Decimal) -> Decimal:
    """Rounded far below a cent, so that the parts of a sum add up to it exactly."""
    return cash if coins == whole else (cash * coins / whole).quantize(_FINEST)


def holding_lots(config: Config) -> list[Lot]:
    """Oldest first."""
    lots = (Lot(config.moment(each.acquired), each.pair, each.amount, each.cost) for each in config.holding)
    return sorted(lots, key=attrgetter("acquired"))


# A lot in a heap: its rank, its number, when it was got, the coins left, its coins and its basis at first,
# and whether it is estimated. Sums are kept as text, which for a million lots takes half the memory.
_Entry = tuple[float, int, float, str, str, str, bool]

_RANKS: dict[Method, Callable[[Lot, int], float]] = {
    Method.FIFO: lambda lot, number: number,
    Method.LIFO: lambda lot, number: -number,
    Method.HIFO: lambda lot, number: -float(lot.basis / lot.amount),
}


class Pool:
    """Every lot of every coin. Use it under `exact_arithmetic`."""

    def __init__(self, method: Method) -> None:
        self._rank = _RANKS[method]
        self._numbers = count()
        self._heaps: defaultdict[Pair, list[_Entry]] = defaultdict(list)

    def sales(self, holdings: Iterable[Lot], swaps: Iterable[Swap]) -> Iterator[Sale]:
        """Play both, which are oldest first. A sale can use only what was got before it."""
        coming = list(holdings)[::-1]
        for swap in swaps:
            while coming and coming[-1].acquired <= swap.time:
                self._add(coming.pop())
            if swap.book.side is Side.SELL:
                yield from self._sell(swap)
            elif swap.coins > 0:
                self._add(
                    Lot(swap.time, swap.book.pair, swap.coins, swap.cash, swap.trade_id.startswith(STAND_IN))
                )
        while coming:
            self._add(coming.pop())

    def lots(self) -> Iterator[Lot]:
        """What is left: for each coin and currency, oldest first."""
        for pair, heap in sorted(self._heaps.items()):
            for _, _, acquired, left, amount, basis, is_estimated in sorted(heap, key=itemgetter(1)):
                coins = Decimal(left)
                yield Lot(
                    acquired, pair, coins, part_of(Decimal(basis), coins, Decimal(amount)), is_estimated
                )

    def _add(self, lot: Lot) -> None:
        number, amount = next(self._numbers), str(lot.amount)
        entry = (
            self._rank(lot, number),
            number,
            lot.acquired,
            amount,
            amount,
            str(lot.basis),
            lot.is_estimated,
        )
        heapq.heappush(self._heaps[lot.pair], entry)

    def _sell(self, swap: Swap) -> Iterator[Sale]:
        pair, coins, cash = swap.book.pair, swap.coins, swap.cash
        while coins > 0:
            lot = self._take(pair, coins)
            amount = lot.amount if lot else coins
            proceeds = part_of(cash, amount, coins)
            yield Sale(swap.time, pair, amount, proceeds, lot, swap.trade_id)
            coins, cash = coins - amount, cash - proceeds

    def _take(self, pair: Pair, most: Decimal) -> Lot | None:
        """Lots in the sale's own currency go first, since only they have a basis that it can be set against."""
        if not self._heaps[pair]:
            others = (other for other, heap in self._heaps.items() if heap and other.base == pair.base)
            pair = min(others, default=pair)
        if not (heap := self._heaps[pair]):
            return None
        rank, number, acquired, left_text, amount_text, basis_text, is_estimated = heap[0]
        left, amount, basis = Decimal(left_text), Decimal(amount_text), Decimal(basis_text)
        used = part_of(basis, left, amount)
        if left <= most:
            heapq.heappop(heap)
            return Lot(acquired, pair, left, used, is_estimated)
        heap[0] = rank, number, acquired, str(left - most), amount_text, basis_text, is_estimated
        return Lot(acquired, pair, most, used - part_of(basis, left - most, amount), is_estimated)
