"""Checks shared by the kernels that take a batch of series."""

import math
from typing import NoReturn

from pyca.analytics.kernels.common.arrays import Array, as_floats, require_finite

LONGEST = 2**29  # the kernels pack a position and a sign into 32 bits


def as_series(x: object) -> Array:
    """Return `x` as floats of shape (..., time), with at least one value in each series."""
    series = as_floats(x)
    if series.ndim == 0 or series.shape[-1] == 0:
        raise ValueError(f"x must have shape (..., time) with time at least 1, not shape {series.shape}")
    if series.shape[-1] > LONGEST:
        raise ValueError(f"a series may hold at most {LONGEST:,} values, not {series.shape[-1]:,}")
    return series


def as_rows(series: Array) -> Array:
    """Flatten the batch axes. This copies only what a reshape cannot view, so windows stay views."""
    return series.reshape(math.prod(series.shape[:-1]), series.shape[-1])


def refuse_values(**inputs: Array) -> NoReturn:
    """Explain a result that is not finite."""
    for name, values in inputs.items():
        require_finite(values, name)
    dtype = next(iter(inputs.values())).dtype
    raise ValueError(f"the values of {' and '.join(inputs)} are too large: the result overflows {dtype}")
