"""Hansen's test for superior predictive ability (2005), on Politis and Romano's stationary bootstrap (1994).

Each resample is studentised by its own spread, as Romano and Wolf (2005) advise. A ladder wins a little often
and loses a lot seldom, and with one fixed spread such skewed scores pass too easily.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 999
SIGNIFICANCE = 0.05
_POWER_IN_SPREADS = 0.8416  # a normal variable is above its mean less this many spreads 4 times in 5
_SETTINGS_AT_ONCE = 256
# A resample that misses a setting's few large scores has next to no spread, and would swamp the maximum.
_LEAST_RESAMPLED_VARIANCE = 0.1


def mean_block_length(periods: int) -> int:
    return round(math.cbrt(periods))


def _spreads(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    spreads: NDArray[np.float64] = np.maximum(scores.std(axis=1), 1e-9)
    return spreads


def steadiness(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's mean over its spread: the statistic that is tested."""
    ratios: NDArray[np.float64] = scores.mean(axis=1) / _spreads(scores)
    return ratios


def resample_weights(periods: int, block_length: int, random: np.random.Generator) -> NDArray[np.float32]:
    """How often each resample draws each period, over the number of periods. Blocks wrap around."""
    steps = np.arange(periods)
    starts_block = random.random((RESAMPLES, periods)) < 1 / block_length
    block_start = np.maximum.accumulate(np.where(starts_block, steps, 0), axis=1)
    origins = np.take_along_axis(random.integers(periods, size=(RESAMPLES, periods)), block_start, axis=1)
    drawn = (origins + steps - block_start) % periods + periods * np.arange(RESAMPLES)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=RESAMPLES * periods).reshape(RESAMPLES, periods)
    return (counts / periods).astype(np.float32)


class Luck(NamedTuple):
    """Each is by row of period scores."""

    p_values: NDArray[np.float64]  # how often luck would give the best of all rows as good a record
    detectable: NDArray[np.float64]  # the true mean with which a row as noisy would pass 4 times in 5


def against_luck(scores: NDArray[np.float64]) -> Luck:
    """The smallest p-value is that of "no row has a positive mean". The seed is fixed, so results repeat."""
    count, periods = scores.shape
    # Blocks allow for runs of good periods. But where chance had losses won back, as when a price comes
    # back under max_price, blocks understate luck; so single periods are drawn too, and the larger p stands.
    random = np.random.default_rng(0)
    weights = np.vstack([resample_weights(periods, each, random) for each in (mean_block_length(periods), 1)])
    means, spreads = scores.mean(axis=1), _spreads(scores)
    ratios = means / spreads
    # Clear losers stay losers in the resamples, so adding bad settings costs a good one nothing.
    is_loser = ratios < -math.sqrt(2 * math.log(math.log(max(periods, 3))) / periods)
    offsets = np.where(is_loser, ratios, 0).astype(np.float32)

    best_by_luck = np.zeros(len(weights), np.float32)
    for start in range(0, count, _SETTINGS_AT_ONCE):
        part = slice(start, start + _SETTINGS_AT_ONCE)
        standard = ((scores[part] - means[part, None]) / spreads[part, None]).astype(np.float32).T
        resampled, variances = weights @ standard, weights @ (standard * standard)
        variances -= resampled * resampled
        resampled += offsets[part]
        resampled /= np.sqrt(np.maximum(variances, _LEAST_RESAMPLED_VARIANCE, out=variances), out=variances)
        np.maximum(best_by_luck, resampled.max(axis=1), out=best_by_luck)
    ranked = np.sort(best_by_luck.reshape(2, RESAMPLES))
    as_good = RESAMPLES - np.minimum(*(np.searchsorted(each, ratios) for each in ranked))
    bar = float(ranked[:, -round(SIGNIFICANCE * (RESAMPLES + 1))].max())
    return Luck((as_good + 1) / (RESAMPLES + 1), spreads * (bar + _POWER_IN_SPREADS / math.sqrt(periods)))
