"""The deepest discount that fills in time with given odds, from a weekly logistic fit to past dips."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyca.analytics import expm1, sigmoid, sigmoid_grad
from pyca.analytics._prices import Floats, Prices
from pyca.analytics.device import Device, to_host
from pyca.analytics.plugins._windows import WEEK, Grid, from_start, refits, spread_over, trailing

_VOLATILITY_WINDOW = timedelta(days=7)
_FEWEST_CANDLES = 7
_SAMPLES = 512
# Depths are in standard deviations of the move over `within`, so that one fit serves calm and wild days.
_TRIED_DEPTHS = np.geomspace(0.03, 3, 12)
_OFFERED_DEPTHS = np.geomspace(0.005, 3, 200)
_NEWTON_STEPS = 15
_RIDGE = 1e-3  # keeps the fit finite when every bid filled, or none did


def compute(prices: Prices, odds: float, within: timedelta, lookback: timedelta) -> Mapping[str, Floats]:
    grid = Grid(prices)
    horizon, width = prices.count(within), max(_FEWEST_CANDLES, prices.count(_VOLATILITY_WINDOW))
    covered = grid.covered(width)
    if not covered.any():
        return {"discount": np.full(len(prices), np.nan)}
    (variance,) = grid.filtered(grid.returns[None] ** 2, np.full(width, horizon / width))
    spread = np.where(covered, np.sqrt(np.maximum(variance, 0)), np.nan)

    lows = np.full(len(grid.close) + horizon, np.inf)
    lows[grid.slot] = prices.low
    lowest_ahead = sliding_window_view(lows[1:], horizon).min(axis=1)[grid.slot]
    bids = np.flatnonzero(covered & np.isfinite(lowest_ahead))
    dips = np.log(prices.close[bids] / lowest_ahead[bids]) / np.maximum(spread[bids], 1e-12)

    # A bid teaches only once its time is up: until then, that it has not filled is no answer.
    resolved_at = prices.close_time[bids] + horizon * prices.interval_seconds
    plan = refits(prices, WEEK)
    span = max(lookback.total_seconds(), 4 * _FEWEST_CANDLES * prices.interval_seconds)
    first, stop = trailing(resolved_at, plan.times, span)
    fitted = stop - first >= 2 * width
    depth = np.full(len(plan.times), np.nan)
    if fitted.any():
        samples = dips[spread_over(first[fitted], stop[fitted], _SAMPLES)]
        filled = (samples[:, :, None] > _TRIED_DEPTHS).mean(axis=1)
        depth[fitted] = _depth_at(odds, _fit(filled, prices.device))
    return {"discount": from_start(prices, -expm1(-depth[plan.serving] * spread[prices.start :]))}


def _terms(depths: Floats) -> Floats:
    """A random walk's log-odds of a fill follow the logarithm near the close, and the depth far from it."""
    return np.stack((np.ones_like(depths), np.log(depths), depths), axis=1)


def _fit(filled: Floats, device: Device) -> Floats:
    """Each week's coefficients, by Newton's method, from the share of bids filled at each depth."""
    terms = _terms(_TRIED_DEPTHS)
    coefficients = np.zeros((len(filled), terms.shape[1]))
    for _ in range(_NEWTON_STEPS):
        log_odds = device.put(coefficients @ terms.T)
        gradient = (filled - to_host(sigmoid(log_odds))) @ terms - _RIDGE * coefficients
        curvature = np.einsum("wd,di,dj->wij", to_host(sigmoid_grad(log_odds)), terms, terms)
        coefficients += np.linalg.solve(curvature + _RIDGE * np.eye(3), gradient[:, :, None])[:, :, 0]
    return coefficients


def _depth_at(odds: float, coefficients: Floats) -> Floats:
    curves = np.minimum.accumulate(coefficients @ _terms(_OFFERED_DEPTHS).T, axis=1)
    target = np.log(odds / (1 - odds))
    return np.array([np.interp(-target, -curve, _OFFERED_DEPTHS, left=0) for curve in curves])
