"""Summary statistics in one pass over memory.

Each stretch of data becomes a record of 8 numbers: its count, a pivot near its mean, the sums of the first
four powers of its distances from that pivot, its minimum and its maximum. Records merge by moving both to
a common pivot, so no large offset is ever squared. A finished record has 5 more: the statistics.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from pyca.analytics.kernels.common.arrays import (
    Array,
    adopted,
    as_floats,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
)
from pyca.analytics.kernels.common.cuda import running_on
from pyca.analytics.kernels.moments import gpu

_RECORD = 8


@dataclass(frozen=True, eq=False)
class SummaryStats:
    """Statistics of `n` values each, in float64, shaped like the axes that were not reduced.

    `skewness` and `kurtosis` (3 for a normal) are population values whatever `ddof` is. What is undefined
    is NaN: everything when `n` is 0, the variance when `n <= ddof`, skewness and kurtosis of a constant.
    """

    n: int
    min: Array
    max: Array
    mean: Array
    variance: Array
    std: Array
    skewness: Array
    kurtosis: Array
    ddof: int
    _records: Array = field(repr=False)

    def merge(self, other: "SummaryStats") -> "SummaryStats":
        """Return the statistics of both samples together."""
        if not isinstance(other, SummaryStats):
            raise TypeError(f"can only merge another SummaryStats, not {type(other).__name__}")
        if other.mean.shape != self.mean.shape:
            raise ValueError(f"cannot merge statistics of shapes {self.mean.shape} and {other.mean.shape}")
        if other.ddof != self.ddof:
            raise ValueError(f"cannot merge statistics with ddof {self.ddof} and {other.ddof}")
        if on_gpu(other._records) != on_gpu(self._records):
            raise ValueError("cannot merge statistics on the GPU with statistics on the CPU")
        backend, context = _backend(self._records)
        with context:
            both = namespace(self._records).stack([self._records[:_RECORD], other._records[:_RECORD]], -1)
            records, overflowed = backend.merge(both.reshape(_RECORD, self.mean.size, 2, 1), self.ddof)
            if overflowed:
                raise _overflow()
        return _result(records.reshape(self._records.shape), self.n + other.n, self.ddof)


def summary_stats(x: Array, axis: int | tuple[int, ...] | None = None, ddof: int = 0) -> SummaryStats:
    """Return the count, range and first four moments of `x` along `axis` (by default, of all of it)."""
    ddof = require_integer(ddof, "ddof", 0)
    x = adopted(x)
    backend, context = _backend(x)
    with context:
        x = as_floats(x)
        axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim, "axis")
        if x.size == 0:
            shape = [length for index, length in enumerate(x.shape) if index not in axes]
            records, overflowed = backend.merge(namespace(x).zeros((_RECORD, math.prod(shape), 1, 1)), ddof)
            records = records.reshape(len(records), *shape)
        else:
            records, overflowed = _reduce(backend, x, axes, ddof)
        result = _result(records, math.prod(x.shape[index] for index in axes), ddof)
        if overflowed:  # asked last, since on a GPU this waits for the kernels
            require_finite(x)
            raise _overflow()
    return result


def _backend(x: Array) -> tuple[Any, AbstractContextManager[None]]:
    if on_gpu(x):
        return gpu, running_on(x, "summary_stats")
    from pyca.analytics.kernels.moments import cpu

    return cpu, nullcontext()


def _reduce(backend: Any, x: Array, axes: tuple[int, ...], ddof: int) -> tuple[Array, Array]:
    """Reduce the longest run of neighbouring axes where it lies in memory, then merge over the others."""
    if len(axes) == x.ndim and x.flags.c_contiguous:  # the two commonest calls need no planning
        records, overflowed = backend.summarise(x.reshape(1, -1, 1), ddof)
        return records.reshape(-1), overflowed
    if len(axes) == 1 and x.flags.c_contiguous:
        before, after = x.shape[: axes[0]], x.shape[axes[0] + 1 :]
        records, overflowed = backend.summarise(x.reshape(math.prod(before), -1, math.prod(after)), ddof)
        return records.reshape(-1, *before, *after), overflowed
    order = sorted(range(x.ndim), key=lambda index: -abs(x.strides[index] or math.inf))
    shape = [x.shape[index] for index in order]
    runs = [(0, 0)]
    for position, index in enumerate(order):
        if index in axes:
            runs.append((runs[-1][0] if runs[-1][1] == position else position, position + 1))
    start, stop = max(reversed(runs), key=lambda run: math.prod(shape[run[0] : run[1]]))
    view = x.transpose(order).reshape(math.prod(shape[:start]), math.prod(shape[start:stop]), -1)
    records, overflowed = backend.summarise(view, ddof)

    left = order[:start] + order[stop:]
    records = records.reshape(-1, *shape[:start], *shape[stop:])
    kept = sorted(set(left) - set(axes))
    unmerged = [index for index in left if index in axes]
    records = records.transpose(0, *(1 + left.index(index) for index in kept + unmerged))
    if unmerged and not overflowed:
        kept_shape = [x.shape[index] for index in kept]
        parts = namespace(x).ascontiguousarray(records[:_RECORD])
        records, overflowed = backend.merge(parts.reshape(_RECORD, math.prod(kept_shape), -1, 1), ddof)
        records = records.reshape(-1, *kept_shape)
    return records, overflowed


def _result(records: Array, n: int, ddof: int) -> SummaryStats:
    low, high, mean, variance, std, skewness, kurtosis = (records[row] for row in range(6, 13))
    return SummaryStats(n, low, high, mean, variance, std, skewness, kurtosis, ddof, records)


def _overflow() -> ValueError:
    limit = np.finfo(np.float64).max ** 0.25
    return ValueError(f"values are too far apart: powers of a spread near {limit:.0e} overflow; rescale them")
