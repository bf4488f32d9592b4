"""Sums of the fills, a few thousand at a time, so that what is held can be known without reading them all.

They only save time. A fill that is added, changed or removed drops the tally that covers it, by a trigger,
and whatever no tally covers is summed from the fills.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from pyca.model import ZERO, Side
from pyca.rules.book import Book

FILLS_PER_SPAN = 2000


class Swap(NamedTuple):
    """A fill as it changed the account, with its fee counted in whichever currency paid it."""

    time: float
    book: Book
    coins: Decimal  # gained by a buy, or given up by a sale
    cash: Decimal  # paid by a buy, or received by a sale
    trade_id: str


@dataclass(slots=True)
class Tally:
    """One market's fills within a span of time."""

    bought: Decimal = ZERO
    paid: Decimal = ZERO
    sold: Decimal = ZERO
    received: Decimal = ZERO


class Span(NamedTuple):
    since: float  # inclusive
    until: float
    tallies: dict[str, Tally]  # by symbol


def tallied(swaps: Iterable[Swap]) -> dict[str, Tally]:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for swap in swaps:
        tally = tallies[swap.book.symbol]
        if swap.book.side is Side.BUY:
            tally.bought += swap.coins
            tally.paid += swap.cash
        else:
            tally.sold += swap.coins
            tally.received += swap.cash
    return dict(tallies)


def gaps(spans: Sequence[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    """The stretches of time that none of these covers. They are in order, and do not overlap."""
    ends, starts = (until for _, until in spans), (since for since, _ in spans)
    for since, until in zip((-math.inf, *ends), (*starts, math.inf), strict=True):
        if since < until:
            yield since, until
