"""The slope of a broken line fitted through recent closes, and the noise around it."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from pyca.analytics import denoise, expm1, wavelet_noise
from pyca.analytics._prices import Floats, Prices
from pyca.analytics.device import to_host
from pyca.analytics.plugins._windows import DAY, HOUR, Grid, from_start, refits

_PERIOD = 6 * HOUR
_FEWEST_CANDLES = 12
_POINTS = 48  # a longer window is averaged down to about this many before the fit
_STIFFNESS = 0.1  # at which a random walk's line bends about four times in a window


def compute(prices: Prices, window: timedelta) -> Mapping[str, Floats]:
    grid = Grid(prices)
    width = max(_FEWEST_CANDLES, prices.count(window))
    plan = refits(prices, _PERIOD)
    # Fitted afresh on each window: one fit through the whole series would let later candles bend it.
    newest = np.searchsorted(prices.close_time, plan.times, side="right") - 1
    fitted = np.flatnonzero((newest >= 0) & grid.covered(width)[newest])
    slope, noise = np.full((2, len(plan.times)), np.nan)
    for part, paths in grid.windows(np.log(grid.close), newest[fitted], width):
        paths -= paths[:, -1:].copy()
        noise[fitted[part]] = to_host(wavelet_noise(prices.device.put(paths)))
        slope[fitted[part]] = expm1(_final_slopes(paths, prices) * DAY / prices.interval_seconds)
    whole = grid.covered(width)[prices.start :]  # false after a gap, which leaves the last fit behind
    return {
        "slope": from_start(prices, np.where(whole, slope[plan.serving], np.nan)),
        "noise": from_start(prices, np.where(whole, noise[plan.serving], np.nan)),
    }


def _final_slopes(paths: Floats, prices: Prices) -> Floats:
    """Per candle, over the last quarter of each row's fitted line."""
    block = max(1, paths.shape[1] // _POINTS)
    count = paths.shape[1] // block
    points = paths[:, -count * block :].reshape(len(paths), count, block).mean(axis=2)
    # In units of a typical step, one penalty suits calm and wild windows alike.
    step = np.sqrt(np.mean(np.diff(points) ** 2, axis=1))
    scaled = points / np.where(step > 0, step, 1)[:, None]
    lam = _STIFFNESS * count**2.5 / 100
    line = to_host(denoise(prices.device.put(scaled), order=2, lam=lam))
    reach = count // 4
    slopes: Floats = (line[:, -1] - line[:, -1 - reach]) * step / (reach * block)
    return slopes
