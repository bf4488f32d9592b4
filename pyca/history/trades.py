"""Telling a list of trades from a list of closes, and building candles from it."""

import numpy as np

from pyca.history.cleaning import USUAL_INTERVALS, WOBBLE, Floats, Times
from pyca.model import MINUTE

_FEWEST_ROWS = 5


def are_trades(seconds: Floats, prices: Floats, *, has_sizes: bool) -> bool:
    """Closes come at even steps, or at least on whole minutes, and one to a time. Trades come as they please."""
    order = np.argsort(seconds, kind="stable")
    steps = np.diff(seconds[order])
    if len(seconds) < _FEWEST_ROWS or not steps.any():
        return False
    if has_sizes and np.mean((steps == 0) & (np.diff(prices[order]) != 0)) > 0.1:
        return True
    steps = steps[steps > 0]
    usual = np.quantile(steps, 0.5, method="lower")
    is_even = np.mean(np.abs(steps - usual) <= WOBBLE * usual) >= 0.5 and usual >= 1
    return not is_even and bool(np.mean(np.round(steps) % MINUTE != 0) > 0.5)


def candles_from(seconds: Floats, prices: Floats, sizes: Floats) -> tuple[Times, dict[str, Floats], int]:
    """Of the shortest usual length that mostly holds a trade. Trades of one second keep the file's order."""
    forwards = slice(None, None, 1 if seconds[0] <= seconds[-1] else -1)
    order = np.arange(len(seconds))[forwards][np.argsort(seconds[forwards], kind="stable")]
    seconds, prices, sizes = seconds[order], prices[order], np.abs(np.nan_to_num(sizes[order]))
    step = np.median(np.diff(seconds))
    interval = next((each for each in USUAL_INTERVALS if each >= step * (1 - WOBBLE)), USUAL_INTERVALS[-1])
    time, starts = np.unique((seconds // interval).astype(np.int64) * interval, return_index=True)
    values = {
        "open": prices[starts],
        "high": np.maximum.reduceat(prices, starts),
        "low": np.minimum.reduceat(prices, starts),
        "close": prices[np.append(starts[1:], len(prices)) - 1],
        "volume": np.add.reduceat(sizes, starts),
    }
    return time, values, interval
