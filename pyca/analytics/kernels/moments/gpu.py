"""`summary_stats` on the GPU. `api.py` describes the records."""

from functools import lru_cache
from typing import Any, NamedTuple

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace

_THREADS = 256
_VALUES_PER_THREAD = 512
_RECORDS_PER_THREAD = 16


class _Step(NamedTuple):
    function: Any
    grid: tuple[int]
    block: tuple[int, int, int]
    sizes: Any
    out_shape: tuple[int, int]


def summarise(x: Array, ddof: int) -> tuple[Array, Array]:
    """Reduce the middle axis of (outer, length, inner) to finished records, and flag any NaN or overflow."""
    return _reduce(x, _plan(cuda.current_gpu(), x.dtype, x.shape, x.strides, ddof))


def merge(parts: Array, ddof: int) -> tuple[Array, Array]:
    """Merge (8, outer, parts, inner) records along the parts, and finish them."""
    if parts.shape[1] * parts.shape[3] == 0:
        return namespace(parts).empty((13, 0)), False
    return _reduce(parts, _plan(cuda.current_gpu(), parts.dtype, parts.shape[1:], None, ddof))


def _reduce(source: Array, steps: list[_Step]) -> tuple[Array, Array]:
    cupy = namespace(source)
    for function, grid, block, sizes, out_shape in steps[:-1]:
        out = cupy.ndarray(out_shape)
        function(grid, block, (source, sizes, out, 0))
        source = out
    function, grid, block, sizes, out_shape = steps[-1]
    out, not_finite = cupy.ndarray(out_shape), cuda.Flag()
    function(grid, block, (source, sizes, out, not_finite.pointer))
    return out, not_finite


@lru_cache(maxsize=256)
def _plan(
    gpu: int, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...] | None, ddof: int
) -> list[_Step]:
    """The launches for values with these strides, or else for records. The GPU waits for this, so it is kept."""
    outer, length, inner = shape
    if strides is None:
        name, share, apart = "reduce_records", _RECORDS_PER_THREAD, [0, 0, 0]
    else:
        name, apart = "reduce_values", [stride // dtype.itemsize for stride in strides]
        # Small inputs give each thread less, so that they still fill the GPU.
        share = min(
            _VALUES_PER_THREAD, 16 * ceil_div(outer * length * inner, 16 * 2048 * cuda.multiprocessors())
        )
    columns, steps = inner if inner <= 64 else 32, []
    while True:
        lanes = min(_THREADS // columns, 1 << (ceil_div(length, min(share, 16)) - 1).bit_length())
        groups = min(64, _THREADS // (columns * lanes))  # 64 is CUDA's limit on a block's third axis
        parts, strips = ceil_div(length, lanes * share), ceil_div(inner, columns)
        function = cuda.kernel("moments/moments.cu", name, REAL=cuda.c_type(dtype))
        sizes = cuda.struct(*apart, outer, length, inner, lanes * share, parts, strips, min(ddof, 2**62))
        grid, out_shape = (
            (ceil_div(outer * parts, groups) * strips,),
            (13 if parts == 1 else 8, outer * parts * inner),
        )
        steps.append(_Step(function, grid, (columns, lanes, groups), sizes, out_shape))
        if parts == 1:
            return steps
        name, length = "reduce_records", parts
        # Merges are slow in a row, so a few records are spread over all of a block's threads.
        share = min(_RECORDS_PER_THREAD, ceil_div(length * outer * strips, _THREADS // columns))
