"""The wavelet filter and the scale that both devices use."""

import math
from statistics import NormalDist

# The db3 high-pass filter is a third difference followed by these taps, oldest first. Taking the
# differences first cancels a large offset exactly.
_ROOT = math.sqrt(5 + 2 * math.sqrt(10))
TAPS = tuple(
    tap / (16 * math.sqrt(2))
    for tap in (1 + math.sqrt(10) - _ROOT, 2 * math.sqrt(10) - 2, 1 + math.sqrt(10) + _ROOT)
)
SIGMAS_PER_DEVIATION = 1 / NormalDist().inv_cdf(0.75)


def detail_count(length: int) -> int:
    return (length + 5) // 2
