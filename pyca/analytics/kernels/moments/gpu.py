"""`summary_stats` on the GPU. `api.py` describes the records."""

from typing import Any

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.common.cuda import Flag, c_type, kernel, launch, multiprocessors

_THREADS = 256
_VALUES_PER_THREAD = 512
_RECORDS_PER_THREAD = 16


def summarise(x: Array, ddof: int) -> tuple[Array, Array]:
    """Reduce the middle axis of (outer, length, inner) to finished records, and flag any NaN or overflow."""
    # Small inputs give each thread less, so that they still fill the GPU.
    share = min(_VALUES_PER_THREAD, 16 * ceil_div(x.size, 16 * 2048 * multiprocessors()))
    function = kernel("moments/moments.cu", "reduce_values", REAL=c_type(x.dtype))
    steps = [stride // x.itemsize for stride in x.strides]
    return _reduce(function, [x, *steps], x.shape, share, ddof, x.dtype)


def merge(parts: Array, ddof: int) -> tuple[Array, Array]:
    """Merge (8, outer, parts, inner) records along the parts, and finish them."""
    function = kernel("moments/moments.cu", "reduce_records", REAL="double")
    return _reduce(function, [parts], parts.shape[1:], _RECORDS_PER_THREAD, ddof, np.float64)


def _reduce(
    function: Any, source: list[Any], shape: tuple[int, ...], share: int, ddof: int, dtype: Any
) -> tuple[Array, Array]:
    cupy = namespace(source[0])
    outer, length, inner = shape
    if outer * inner == 0:
        return cupy.empty((13, 0)), False
    columns = inner if inner <= 64 else 32
    while True:
        lanes = min(_THREADS // columns, 1 << (ceil_div(length, min(share, 16)) - 1).bit_length())
        groups = min(64, _THREADS // (columns * lanes))  # 64 is CUDA's limit on a block's third axis
        parts = ceil_div(length, lanes * share)
        out = cupy.empty((13 if parts == 1 else 8, outer * parts * inner))
        blocks = ceil_div(outer * parts, groups) * ceil_div(inner, columns)
        sizes = (outer, length, inner, lanes * share, ddof)
        if parts == 1:
            not_finite = Flag()
            launch(function, blocks, (columns, lanes, groups), *source, *sizes, out, not_finite.pointer)
            return out, not_finite
        launch(function, blocks, (columns, lanes, groups), *source, *sizes, out, 0)
        function = kernel("moments/moments.cu", "reduce_records", REAL=c_type(dtype))
        source, length = [out], parts
        # Merges are slow in a row, so a few records are spread over all of a block's threads.
        share = min(
            _RECORDS_PER_THREAD, ceil_div(length * outer * ceil_div(inner, columns), _THREADS // columns)
        )
