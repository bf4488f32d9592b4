"""The two indicators that people quote, on the closes of finished UTC days."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyca.analytics._prices import Floats, Integers, Prices
from pyca.analytics.plugins._windows import DAY


def compute(prices: Prices, average: int, period: int) -> Mapping[str, Floats]:
    ends, closes = _daily_closes(prices)
    now = prices.close_time
    finished = np.searchsorted(ends, now, side="right")

    def latest(by_day: Floats, days: int) -> Floats:
        """The value at the last finished day; missing if over half of the time that it reads is a gap."""
        oldest = np.append(np.full(days, -np.inf), ends)[finished]
        return np.where(now - oldest <= 2 * days * DAY, np.append(np.nan, by_day)[finished], np.nan)

    return {
        "mayer": prices.close / latest(_means(closes, average), average),
        "rsi": latest(_strengths(closes, period), period + 1),
    }


def _daily_closes(prices: Prices) -> tuple[Integers, Floats]:
    """When each day ends, and its last close. Stored daily candles fill in the days that the others lack."""
    sources = [each for each in (prices.daily, prices) if each is not None and each.interval_seconds <= DAY]
    times = np.concatenate([np.empty(0, np.int64), *(each.close_time for each in sources)])
    closes = np.concatenate([np.empty(0), *(each.close for each in sources)])
    order = np.argsort(times, kind="stable")
    ends = -(-times[order] // DAY) * DAY
    is_last = np.diff(ends, append=np.inf) > 0
    return ends[is_last], closes[order][is_last]


def _means(closes: Floats, days: int) -> Floats:
    means = np.full(len(closes), np.nan)
    if len(closes) >= days:
        means[days - 1 :] = sliding_window_view(closes, days).mean(axis=1)
    return means


def _strengths(closes: Floats, period: int) -> Floats:
    """Wilder's RSI. A price that never moved has 50."""
    strengths = np.full(len(closes), np.nan)
    if len(closes) > period:
        moves = np.diff(closes)
        rises, both = _smoothed(moves.clip(min=0), period), _smoothed(np.abs(moves), period)
        strengths[period:] = 100 * np.divide(rises, both, out=np.full(len(both), 0.5), where=both > 0)
    return strengths


def _smoothed(values: Floats, period: int) -> Floats:
    """The mean of the first `period`, and then each new value for one part in `period`."""
    first = float(values[:period].mean())
    means = accumulate(
        values[period:].tolist(), lambda mean, new: mean + (new - mean) / period, initial=first
    )
    return np.fromiter(means, np.float64)
