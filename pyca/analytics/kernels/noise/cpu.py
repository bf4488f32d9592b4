"""The noise level on the CPU."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import in_threads, jit
from pyca.analytics.kernels.noise.wavelet import SIGMAS_PER_DEVIATION, TAPS, detail_count

_CACHED_VALUES = 32_768
_LONG = 8192  # values in a series, from which NumPy selects faster

_helper = jit(_nrt=False, no_cpython_wrapper=True)


def noise_on_cpu(rows: Array) -> Array:
    """Return the noise of each row, or NaN where a row is not finite."""
    noise = np.empty(len(rows), rows.dtype)
    in_threads(_measure_range, len(rows), rows, noise, work=10 * rows.size)
    return noise


def _measure_range(start: int, stop: int, rows: Array, noise: Array) -> None:
    details, taps = np.empty(detail_count(rows.shape[1]), rows.dtype), np.array(TAPS, rows.dtype)
    step = max(1, _CACHED_VALUES // rows.shape[1])
    for first in range(start, stop, step):
        part = slice(first, min(first + step, stop))
        # One compiled kernel serves every layout, and overlapping windows are copied a few at a time.
        values = np.require(rows[part], requirements=["C", "W"])
        if rows.shape[1] < _LONG:
            _measure_rows(values, taps, details, noise[part])
        else:
            noise[part] = [_measure_long(row, taps, details) for row in values]


def _measure_long(row: Array, taps: Array, details: Array) -> float:
    if not _filter(row, taps, details):
        return np.nan
    with np.errstate(over="ignore"):
        np.abs(np.subtract(details, _long_median(details), out=details), out=details)
        return _long_median(details) * SIGMAS_PER_DEVIATION


def _long_median(values: Array) -> float:
    middle = len(values) // 2
    values.partition(middle)
    lower = values[middle] if len(values) % 2 else values[:middle].max()
    return float(lower) / 2 + float(values[middle]) / 2


@jit(_nrt=False)
def _measure_rows(rows: Array, taps: Array, details: Array, noise: Array) -> None:
    for row in range(len(rows)):
        if not _filter(rows[row], taps, details):
            noise[row] = np.nan
            continue
        centre = _median(details)
        for k in range(len(details)):
            details[k] = abs(details[k] - centre)
        noise[row] = _median(details) * SIGMAS_PER_DEVIATION


@_helper
def _median(values: Array) -> float:
    """Quickselect, reordering `values`. It partitions without branches, which noise would mispredict."""
    one, low, high = np.uint64(1), np.uint64(0), np.uint64(len(values))
    middle, random = high >> one, np.uint64(1)
    while high - low > one:
        random = random * np.uint64(6364136223846793005) + one
        size, bits = high - low, np.uint64(32)
        place = low + ((random >> bits) * size >> bits)
        a, b, c = values[place], values[low + (size >> one)], values[low + high - one - place]
        pivot = max(min(a, b), min(max(a, b), c))
        split = low
        for i in range(low, high):
            value = values[i]
            values[i], values[split] = values[split], value
            split += np.uint64(value < pivot)
        if split == low:  # the pivot is the least: set all of its copies aside
            for i in range(low, high):
                value = values[i]
                values[i], values[split] = values[split], value
                split += np.uint64(value <= pivot)
            if middle < split:
                break
        low, high = (low, split) if middle < split else (split, high)
    upper = lower = values[middle]
    if len(values) % 2 == 0 and low == middle:
        lower = values[0]
        for i in range(middle):
            lower = max(lower, values[i])
    median: float = lower / 2 + upper / 2
    return median


@_helper
def _detail(x0: float, x1: float, x2: float, x3: float, x4: float, x5: float, taps: Array) -> float:
    d0, d1, d2, d3, d4 = x1 - x0, x2 - x1, x3 - x2, x4 - x3, x5 - x4
    e0, e1, e2, e3 = d1 - d0, d2 - d1, d3 - d2, d4 - d3
    detail: float = taps[0] * (e1 - e0) + taps[1] * (e2 - e1) + taps[2] * (e3 - e2)
    return detail


@_helper
def _mirror(index: int, length: int) -> int:
    while not 0 <= index < length:
        index = -1 - index if index < 0 else 2 * length - 1 - index
    return index


@jit(_nrt=False)
def _filter(x: Array, taps: Array, details: Array) -> bool:
    """Fill `details`, and say whether all are finite."""
    length, count = len(x), len(details)
    inner = max(0, length // 2 - 2)
    for k in range(inner):
        i = 2 * k
        details[k + 2] = _detail(x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4], x[i + 5], taps)
    for edge in range(count - inner):
        k = edge if edge < 2 else edge + inner
        i = 2 * k - 4
        x0, x1, x2 = x[_mirror(i, length)], x[_mirror(i + 1, length)], x[_mirror(i + 2, length)]
        x3, x4, x5 = x[_mirror(i + 3, length)], x[_mirror(i + 4, length)], x[_mirror(i + 5, length)]
        details[k] = _detail(x0, x1, x2, x3, x4, x5, taps)
    finite = True
    for k in range(count):
        finite &= abs(details[k]) < np.inf
    return finite
