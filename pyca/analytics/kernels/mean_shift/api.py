"""Mean shift: every point climbs a Gaussian density estimate, and those that meet share a mode."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pyca.analytics.kernels.common.arrays import (
    Array,
    adopted,
    as_floats,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
    to_host,
)
from pyca.analytics.kernels.common.cuda import running_on
from pyca.analytics.kernels.mean_shift import cpu, gpu

# One bandwidth, in the units where the kernel is 2 ** -(squared distance).
BANDWIDTH = math.sqrt(math.log2(math.e) / 2)


@dataclass(frozen=True, eq=False)
class MeanShiftResult:
    centers: Array  # (modes, d), in the dtype of x, densest first
    labels: Array  # (n,), int32: the mode that each point climbed to
    n_iter: int  # the steps that the slowest point took
    converged: bool  # False if `max_iter` stopped a point


def mean_shift(
    x: Array, bandwidth: float, *, weights: Array | None = None, max_iter: int = 1000, tol: float = 1e-4
) -> MeanShiftResult:
    """Find the modes of the (n, d) or (n,) points `x`, smoothed by a Gaussian whose sigma is `bandwidth`.

    A point stops when its last step, and the way left at its rate of slowing, are both within `tol`
    bandwidths. A mode within one bandwidth of a denser one joins it. Each step takes time in n squared,
    and memory in n.
    """
    if not isinstance(bandwidth, Real) or not 0 < bandwidth < math.inf:
        raise ValueError(f"bandwidth must be a finite number above 0, not {bandwidth!r}")
    if not isinstance(tol, Real) or not 0 <= tol < math.inf:
        raise ValueError(f"tol must be a finite number, 0 or more, not {tol!r}")
    max_iter = require_integer(max_iter, "max_iter", 1)
    x = adopted(x)
    with running_on(x, "mean_shift"):
        x = as_floats(x)
        if x.ndim not in (1, 2) or x.size == 0:
            raise ValueError(f"x must have shape (points, features) or (points,), not empty, not {x.shape}")
        if x.size >= 2**31:
            raise ValueError(f"x of shape {x.shape} is too large: mean_shift takes fewer than 2**31 values")
        require_finite(x)
        x, xp = x.reshape(len(x), -1), namespace(x)
        # About a middle point, so that an offset costs no digits and an outlier moves nothing.
        origin = np.median(to_host(x[:: 1 + len(x) // 1024]).astype(np.float64), axis=0)
        unit = float(bandwidth) / BANDWIDTH
        with np.errstate(over="ignore"):
            points = (x - xp.asarray(origin)) / unit
        if not xp.abs(points).max() < np.finfo(x.dtype).max / 4:
            raise ValueError(f"bandwidth {bandwidth} is too small for the spread of x in {x.dtype}")
        points = points.astype(x.dtype, order="C")
        climb = gpu.climb if on_gpu(x) else cpu.climb
        ends, density, n_iter, converged = climb(
            points, _handicaps(x, weights), max_iter, float(tol) * BANDWIDTH
        )
        ends = to_host(ends).astype(np.float64)
        peaks, labels = cpu.merge_modes(ends, to_host(density), BANDWIDTH)
        centers = (ends[peaks] * unit + origin).astype(x.dtype)
        return MeanShiftResult(xp.asarray(centers), xp.asarray(labels), n_iter, converged)


def _handicaps(x: Array, weights: Array | None) -> Array:
    """Return -log2 of the relative weights: added to a squared distance, it weighs a point for free."""
    xp = namespace(x)
    if weights is None:
        return xp.zeros(len(x), x.dtype)
    weights = to_host(as_floats(weights, "weights")).astype(np.float64)
    if weights.shape != (len(x),):
        raise ValueError(f"weights must have shape {(len(x),)}, one for each point, not {weights.shape}")
    require_finite(weights, "weights")
    if weights.min() < 0:
        raise ValueError(f"weights must not be negative, but weights[{weights.argmin()}] is {weights.min()}")
    if weights.max() == 0:
        raise ValueError("weights are all zero")
    with np.errstate(divide="ignore"):
        return xp.asarray(-np.log2(weights / weights.max()), dtype=x.dtype)
