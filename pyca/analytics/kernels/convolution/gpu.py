"""The GPU's direct convolution: launching `conv1d.cu`, or `conv1d_short.cu`."""

from functools import lru_cache
from typing import Any, NamedTuple

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div

_STAGE_BYTES = 40 * 1024  # for each 128 threads
_WIDE_BLOCK = (128, 2)  # threads, and runs of four outputs for each
_MOST_SHORT_TAPS, _MOST_SHORT_CHANNELS = 9, 64  # so that a block's weights fit in shared memory
_RING_DEPTH, _RING_ROW = 4, 160  # channels that a warp stages, and values of each


class _Tiling(NamedTuple):
    kernel: Any
    threads: int
    tile: int  # outputs of each filter that a block sums
    group: int  # filters of a block
    staged_bytes: int
    stage_rows: int = 0
    stage_taps: int = 0


def correlate(x: Array, bank: Array, flip: bool, first: int, stride: int, out: Array) -> bool:
    """Do what `cpu.correlate` does. `bank` is contiguous, and so is `out` but for a swap."""
    layout = (x.dtype, x.shape, x.strides, bank.shape, out.shape[2], out.strides, flip, first, stride)
    kernel, block, shared, launches, sizes = _plan(cuda.current_gpu(), *layout)
    fault = cuda.Flag()
    for first_batch, grid in launches:
        kernel(grid, block, (x, bank, out, first_batch, sizes, fault.pointer), shared_mem=shared)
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
) -> tuple[Any, tuple[int], int, list[tuple[int, tuple[int]]], Any]:
    """This is kept, since it takes as long as a small convolution."""
    (count, channels, taps), size = bank_shape, dtype.itemsize
    phases, phase_taps = min(stride, taps), ceil_div(taps, stride)
    dense = stride == 1 and strides[2] == size
    is_short = taps <= _MOST_SHORT_TAPS and 4 <= channels <= _MOST_SHORT_CHANNELS and count >= 4
    if is_short and dense and out_strides[2] == size and times > 256:
        tiling = _short_tiling(dtype, count, channels, taps)
    else:
        tiling = _general_tiling(dtype, count, channels * phases, phase_taps, times, dense)
    kernel, threads, tile, group, staged_bytes, stage_rows, stage_taps = tiling
    shared = max(staged_bytes, size * group * (tile + 4))
    groups, tiles = ceil_div(count, group), ceil_div(times, tile)
    sizes = cuda.struct(
        *(shape[2], *(bytes_apart // size for bytes_apart in strides)),
        *(count, channels, taps, -1 if flip else 1, first, stride),
        *(phases, phase_taps, stage_rows, stage_taps),
        *(times, out_strides[1] // size, out_strides[2] // size, groups, tiles),
    )
    cuda.allow_shared(kernel, shared)
    batches, step = shape[0], max(1, 2**30 // (groups * tiles))
    launches = [(begin, (min(step, batches - begin) * groups * tiles,)) for begin in range(0, batches, step)]
    return kernel, (threads,), shared, launches, sizes


def _general_tiling(dtype: Any, count: int, rows: int, taps: int, times: int, dense: bool) -> _Tiling:
    threads, spans = _WIDE_BLOCK if times > 512 else (32, 1)
    tile, group = 4 * spans * threads, min(32 // dtype.itemsize, 1 << (count - 1).bit_length())
    stage_taps = min(4 * ceil_div(taps, 4), 256)
    row_bytes = dtype.itemsize * (tile + stage_taps * (1 + group))
    stage_rows = max(1, min(rows, _STAGE_BYTES * threads // 128 // row_bytes))
    macros = {"REAL": cuda.c_type(dtype), "THREADS": threads, "GROUP": group, "SPANS": spans, "DENSE": dense}
    kernel = cuda.kernel("convolution/conv1d.cu", "correlate", **macros)
    return _Tiling(kernel, threads, tile, group, stage_rows * row_bytes, stage_rows, stage_taps)


def _short_tiling(dtype: Any, count: int, channels: int, taps: int) -> _Tiling:
    threads, pack = 128, 16 // dtype.itemsize
    group = pack * ceil_div(count, pack * ceil_div(count, 4 * pack))  # even groups of up to four packs
    macros = {"REAL": cuda.c_type(dtype), "THREADS": threads, "GROUP": group, "SPANS": 1, "TAPS": taps}
    kernel = cuda.kernel("convolution/conv1d_short.cu", "correlate_short", DEPTH=_RING_DEPTH, **macros)
    staged = threads // 32 * _RING_DEPTH * _RING_ROW + channels * taps * group
    return _Tiling(kernel, threads, 4 * threads, group, dtype.itemsize * staged)
