"""What the CPU and the GPU must agree on before a k-means fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyca.analytics._arrays import Array, namespace, to_host
from pyca.analytics.moments import SummaryStats

# A coordinate becomes a 63-bit integer, summed as two 32-bit halves in 64 bits each.
MAX_POINTS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Plan:
    """The arrays are float64, on the host."""

    scale: Array  # (batches, d): the power of two that takes each feature to fixed point
    mean: Array  # (batches, d)
    threshold: Array  # (batches,): a fit ends when its centers' squared moves add up to no more
    max_iter: int
    bounded: bool  # whether to keep triangle-inequality bounds


def make_plan(
    features: SummaryStats, init: Array | None, dtype: Any, max_iter: int, tol: float, bounded: bool
) -> Plan:
    fields = [features.min, features.max, features.mean, features.variance]
    low, high, mean, variance = to_host(namespace(features.mean).stack(fields))
    d = low.shape[-1]
    limits = np.finfo(dtype)
    reach = high - low
    widest = reach.max(axis=-1)
    if ((widest > 0) & (widest < np.sqrt(limits.tiny) / limits.eps)).any():
        raise ValueError(f"the points are so close that squared distances underflow {dtype}; rescale them")
    if init is not None:
        reach = np.maximum(high, init.max(axis=-2)) - np.minimum(low, init.min(axis=-2))
    if reach.max() > np.sqrt(limits.max / 16 / d):
        raise ValueError(f"values are so far apart that squared distances overflow {dtype}; rescale them")
    exponent = np.frexp(np.maximum(-low, high))[1]
    scale = np.ldexp(1.0, np.minimum(62 - exponent, 1000))
    threshold = tol / d * variance.reshape(-1, d).sum(axis=1)
    return Plan(scale.reshape(-1, d), mean.reshape(-1, d), threshold, max_iter, bounded)
