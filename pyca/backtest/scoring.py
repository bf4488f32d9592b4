"""What the verdict asks of each setting's tallies, and what comes back: a few numbers for each.

`scoring_cpu.py` and `scoring.cu` work them out, in the same order and to the same bits. So a search's
result does not depend on the device, or on how it was cut into chunks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.backtest.encoding import Numbers
from pyca.backtest.tape import TALLY_WIDTH, Floats

# A period's inputs are a setting's differences from its twin, then the coins and the gross of all earlier ones.
EARLIER_COINS, EARLIER_GROSS, INPUTS = range(TALLY_WIDTH, TALLY_WIDTH + 3)
# Its outputs are two scores, then three amounts that are added up over the periods.
WHOLE, TIMING, SCORED_GRANTS, GAINS, GRANTS, OUTPUTS = range(6)
SCORES = 2
MOST_PERIODS = 60
LEAST_SPREAD = 1e-9
# A resample that misses a setting's few large scores has next to no spread, and would swamp the maximum.
LEAST_RESAMPLED_VARIANCE = 0.1
PADDED_RESAMPLES = 2048


class Spans(NamedTuple):
    """The spans to judge. Each starts with the first period, and each array is by span."""

    periods: Numbers
    rates: Floats  # by rule, period, output and input: an output is the sum of its inputs at these rates
    weights: NDArray[np.float32]  # by period and resample
    loser_ratios: Floats  # NaN where the span is too short to be resampled
    least_score: float  # this is taken off each score that is tested


class Digest(NamedTuple):
    """What is kept of some settings. The first five are by setting."""

    edges_bps: Floats  # by span
    means: Floats  # by span and score, over the periods
    spreads: Floats
    sums: Floats  # of the tallies, by rule, then setting or twin, then field
    counts: NDArray[np.bool_]  # whether the setting is in the last two
    has_grants: NDArray[np.bool_]  # by period
    best_by_luck: NDArray[np.float32]  # by span, score and resample

    @classmethod
    def blank(cls, spans: Spans, settings: int) -> "Digest":
        count, rules = spans.rates.shape[:2]
        return cls(
            np.zeros((settings, count)),
            np.zeros((settings, count, SCORES)),
            np.zeros((settings, count, SCORES)),
            np.zeros((settings, rules, 2, TALLY_WIDTH)),
            np.zeros(settings, bool),
            np.zeros(spans.periods[-1], bool),
            np.zeros((count, SCORES, PADDED_RESAMPLES), np.float32),
        )

    def take_in(self, numbers: Numbers | Sequence[int] | slice, part: "Digest") -> None:
        for ours, theirs in zip(self[:5], part[:5], strict=True):
            ours[numbers] = theirs
        for ours, theirs in zip(self[5:], part[5:], strict=True):
            np.maximum(ours, theirs, out=ours)
