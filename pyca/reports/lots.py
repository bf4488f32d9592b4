"""Matching sales to the lots that they use up."""

import gc
import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple

from pyca.config.settings import Config
from pyca.currencies import Pair
from pyca.ledger.tallies import Swap
from pyca.model import ZERO, Side
from pyca.reports.method import Method
from pyca.rules.orders import STAND_IN

_FINEST = Decimal("1e-24")
_MOST_LOTS = 2**40


class Lot(NamedTuple):
    """Coins that were got at one time and price: a fill, or a [[holding]]."""

    acquired: float
    pair: Pair
    amount: Decimal
    basis: Decimal
    is_estimated: bool = False  # the exchange never listed the trade, so its price and fee are the order's


class TransferFee(NamedTuple):
    """Coins that a withdrawal cost. The rest of it changes no lot, since it is still the owner's."""

    time: float
    coin: str
    amount: Decimal


class Sale(NamedTuple):
    """The part of a sale that one lot covers, or that none does."""

    time: float
    pair: Pair
    amount: Decimal
    proceeds: Decimal
    basis: Decimal | None  # unknown without a lot, or with one that was paid for in another currency
    lot: Lot | None  # the part of it that was used
    trade_id: str | None  # None if the exchange never listed the trade
    is_estimated: bool


def part_of(cash: Decimal, coins: Decimal, whole: Decimal) -> Decimal:
    """Rounded far below a cent, so that the parts of a sum add up to it exactly."""
    return cash if coins == whole else (cash * coins / whole).quantize(_FINEST)


def holding_lots(config: Config) -> list[Lot]:
    """Oldest first."""
    lots = (Lot(config.moment(each.acquired), each.pair, each.amount, each.cost) for each in config.holding)
    return sorted(lots, key=attrgetter("acquired"))


class _Oldest:
    """The lots of one coin and currency. `take` gives the next to be sold, and iteration is oldest first."""

    def __init__(self) -> None:
        self._lots: deque[Lot] = deque()

    def __bool__(self) -> bool:
        return bool(self._lots)

    def __iter__(self) -> Iterator[Lot]:
        return iter(self._lots)

    def add(self, lot: Lot) -> None:
        self._lots.append(lot)

    def take(self) -> Lot:
        return self._lots.popleft()

    def put_back(self, rest: Lot) -> None:
        """What is left of the one last taken."""
        self._lots.appendleft(rest)


class _Newest(_Oldest):
    def take(self) -> Lot:
        return self._lots.pop()

    def put_back(self, rest: Lot) -> None:
        self._lots.append(rest)


class _Dearest:
    """The heap holds one number for each lot, its price and then its place: tuples compare three times slower."""

    def __init__(self) -> None:
        self._lots: list[Lot | None] = []
        self._heap: list[int] = []
        self._taken = 0

    def __bool__(self) -> bool:
        return bool(self._heap)

    def __iter__(self) -> Iterator[Lot]:
        return filter(None, self._lots)

    def add(self, lot: Lot) -> None:
        heapq.heappush(self._heap, len(self._lots) - int(lot.basis // (lot.amount * _FINEST)) * _MOST_LOTS)
        self._lots.append(lot)

    def take(self) -> Lot:
        self._taken = heapq.heappop(self._heap)
        place = self._taken % _MOST_LOTS
        lot, self._lots[place] = self._lots[place], None
        assert lot
        return lot

    def put_back(self, rest: Lot) -> None:
        heapq.heappush(self._heap, self._taken)
        self._lots[self._taken % _MOST_LOTS] = rest


_SHELVES: dict[Method, type[_Oldest | _Dearest]] = {
    Method.FIFO: _Oldest,
    Method.LIFO: _Newest,
    Method.HIFO: _Dearest,
}


@contextmanager
def _no_cycle_search() -> Iterator[None]:
    """Lots form no cycles, and Python would search a million of them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Pool:
    """Every lot of every coin. Use it under `exact_arithmetic`."""

    def __init__(self, method: Method) -> None:
        self._shelves: defaultdict[Pair, _Oldest | _Dearest] = defaultdict(_SHELVES[method])

    def sales(
        self, holdings: Iterable[Lot], swaps: Iterable[Swap], fees: Iterable[TransferFee] = ()
    ) -> Iterator[Sale]:
        """Play them all, which are oldest first. A sale can use only what was got before it."""
        with _no_cycle_search():
            yield from self._play(sorted(chain(holdings, fees), key=itemgetter(0)), swaps)

    def _play(self, others: Sequence[Lot | TransferFee], swaps: Iterable[Swap]) -> Iterator[Sale]:
        coming, shelves, sell = list(others)[::-1], self._shelves, Side.SELL
        for swap in swaps:
            time, book, coins, cash, trade_id = swap
            while coming and coming[-1][0] <= time:
                self._apply(coming.pop())
            if book.side is sell:
                yield from self._sell(swap)
            elif coins > ZERO:
                shelves[book.pair].add(Lot(time, book.pair, coins, cash, trade_id.startswith(STAND_IN)))
        for each in reversed(coming):
            self._apply(each)

    def _apply(self, change: Lot | TransferFee) -> None:
        if isinstance(change, Lot):
            self._shelves[change.pair].add(change)
            return
        coins = change.amount
        for shelf in (self._shelves[pair] for pair in sorted(self._shelves) if pair.base == change.coin):
            while coins and shelf:
                lot = shelf.take()
                if (left := lot.amount - coins) > 0:
                    shelf.put_back(lot._replace(amount=left, basis=part_of(lot.basis, left, lot.amount)))
                coins -= min(coins, lot.amount)

    def lots(self) -> Iterator[Lot]:
        """What is left: for each coin and currency, oldest first."""
        return chain.from_iterable(self._shelves[pair] for pair in sorted(self._shelves))

    def _sell(self, swap: Swap) -> Iterator[Sale]:
        time, book, coins, cash, trade_id = swap
        pair, is_unlisted = book.pair, trade_id.startswith(STAND_IN)
        known_id = None if is_unlisted else trade_id
        for shelf in self._shelves_for(pair):
            while coins and shelf:
                lot = shelf.take()
                if lot.amount > coins:
                    left = lot.amount - coins
                    rest = lot._replace(amount=left, basis=part_of(lot.basis, left, lot.amount))
                    shelf.put_back(rest)
                    lot = lot._replace(amount=coins, basis=lot.basis - rest.basis)
                proceeds, basis = part_of(cash, lot.amount, coins), lot.basis if lot.pair == pair else None
                yield Sale(
                    time, pair, lot.amount, proceeds, basis, lot, known_id, is_unlisted or lot.is_estimated
                )
                coins, cash = coins - lot.amount, cash - proceeds
            if not coins:
                return
        yield Sale(time, pair, coins, cash, None, None, known_id, is_unlisted)

    def _shelves_for(self, pair: Pair) -> Iterator[_Oldest | _Dearest]:
        """Lots in the sale's own currency go first, since only they have a basis that it can be set against."""
        yield self._shelves[pair]
        for other in sorted(self._shelves):
            if other.base == pair.base:
                yield self._shelves[other]
