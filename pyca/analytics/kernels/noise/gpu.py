"""The noise level on a GPU: launching `noise.cu`."""

from typing import Any

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.noise.wavelet import SIGMAS_PER_DEVIATION, TAPS, detail_count

_REGISTER_SHAPES = ((32, 5), (32, 17), (64, 17), (256, 17), (512, 17))  # threads, and details for each
_DIGIT_BITS = 11


def noise_on_gpu(rows: Array) -> Array:
    """Return the noise of each row, or NaN where a row is not finite, without waiting for the GPU."""
    xp = namespace(rows)
    rows, (count, length) = xp.ascontiguousarray(rows), rows.shape
    details = detail_count(length)
    if count == 0:
        return xp.empty(0, rows.dtype)
    for threads, items in _REGISTER_SHAPES:
        if details <= threads * items and threads * items * rows.itemsize < cuda.DEFAULT_SHARED_BYTES:
            noise = xp.empty(count, rows.dtype)
            kernel = _kernel("short_rows", rows, threads, items)
            cuda.launch(kernel, min(count, 2**30), threads, rows, count, length, noise)
            return noise
    return _select_in_passes(rows)


def _select_in_passes(rows: Array) -> Array:
    xp, (count, length) = namespace(rows), rows.shape
    size = detail_count(length)
    parts = min(ceil_div(size, 4096), ceil_div(8 * cuda.multiprocessors(), count))
    noise, details = xp.zeros(count, rows.dtype), xp.empty((count, size), rows.dtype)
    searches = xp.zeros((2, count, 2, 2), np.uint64)
    tallies = xp.zeros((count, 2, 2**_DIGIT_BITS), np.uint32)
    write, tally, choose, finish = (
        _kernel(name, rows, 256, 1)
        for name in ("write_details", "tally_digits", "choose_digits", "add_medians")
    )
    cuda.launch(write, count * parts, 256, rows, length, parts, details, noise)
    centres, deviations = searches
    for search in (centres, deviations):
        for shift in reversed(range(0, 8 * rows.itemsize, _DIGIT_BITS)):
            cuda.launch(tally, count * parts, 256, details, size, parts, centres, search, shift, tallies)
            cuda.launch(choose, 2 * count, 256, size, search, shift, tallies)
    cuda.launch(finish, ceil_div(count, 256), 256, deviations, count, noise)
    return noise


def _kernel(name: str, rows: Array, threads: int, items: int) -> Any:
    return cuda.kernel(
        "noise/noise.cu",
        name,
        REAL=cuda.c_type(rows.dtype),
        KEY="unsigned" if rows.itemsize == 4 else "unsigned long long",
        THREADS=threads,
        ITEMS=items,
        TAPS=", ".join(map(repr, TAPS)),
        SIGMAS_PER_DEVIATION=SIGMAS_PER_DEVIATION,
        DIGIT_BITS=_DIGIT_BITS,
    )
