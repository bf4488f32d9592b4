"""Cluster recent (trend, volatility) points, and name each cluster by where its centre lies."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from pyca import analytics
from pyca.analytics._prices import Floats, Integers, Prices
from pyca.analytics.device import Device, to_host
from pyca.analytics.plugins._windows import DAY, WEEK, YEAR, Grid, refits, spread_over, trailing

# Fixed, not learned: "falling" has to mean the same in every market and every month.
_TREND_THRESHOLD = 0.04  # how far the close is from its 14-day average; other windows scale by the root
_WILD_VOLATILITY = 0.70  # a year
_VOLATILITY_FLOOR = 0.10  # gives flat prices a finite logarithm
_VOLATILITY_UNIT = np.log(1.5)
# In features, where the trend's thresholds are at -1 and 1 and wild starts at 0.
_FAR = 1.0
_BANDWIDTH = 0.4

_SAMPLES = 256  # of each lookback: neighbouring hours say nearly the same
_FEWEST_CANDLES = 7


def compute(
    prices: Prices, method: str, k: int, window: timedelta, lookback: timedelta
) -> Mapping[str, Integers]:
    grid = Grid(prices)
    width = max(_FEWEST_CANDLES, prices.count(window))
    known = np.flatnonzero(grid.covered(width))
    trend, volatility = np.full((2, len(prices)), -1)
    if len(known):
        points = _features(grid, width)
        plan = refits(prices, WEEK)
        span = max(lookback.total_seconds(), 2 * _FEWEST_CANDLES * prices.interval_seconds)
        first, stop = trailing(prices.close_time[known], plan.times, span)
        fitted = stop - first >= max(_FEWEST_CANDLES, prices.count(timedelta(days=7)))
        wanted = known[known >= prices.start]
        wanted = wanted[fitted[plan.serving[wanted - prices.start]]]
        if len(wanted):
            samples = points[known[spread_over(first[fitted], stop[fitted], _SAMPLES)]]
            device = prices.device
            centers = _by_kmeans(samples, k, device) if method == "kmeans" else _by_modes(samples, device)
            model = (np.cumsum(fitted) - 1)[plan.serving[wanted - prices.start]]
            named_by = _center_or_self(points[wanted], centers, model)
            trend[wanted] = np.digitize(named_by[:, 0], (-1, 1))
            volatility[wanted] = named_by[:, 1] > 0
    return {"trend": trend, "volatility": volatility}


def _features(grid: Grid, width: int) -> Floats:
    # Returns under these falling weights add up to the log close less its average over the window.
    weights = np.arange(width, 0, -1) / (width + 1)
    move, squares = grid.filtered(np.stack((grid.returns, grid.returns**2)), weights)
    interval = grid.prices.interval_seconds
    threshold = _TREND_THRESHOLD * np.sqrt(width * interval / (14 * DAY))
    variance = np.maximum(squares / weights.sum() * YEAR / interval, _VOLATILITY_FLOOR**2)
    # Both scales flatten out, or one crash would take most of the clusters for itself.
    trend = np.arcsinh(move / threshold) / np.arcsinh(1)
    volatility = np.log(np.sqrt(variance) / _WILD_VOLATILITY) / _VOLATILITY_UNIT
    return np.stack((trend, volatility), axis=1)


def _by_kmeans(samples: Floats, k: int, device: Device) -> Floats:
    # Starting from slices by trend, with no random draw, a week's fit is the same alone or in a batch.
    by_trend = np.take_along_axis(samples, np.argsort(samples[:, :, :1], axis=1, kind="stable"), axis=1)
    init = np.stack([part.mean(axis=1) for part in np.array_split(by_trend, k, axis=1)], axis=1)
    fit = analytics.kmeans(device.put(samples), k, init=device.put(init), max_iter=50, tol=0.0)
    centers: Floats = to_host(fit.centers)
    return centers


def _by_modes(samples: Floats, device: Device) -> Floats:
    """Weeks differ in their number of modes, so rows are padded with centres that are never nearest."""
    modes = []
    cell = _BANDWIDTH / 2
    for week in samples:
        cells, counts = np.unique(np.rint(week / cell), axis=0, return_counts=True)
        weights = device.put(counts.astype(np.float64))
        modes.append(
            to_host(analytics.mean_shift(device.put(cells * cell), _BANDWIDTH, weights=weights).centers)
        )
    centers = np.full((len(modes), max(map(len, modes)), 2), np.inf)
    for row, found in zip(centers, modes, strict=True):
        row[: len(found)] = found
    return centers


def _center_or_self(points: Floats, centers: Floats, model: Integers) -> Floats:
    """The nearest centre; but a point far from all of them, such as a first crash, speaks for itself."""
    named_by = points.copy()
    nearest = np.full(len(points), _FAR**2)
    for cluster in range(centers.shape[1]):
        center = centers[model, cluster]
        distance = ((points - center) ** 2).sum(axis=1)
        closer = distance < nearest
        named_by[closer], nearest[closer] = center[closer], distance[closer]
    return named_by
