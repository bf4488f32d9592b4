"""How far markets move as one: triangles in the graph that links those whose returns correlate."""

from collections.abc import Mapping
from datetime import timedelta
from math import comb

import numpy as np
from numpy.typing import NDArray

from pyca.analytics import count_triangles
from pyca.analytics._prices import Floats, Integers, Prices
from pyca.analytics.device import Device, to_host
from pyca.analytics.plugins._windows import DAY, HOUR, chunks, from_start, refits

_STEP = 4 * HOUR  # thin markets lag by an hour or so, which hides how closely they follow
_FEWEST_RETURNS = 12
_LEAST_COVERAGE = 0.7
# One threshold would make three coins all or nothing. The mean over these is, to within 0.025, the
# weakest correlation in the average trio.
_THRESHOLDS = np.arange(0.025, 1, 0.05)


def compute(prices: Prices, window: timedelta) -> Mapping[str, Floats]:
    plan = refits(prices, DAY)
    markets = [prices, *filter(None, prices.others.values())]
    step = max(_STEP, prices.interval_seconds)
    count = max(_FEWEST_RETURNS, round(window.total_seconds() / step))
    index = np.full(len(plan.times), np.nan)
    if len(markets) >= 3:
        values_per_day = len(markets) * max(count, len(markets) * len(_THRESHOLDS))
        for part in chunks(len(plan.times), values_per_day):
            moments = plan.times[part, None] - step * np.arange(count, -1, -1)
            returns = np.stack([_returns(market, moments, step) for market in markets], axis=1)
            index[part] = _closed_share(*_correlations(returns), prices.device)
    return {"index": from_start(prices, index[plan.serving])}


def _returns(market: Prices, moments: Integers, step: int) -> Floats:
    """NaN where the market has no candle that closed within the step."""
    closed = market.close_time
    last = np.searchsorted(closed, moments, side="right") - 1
    fresh = (last >= 0) & (moments - closed[last] < step)
    return np.diff(np.where(fresh, np.log(market.close[last]), np.nan))


def _correlations(returns: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """From (day, market, step): each day's matrix, and which markets have enough moving prices to count."""
    known = ~np.isnan(returns)
    filled = np.where(known, returns, 0)
    centered = known * (filled - (filled.sum(axis=2) / np.maximum(1, known.sum(axis=2)))[:, :, None])
    size = np.linalg.norm(centered, axis=2)
    present = (known.mean(axis=2) >= _LEAST_COVERAGE) & (size > 0)
    unit = centered / np.where(present, size, np.inf)[:, :, None]
    return unit @ unit.transpose(0, 2, 1), present


def _closed_share(correlations: Floats, present: NDArray[np.bool_], device: Device) -> Floats:
    days, markets = present.shape
    one, other = np.triu_indices(markets, 1)
    # Every day and threshold is a graph of its own, side by side in one edge list.
    day, level, pair = np.nonzero(correlations[:, None, one, other] > _THRESHOLDS[:, None])
    offset = (day * len(_THRESHOLDS) + level) * markets
    closed = np.zeros(days)
    if len(pair):
        edges = np.stack((offset + one[pair], offset + other[pair]), axis=1)
        closed += np.bincount(day, to_host(count_triangles(device.put(edges)).per_edge), minlength=days) / 3
    trios = np.array([comb(count, 3) or np.nan for count in present.sum(axis=1).tolist()])
    share: Floats = closed / (trios * len(_THRESHOLDS))
    return share
