"""The fastest that this machine moves bytes and multiplies, measured to put beside a kernel's time."""

from functools import cache

import numpy as np

from benchmarks.timing import duration, seconds
from pyca.analytics.kernels.common.jit import in_threads


@cache
def bytes_per_second(xp):
    """Bytes read and written by a copy, on every core."""
    source = xp.ones(2**24 if xp is np else 2**28)
    target = xp.empty_like(source)

    def copy(start, stop):
        target[start:stop] = source[start:stop]

    if xp is np:
        return 2 * source.nbytes / seconds(lambda: in_threads(copy, source.size, work=source.size))
    return 2 * source.nbytes / seconds(lambda: copy(0, source.size), gpu=True)


@cache
def multiply_adds_per_second(xp):
    """In a float32 matrix product, without tensor cores."""
    size = 1536 if xp is np else 8192
    matrix = xp.asarray(np.random.default_rng(0).random((size, size), np.float32))
    return size**3 / seconds(lambda: matrix @ matrix, gpu=xp is not np, repeats=3)


def ceiling(xp, moved, multiply_adds=0):
    """Describe the larger of the times to move these bytes and to do these multiply-adds."""
    memory = moved / bytes_per_second(xp)
    arithmetic = multiply_adds and multiply_adds / multiply_adds_per_second(xp)
    return f"{duration(max(memory, arithmetic))} ({'memory' if memory > arithmetic else 'arithmetic'})"
