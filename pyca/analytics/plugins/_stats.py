"""Moments of recent returns and closes, and the fall from the high."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from pyca.analytics import summary_stats
from pyca.analytics._prices import Floats, Integers, Prices
from pyca.analytics.device import to_host
from pyca.analytics.plugins._windows import DAY, YEAR, Grid, from_start

_FEWEST_RETURNS = 5
_SHORTEST_DRAWDOWN_HISTORY = 14 * DAY
_HOURLY_REACH = 60 * DAY  # beyond it, a new store has only daily candles


def compute(prices: Prices, window: timedelta, drawdown_window: timedelta) -> Mapping[str, Floats]:
    grid = Grid(prices)
    width = max(_FEWEST_RETURNS, prices.count(window))
    wanted = prices.start + np.flatnonzero(grid.covered(width)[prices.start :])
    volatility, skewness, kurtosis, zscore = np.full((4, len(prices)), np.nan)

    for part, returns in grid.windows(grid.returns, wanted, width):
        moments = summary_stats(prices.device.put(returns), axis=1)
        moves = to_host(moments.max) > to_host(moments.min)
        volatility[wanted[part]] = to_host(moments.std) * np.sqrt(YEAR / prices.interval_seconds)
        skewness[wanted[part]] = np.where(moves, to_host(moments.skewness), np.nan)
        kurtosis[wanted[part]] = np.where(moves, to_host(moments.kurtosis), np.nan)

    for part, closes in grid.windows(grid.close, wanted, width):
        moments = summary_stats(prices.device.put(closes), axis=1)
        moves = to_host(moments.max) > to_host(moments.min)
        spread = np.where(moves, to_host(moments.std), np.inf)
        zscore[wanted[part]] = (closes[:, -1] - to_host(moments.mean)) / spread

    return {
        "volatility": volatility,
        "skewness": skewness,
        "kurtosis": kurtosis,
        "zscore": zscore,
        "drawdown": from_start(prices, _drawdown(prices, drawdown_window.total_seconds())),
    }


def _drawdown(prices: Prices, window: float) -> Floats:
    now = prices.close_time[prices.start :]
    since = now - max(window, prices.interval_seconds)
    if window > _HOURLY_REACH:
        since = np.ceil(since / DAY) * DAY  # whole days, so daily candles give the high that hourly ones do
    high = np.zeros(len(now))
    oldest = prices.time[0]
    for source in filter(None, (prices, prices.daily)):
        first, stop = np.searchsorted(source.time, since), np.searchsorted(source.close_time, now, "right")
        high = np.maximum(high, _range_maxima(source.high, first, stop))
        oldest = min(oldest, source.time[0])
    long_enough = now - oldest >= min(window, _SHORTEST_DRAWDOWN_HISTORY)
    return np.where(long_enough, 1 - prices.close[prices.start :] / high, np.nan)


def _range_maxima(values: Floats, first: Integers, stop: Integers) -> Floats:
    """Any range is covered by two runs whose length is a power of two. An empty one gives 0."""
    maxima = np.zeros(len(first))
    length = stop - first
    run = 1
    while run <= length.max():
        fits = (run <= length) & (length < 2 * run)
        maxima[fits] = np.maximum(values[first[fits]], values[stop[fits] - run])
        values = np.maximum(values[:-run], values[run:])
        run *= 2
    return maxima
