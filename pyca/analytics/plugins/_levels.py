"""The prices at which volume gathered, as the modes of its distribution, found again each day."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from pyca.analytics import expm1, mean_shift
from pyca.analytics._prices import Floats, Prices
from pyca.analytics.device import Device, to_host
from pyca.analytics.plugins._windows import DAY, from_start, refits, trailing

_FEWEST_CANDLES = 7
_SMALLEST_SHARE = 0.03  # of the volume: a mode with less is a passing spike, not a level
_FLAT = 1e-9


def compute(prices: Prices, lookback: timedelta, bandwidth: float) -> Mapping[str, Floats]:
    plan = refits(prices, DAY)
    span = max(lookback.total_seconds(), 2 * _FEWEST_CANDLES * prices.interval_seconds)
    first, stop = trailing(prices.close_time, plan.times, span)
    typical = np.log((prices.high + prices.low + prices.close) / 3)
    closes = np.log(prices.close[prices.start :])
    served_from = np.searchsorted(plan.serving, np.arange(len(plan.times) + 1))
    down, up = np.full((2, len(closes)), np.nan)

    for day in np.flatnonzero(stop - first >= max(_FEWEST_CANDLES, prices.count(lookback) // 2)):
        past, today = slice(first[day], stop[day]), slice(served_from[day], served_from[day + 1])
        levels = _levels(typical[past], prices.volume[past], bandwidth, prices.device)
        gaps = levels[:, None] - closes[today]
        gaps[np.abs(gaps) < _FLAT] = 0
        down[today] = np.fmax.reduce(np.where(gaps <= 0, gaps, np.nan))
        up[today] = np.fmin.reduce(np.where(gaps >= 0, gaps, np.nan))
    return {"below": from_start(prices, -expm1(down)), "above": from_start(prices, expm1(up))}


def _levels(log_prices: Floats, volume: Floats, bandwidth: float, device: Device) -> Floats:
    # A file of closes has no volume; time spent at a price stands in for it.
    weights = volume / volume.sum() if volume.any() else np.full(len(volume), 1 / len(volume))
    mean = weights @ log_prices
    spread = np.sqrt(weights @ (log_prices - mean) ** 2)
    if spread < _FLAT:
        return np.array([mean])
    # Bins of half a bandwidth lose almost nothing, and leave some 30 points of 720.
    scores = (log_prices - mean) / spread
    bins = np.rint((scores - scores.min()) / (bandwidth / 2)).astype(np.int64)
    shares = np.bincount(bins, weights)
    held = shares > 0
    points = np.bincount(bins, weights * scores)[held] / shares[held]
    modes = mean_shift(device.put(points[:, None]), bandwidth, weights=device.put(shares[held]))
    centers = to_host(modes.centers)[:, 0]
    gathered = np.bincount(to_host(modes.labels), shares[held], minlength=len(centers))
    levels: Floats = mean + spread * centers[gathered >= min(_SMALLEST_SHARE, gathered.max())]
    return levels
