"""What the CPU and the GPU must agree on before a k-means fit."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, to_host
from pyca.analytics.kernels.moments.api import SummaryStats

# A coordinate becomes a 63-bit integer, summed as two 32-bit halves in 64 bits each.
MAX_POINTS = 2**31 - 1

Algorithm = Literal["lloyd", "hamerly", "elkan"]


@dataclass(frozen=True, eq=False)
class Plan:
    """The arrays are float64, on the host."""

    scale: Array  # (batches, d): the power of two that takes each feature to fixed point
    mean: Array  # (batches, d)
    threshold: Array  # (batches,): a fit ends when its centers' squared moves add up to no more
    reach: Array  # (batches, d): no two points or centers differ by more
    max_iter: int
    algorithm: Algorithm

    @property
    def bounded(self) -> bool:
        return self.algorithm != "lloyd"


def make_plan(
    features: SummaryStats, init: Array | None, dtype: Any, max_iter: int, tol: float, algorithm: Algorithm
) -> Plan:
    low, high, mean, variance = to_host(features._records[6:10])  # one copy from a GPU, not four
    d = low.shape[-1]
    limits = np.finfo(dtype)
    smallest, largest = np.sqrt(limits.tiny) / limits.eps, np.sqrt(limits.max / 16 / d)
    # NumPy reduces short axes slowly, so each check first asks a cheaper question.
    reach = high - low
    if reach.min() < smallest and ((reach.max(axis=-1) < smallest) & reach.any(axis=-1)).any():
        raise ValueError(f"the points are so close that squared distances underflow {dtype}; rescale them")
    if init is not None:
        by_center = np.moveaxis(init, -2, 0).copy() if init.ndim > 2 else init
        reach = np.maximum(high, by_center.max(axis=0)) - np.minimum(low, by_center.min(axis=0))
    if reach.max() > largest:
        raise ValueError(f"values are so far apart that squared distances overflow {dtype}; rescale them")
    exponent = np.frexp(np.maximum(-low, high))[1]
    scale = np.ldexp(1.0, np.minimum(62 - exponent, 1000))
    threshold = tol / d * variance.reshape(-1, d).sum(axis=1)
    return Plan(
        scale.reshape(-1, d), mean.reshape(-1, d), threshold, reach.reshape(-1, d), max_iter, algorithm
    )
