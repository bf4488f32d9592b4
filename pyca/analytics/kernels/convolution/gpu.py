"""The GPU's direct convolution: launching `conv1d.cu`."""

from functools import lru_cache
from typing import Any

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div

_STAGE_BYTES = 40 * 1024  # for each 128 threads
_WIDE_BLOCK = (128, 2)  # threads, and runs of four outputs for each


def correlate(x: Array, bank: Array, flip: bool, first: int, stride: int, out: Array) -> bool:
    """Do what `cpu.correlate` does. `bank` is contiguous, and so is `out` but for a swap."""
    layout = (x.dtype, x.shape, x.strides, bank.shape, out.shape[2], out.strides, flip, first, stride)
    kernel, threads, shared, blocks_per_batch, sizes = _plan(cuda.current_gpu(), *layout)
    fault, step = cuda.Flag(), max(1, 2**30 // blocks_per_batch)
    for begin in range(0, len(x), step):
        blocks = min(step, len(x) - begin) * blocks_per_batch
        cuda.launch(kernel, blocks, threads, x, bank, out, begin, sizes, fault.pointer, shared=shared)
    return not fault


@lru_cache(maxsize=64)
def _plan(
    gpu: int,
    dtype: Any,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    bank_shape: tuple[int, ...],
    times: int,
    out_strides: tuple[int, ...],
    flip: bool,
    first: int,
    stride: int,
) -> tuple[Any, int, int, int, Any]:
    """This is kept, since it takes as long as a small convolution."""
    (count, channels, taps), size = bank_shape, dtype.itemsize
    threads, spans = _WIDE_BLOCK if times > 512 else (32, 1)
    group = min(32 // size, 1 << (count - 1).bit_length())
    tile, phases = 4 * spans * threads, min(stride, taps)
    phase_taps = ceil_div(taps, stride)
    stage_taps = min(4 * ceil_div(phase_taps, 4), 256)
    row_bytes = size * (tile + stage_taps * (1 + group))
    stage_rows = max(1, min(channels * phases, _STAGE_BYTES * threads // 128 // row_bytes))
    shared = max(stage_rows * row_bytes, size * group * (tile + 4))
    groups, tiles = ceil_div(count, group), ceil_div(times, tile)
    kernel = cuda.kernel(
        "convolution/conv1d.cu",
        "correlate",
        REAL=cuda.c_type(dtype),
        THREADS=threads,
        GROUP=group,
        SPANS=spans,
        DENSE=stride == 1 and strides[2] == size,
    )
    sizes = cuda.struct(
        *(shape[2], *(bytes_apart // size for bytes_apart in strides)),
        *(count, channels, taps, -1 if flip else 1, first, stride),
        *(phases, phase_taps, stage_rows, stage_taps),
        *(times, out_strides[1] // size, out_strides[2] // size, groups, tiles),
    )
    return kernel, threads, shared, groups * tiles, sizes
