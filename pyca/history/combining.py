"""How new candles meet those already held, in the store or from another file."""

import numpy as np
from numpy.typing import NDArray

from pyca.history.candles import VALUE_COLUMNS, Candles
from pyca.model import Candle

_TOLERANCE = 1e-9  # relative; a spreadsheet keeps fewer digits than a float has


def overlap_reach(interval_seconds: int) -> int:
    """Candles this close are rivals for one period, as are days that start in different zones."""
    return interval_seconds // 2


def compare(new: Candles, held: Candles) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each new candle: whether its period is taken, and whether by an equal candle."""
    if not len(held):
        return np.zeros(len(new), bool), np.zeros(len(new), bool)
    reach = overlap_reach(new.interval_seconds)
    match = np.searchsorted(held.time, new.time - reach).clip(max=len(held) - 1)
    same = held.time[match] == new.time
    for name in VALUE_COLUMNS:
        same &= np.isclose(getattr(held, name)[match], getattr(new, name), rtol=_TOLERANCE, atol=0)
    return np.abs(held.time[match] - new.time) <= reach, same


def combine(held: Candles, new: Candles) -> tuple[Candles, int]:
    """Both as one series, and the number of conflicts, which `held` wins."""
    taken, same = compare(new, held)
    added = new[~taken]
    order = np.argsort(np.concatenate((held.time, added.time)), kind="stable")
    columns = {
        name: np.concatenate((getattr(held, name), getattr(added, name)))[order] for name in Candle._fields
    }
    return Candles(**columns, interval_seconds=held.interval_seconds), int((taken & ~same).sum())
