"""Trailing windows and calendar refits: the two ways in which the built-in plugins look only backwards."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyca.analytics import conv1d, log1p
from pyca.analytics._prices import Floats, Integers, Prices
from pyca.analytics.device import to_host

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY
_FIRST_MONDAY = 4 * DAY  # the epoch is a Thursday
_VALUES_PER_CHUNK = 1 << 20


class Grid:
    """Candles laid out one to a slot, so that a window spans the same time with or without gaps.

    An empty slot repeats the last close. Its return is zero, and the next candle's spans the gap.
    """

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        steps = np.maximum(1, np.rint(np.diff(prices.time) / prices.interval_seconds)).astype(np.int64)
        self.slot: Integers = np.concatenate(([0], np.cumsum(steps)))
        self.close: Floats = np.repeat(prices.close, np.append(steps, 1))
        self.returns: Floats = np.concatenate(([0.0], log1p(np.diff(self.close) / self.close[:-1])))

    def covered(self, width: int) -> NDArray[np.bool_]:
        """For each candle, whether the `width` returns up to it rest on enough real candles."""
        first = self.slot - width
        before = np.searchsorted(self.slot, first, side="right") - 1
        real = np.arange(len(self.slot)) - before
        # A window that starts in a long gap would take the whole gap's move for its own.
        enough: NDArray[np.bool_] = (first >= 0) & (2 * real >= width)
        return enough & (first - self.slot[before] <= max(2, width // 4))

    def filtered(self, series: Floats, weights: Floats) -> Floats:
        """At each candle, the weighted sum of each row of `series`; `weights[0]` is for the newest slot."""
        padded = np.pad(series, ((0, 0), (len(weights) - 1, 0)))[:, None, :]
        put = self.prices.device.put
        sums: Floats = to_host(conv1d(put(padded), put(weights[None, None, :]), mode="valid", flip=True))
        return sums[:, 0, self.slot]

    def windows(self, series: Floats, candles: Integers, width: int) -> Iterator[tuple[slice, Floats]]:
        """The `width` slots up to each of these candles, as rows, in chunks that keep memory flat."""
        for part in chunks(len(candles), width):
            yield part, sliding_window_view(series, width)[self.slot[candles[part]] - width + 1]


def chunks(rows: int, values_per_row: int) -> Iterator[slice]:
    size = max(1, _VALUES_PER_CHUNK // values_per_row)
    return (slice(first, first + size) for first in range(0, rows, size))


class Refits(NamedTuple):
    """The calendar boundaries at which a model is fitted, for the candles from `start` on."""

    times: Integers
    serving: Integers  # for each of those candles, the index of the last boundary by its close


def refits(prices: Prices, period: int) -> Refits:
    closes = prices.close_time[prices.start :]
    return Refits(*np.unique(closes - (closes - _FIRST_MONDAY) % period, return_inverse=True))


def trailing(known_at: Integers, ends: Integers, seconds: float) -> tuple[Integers, Integers]:
    """The range of rows that became known in the `seconds` up to each end."""
    return np.searchsorted(known_at, ends - seconds, side="right"), np.searchsorted(known_at, ends, "right")


def spread_over(first: Integers, stop: Integers, count: int) -> Integers:
    """`count` rows spaced evenly through each range, ending at its newest; a short range repeats some."""
    rows: Integers = stop[:, None] - 1 - np.arange(count) * (stop - first)[:, None] // count
    return rows


def from_start(prices: Prices, values: Floats) -> Floats:
    """A whole series, given its values from `start` on."""
    return np.concatenate((np.full(prices.start, np.nan), values))
