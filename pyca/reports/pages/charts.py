"""What a rule's charts show, a column for each day. `charts.js` draws it, and only formats the numbers."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Protocol, Self

import numpy as np

from pyca.currencies import CASH, Pair
from pyca.model import DAY, HOUR, MINUTE, Side
from pyca.reports.pages.activity import Floats, Trades
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import Changes, mostly_on
from pyca.reports.pages.rendering import packed
from pyca.reports.pages.twin import Comparison

_SHORT_STEPS = ((3 * HOUR, MINUTE), (3 * DAY, HOUR))  # for spans up to the first, a column is the second


@dataclass(frozen=True, slots=True)
class Columns:
    """Calendar days in the owner's zone; hours or minutes for a very short span."""

    edges: Floats  # one more than the columns
    first: int  # what the wall clock showed at the first edge, as seconds since 1970
    step: int

    @classmethod
    def over(cls, start: float, end: float, zone: tzinfo) -> Self:
        first, last = (datetime.fromtimestamp(moment, zone) for moment in (start, end))
        # The clocks' change repeats or skips an hour, but never a day.
        steps = _SHORT_STEPS if first.utcoffset() == last.utcoffset() else ()
        step = int(next((step for longest, step in steps if end - start <= longest), DAY))
        first_wall, last_wall = (int(each.replace(tzinfo=UTC).timestamp()) // step for each in (first, last))
        origin = datetime(1970, 1, 1, tzinfo=zone)
        walls = range(first_wall * step, (last_wall + 2) * step, step)
        edges = np.array([(origin + timedelta(seconds=wall)).timestamp() for wall in walls])
        return cls(edges, walls.start, step)

    def sums(self, times: Floats, values: Floats | None = None) -> Floats:
        """Of the values in each column; with none, how many of the times it holds."""
        column = np.searchsorted(self.edges, times, side="right")
        return np.bincount(column, values, minlength=len(self.edges) + 1)[1:-1].astype(np.float64)

    @property
    def closes(self) -> Floats:
        return np.nextafter(self.edges[1:], 0)

    def last_of(self, prices: PriceLine) -> Floats:
        """The last price known within each column. NaN where there is none: a price is never made up."""
        counts = np.searchsorted(prices.time, self.edges)
        return np.where(np.diff(counts) > 0, np.concatenate(([np.nan], prices.price))[counts[1:]], np.nan)


@dataclass(frozen=True, slots=True)
class Charts:
    series: str  # packed JSON
    step: int
    has_value: bool
    has_lead: bool
    has_regimes: bool
    note: str


class Traded(Protocol):
    @property
    def side(self) -> Side: ...

    @property
    def pair(self) -> Pair: ...


def charts_of(
    book: Traded,
    columns: Columns,
    trades: Trades,
    prices: PriceLine,
    regimes: Changes,
    comparison: Comparison | None,
    note: str = "",
) -> Charts | None:
    """None when there is nothing to draw."""
    price, closes, sign = columns.last_of(prices), columns.closes, book.side.sign
    if np.isfinite(price).sum() < 2 and not len(trades.time):
        return None
    places = 2 if book.pair.quote in CASH else 8
    coins, total_coins = columns.sums(trades.time, trades.quantity), trades.total(trades.quantity, closes)
    total_cash = trades.cash(sign, closes)
    numbers = {
        "price": _prices(price),
        "fills": _rounded(columns.sums(trades.time), 0),
        "coins": _rounded(coins, 8),
        "cash": _rounded(columns.sums(trades.time, trades.gross + sign * trades.fee), places),
        "fillPrice": _prices(_per_coin(columns.sums(trades.time, trades.gross), coins)),
        "average": _prices(_per_coin(total_cash, total_coins)),
        "totalCash": _rounded(total_cash, places),
        "value": _rounded(total_coins * np.where(np.isnan(price), prices.at(closes), price), places),
    }
    if comparison and comparison.slots > 1:
        lead = np.where(closes >= comparison.start, comparison.lead_at(closes, price), np.nan)
        numbers["lead"] = _rounded(lead, places)
    series = numbers | {
        "regimes": _regimes(regimes, columns.edges),
        "first": columns.first,
        "step": columns.step,
        "isBuy": book.side is Side.BUY,
        "base": book.pair.base,
        "quote": book.pair.quote,
        "places": places,
        "basePlaces": 2 if book.pair.base in CASH else 8,
    }
    text = json.dumps(series, separators=(",", ":"))
    return Charts(packed(text), columns.step, bool(len(trades.time)), "lead" in numbers, bool(regimes), note)


def _per_coin(cash: Floats, coins: Floats) -> Floats:
    return cash / np.where(coins > 0, coins, np.nan)


def _rounded(values: Floats, places: int) -> list[float | None]:
    return [None if math.isnan(value) else value for value in (values.round(places) + 0.0).tolist()]


def _prices(values: Floats) -> list[float | None]:
    """To the digits that `text.price` shows."""
    return [
        None if math.isnan(value) else round(value, 2) if value >= 10 else float(f"{value:.5g}")
        for value in values.tolist()
    ]


def _regimes(regimes: Changes, edges: Floats) -> Mapping[str, list[int]]:
    known = max((changes[-1] for changes in regimes.values() if changes), default=0)
    starts, ends = edges[:-1].copy(), edges[1:].copy()
    # The column that the candles end in is still open, so it takes the newest reading.
    is_open = (starts <= known) & (known < ends)
    starts[is_open], ends[is_open] = known - 1, known
    return {name: mostly_on(changes, starts, ends).astype(int).tolist() for name, changes in regimes.items()}
