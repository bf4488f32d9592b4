"""A bank of filters over batches of multichannel series."""

from typing import Literal

import numpy as np

from pyca.analytics import _cuda, _filter_tile
from pyca.analytics._arrays import (
    Array,
    as_floats,
    beside,
    ceil_div,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
)
from pyca.analytics._jit import in_threads
from pyca.analytics._series import refuse_values

_AXES = {"channels_first": "(batch, channel, time)", "channels_last": "(batch, time, channel)"}
_MOST_WEIGHTS = 2**30  # in one filter; the GPU counts them in 32 bits
_ALWAYS_DIRECT = 256  # taps; an FFT lets rounding carry later values into earlier outputs
_TRANSFORM_COST = 400  # one value's trip through an FFT, in bytes of direct multiply-adds
_STAGE_BYTES = 40 * 1024  # for each 128 threads
_WIDE_BLOCK = (128, 2)  # threads, and runs of four outputs for each


def conv1d(
    x: Array,
    filters: Array,
    mode: Literal["same", "valid", "full"] = "same",
    stride: int = 1,
    flip: bool = True,
    layout: Literal["channels_first", "channels_last"] = "channels_first",
) -> Array:
    """Convolve `x` (batch, channel, time) with `filters` (filter, channel, tap), summing over channels.

    The result is (batch, filter, time), in the dtype of `x`. `mode` means what it does in
    `scipy.signal.convolve`, `stride` keeps every so many outputs from the first on, and `flip=False`
    correlates. With `layout="channels_last"`, `x` is (batch, time, channel) and the result is
    (batch, time, filter).
    """
    values = as_floats(x)
    if layout not in _AXES:
        raise ValueError(f'layout must be "channels_first" or "channels_last", not {layout!r}')
    if values.ndim != 3 or 0 in values.shape[1:]:
        raise ValueError(f"x must have shape {_AXES[layout]}, with a channel and a time, not {values.shape}")
    stride = require_integer(stride, "stride", 1)
    if not on_gpu(values):
        return _convolve(values, filters, mode, stride, flip, layout == "channels_last")
    with _cuda.running_on(values, "conv1d"):
        return _convolve(values, filters, mode, stride, flip, layout == "channels_last")


def _convolve(values: Array, filters: Array, mode: str, stride: int, flip: bool, last: bool) -> Array:
    xp = namespace(values)
    x = values.swapaxes(1, 2) if last else values
    given = beside(x, filters, "filters")
    if given.ndim != 3 or given.shape[2] == 0:
        raise ValueError(f"filters must have shape (filter, channel, tap), with a tap, not {given.shape}")
    (batches, channels, length), (count, _, taps) = x.shape, given.shape
    if given.shape[1] != channels:
        raise ValueError(
            f"x has {channels} channels, but filters of shape {given.shape} have {given.shape[1]}"
        )
    if channels * taps > _MOST_WEIGHTS:
        raise ValueError(f"a filter may hold at most {_MOST_WEIGHTS:,} values, not {channels * taps:,}")
    first, span = _extent(mode, length, taps)
    stride = min(stride, span)
    times = ceil_div(span, stride)
    out = xp.empty((batches, times, count) if last else (batches, count, times), x.dtype)
    if out.size == 0:
        return out
    bank, target = given[:, :, ::-1] if flip else given, out.swapaxes(1, 2) if last else out
    if stride > 1:  # otherwise every value reaches an output, where the kernels look for NaN
        require_finite(values)
    direct_cost = times * taps * count * channels * x.itemsize
    transform_cost = _TRANSFORM_COST * (length + taps) * (count + channels + count * channels / 4)
    if taps > _ALWAYS_DIRECT and direct_cost > transform_cost * (8 if on_gpu(x) else 1):
        finite = _by_transform(x, bank, first, stride, target)
    else:
        finite = (_on_gpu if on_gpu(x) else _filter_tile.correlate)(x, bank, first, stride, target)
    if not finite:
        refuse_values(x=values, filters=given)
    return out


def _extent(mode: str, length: int, taps: int) -> tuple[int, int]:
    """Return where in x the first output's window starts, and the number of outputs at stride 1."""
    if mode == "same":
        return -(taps // 2), length
    if mode == "full":
        return 1 - taps, length + taps - 1
    if mode != "valid":
        raise ValueError(f'mode must be "same", "valid" or "full", not {mode!r}')
    if taps > length:
        raise ValueError(
            f'mode "valid" needs at least as many times as taps, but x has {length} and filters {taps}'
        )
    return 0, length - taps + 1


def _by_transform(x: Array, bank: Array, first: int, stride: int, out: Array) -> bool:
    """Do what `_filter_tile.correlate` does, for long filters, by overlap-save."""
    xp, (batches, channels, length), taps = namespace(x), x.shape, bank.shape[2]
    span = (out.shape[2] - 1) * stride + 1
    size = 1 << (min(4 * taps, span + taps - 1) - 1).bit_length()
    fresh = size - taps + 1
    blocks = ceil_div(span, fresh)
    step = max(1, (2**24 if on_gpu(x) else 2**16) // (channels * blocks * size))
    with np.errstate(invalid="ignore", over="ignore"):
        responses = xp.fft.rfft(bank, size).conj()

    @np.errstate(invalid="ignore", over="ignore")
    def run(start: int, stop: int) -> None:
        for begin in range(start, stop, step):
            rows = slice(begin, min(begin + step, stop))
            shape = (rows.stop - begin, channels)
            padded = xp.zeros((*shape, max(blocks * fresh + taps - 1, length - first)), x.dtype)
            padded[:, :, -first : length - first] = x[rows]
            strides = (*padded.strides[:2], fresh * x.itemsize, x.itemsize)
            windows = xp.lib.stride_tricks.as_strided(padded, (*shape, blocks, size), strides)
            # With no scale, NumPy transforms float32 in float64, several times slower.
            spectra = xp.fft.rfft(windows, norm="ortho")
            for f, response in enumerate(responses):
                product = spectra * response[:, None]
                series = xp.fft.irfft(
                    product.sum(axis=1) if channels > 1 else product[:, 0], size, norm="ortho"
                )
                out[rows, f] = series[:, :, :fresh].reshape(shape[0], -1)[:, :span:stride]

    in_threads(run, batches, work=0 if on_gpu(x) else 10 * out.size)
    return bool(xp.isfinite(out).all())


def _on_gpu(x: Array, bank: Array, first: int, stride: int, out: Array) -> bool:
    """Do what `_filter_tile.correlate` does. `bank` and `out` are contiguous, but for a flip or a swap."""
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
    kernel = _cuda.kernel(
        "conv1d.cu", "correlate", REAL=_cuda.c_type(x.dtype), THREADS=threads, GROUP=group, SPANS=spans
    )
    fault = namespace(x).zeros(1, np.int32)
    step = max(1, 2**30 // (groups * tiles))
    for begin in range(0, len(x), step):
        part = x[begin : begin + step]
        _cuda.launch(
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
