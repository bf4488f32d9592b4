"""Hansen's test for superior predictive ability (2005), on Politis and Romano's stationary bootstrap (1994).

Each resample is studentised by its own spread, as Romano and Wolf (2005) advise. A ladder wins a little often
and loses a lot seldom, and with one fixed spread such skewed scores pass too easily.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 999
SIGNIFICANCE = 0.05
_POWER_IN_SPREADS = 0.8416  # a normal variable is above its mean less this many spreads 4 times in 5


def mean_block_length(periods: int) -> int:
    return round(math.cbrt(periods))


def resample_weights(periods: int, block_length: int, random: np.random.Generator) -> NDArray[np.float32]:
    """How often each resample draws each period, over the number of periods. Blocks wrap around."""
    steps = np.arange(periods)
    starts_block = random.random((RESAMPLES, periods)) < 1 / block_length
    block_start = np.maximum.accumulate(np.where(starts_block, steps, 0), axis=1)
    origins = np.take_along_axis(random.integers(periods, size=(RESAMPLES, periods)), block_start, axis=1)
    drawn = (origins + steps - block_start) % periods + periods * np.arange(RESAMPLES)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=RESAMPLES * periods).reshape(RESAMPLES, periods)
    return (counts / periods).astype(np.float32)


@lru_cache(maxsize=16)
def weights_of(periods: int) -> NDArray[np.float32]:
    """By period, then resample. The seed is fixed, so results repeat."""
    # Blocks allow for runs of good periods. But where chance had losses won back, as when a price comes
    # back under max_price, blocks understate luck; so single periods are drawn too, and the larger p stands.
    random = np.random.default_rng(0)
    return np.vstack([resample_weights(periods, each, random) for each in (mean_block_length(periods), 1)]).T


def loser_ratio(periods: int) -> float:
    """Clear losers stay losers in the resamples, so adding bad settings costs a good one nothing."""
    return -math.sqrt(2 * math.log(math.log(max(periods, 3))) / periods)


class Luck(NamedTuple):
    """Each is by setting."""

    p_values: NDArray[np.float64]  # how often luck would give the best of all settings as good a record
    detectable: NDArray[np.float64]  # the true mean with which a setting as noisy would pass 4 times in 5


def against_luck(
    means: NDArray[np.float64], spreads: NDArray[np.float64], best_by_luck: NDArray[np.float32], periods: int
) -> Luck:
    """The smallest p-value is that of "no setting has a positive mean".

    `best_by_luck` is each resample's highest mean over spread, among all the settings.
    """
    ranked = np.sort(best_by_luck[: 2 * RESAMPLES].reshape(2, RESAMPLES))
    # A setting beats the lesser count of the two kinds of resample.
    bars = ranked.max(axis=0)
    as_good = RESAMPLES - np.searchsorted(bars, means / spreads)
    bar = float(bars[-round(SIGNIFICANCE * (RESAMPLES + 1))])
    return Luck((as_good + 1) / (RESAMPLES + 1), spreads * (bar + _POWER_IN_SPREADS / math.sqrt(periods)))
