"""The GPU's direct convolution: launching `conv1d.cu`."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace

_STAGE_BYTES = 40 * 1024  # for each 128 threads
_WIDE_BLOCK = (128, 2)  # threads, and runs of four outputs for each


def correlate(x: Array, bank: Array, first: int, stride: int, out: Array) -> bool:
    """Do what `cpu.correlate` does. `bank` and `out` are contiguous, but for a flip or a swap."""
    (count, channels, taps), times, size = bank.shape, out.shape[2], x.itemsize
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
        REAL=cuda.c_type(x.dtype),
        THREADS=threads,
        GROUP=group,
        SPANS=spans,
    )
    fault = namespace(x).zeros(1, np.int32)
    step = max(1, 2**30 // (groups * tiles))
    for begin in range(0, len(x), step):
        part = x[begin : begin + step]
        cuda.launch(
            kernel,
            len(part) * groups * tiles,
            threads,
            *(part, x.shape[2], *(bytes_apart // size for bytes_apart in x.strides)),
            *(bank, count, channels, taps, bank.strides[2] // size, first, stride),
            *map(np.int32, (phases, phase_taps, stage_rows, stage_taps)),
            *(out[begin:], times, out.strides[1] // size, out.strides[2] // size),
            *(np.uint32(groups), np.uint32(tiles), fault),
            shared=shared,
        )
    return not fault.item()
