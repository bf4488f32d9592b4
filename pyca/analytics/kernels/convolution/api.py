"""A bank of filters over batches of multichannel series."""

from typing import Literal

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import (
    Array,
    as_floats,
    beside,
    ceil_div,
    namespace,
    require_finite,
    require_integer,
)
from pyca.analytics.kernels.common.series import refuse_values
from pyca.analytics.kernels.convolution import cpu, gpu, transform

_AXES = {"channels_first": "(batch, channel, time)", "channels_last": "(batch, time, channel)"}
_MOST_WEIGHTS = 2**30  # in one filter; the GPU counts them in 32 bits
_ALWAYS_DIRECT = 256  # taps; an FFT lets rounding carry later values into earlier outputs
_TRANSFORM_COST = 400  # one value's trip through an FFT, in bytes of direct multiply-adds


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
    with cuda.running_on(values, "conv1d"):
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
    out = xp.ndarray((batches, times, count) if last else (batches, count, times), x.dtype)
    if out.size == 0:
        return out
    target = out.swapaxes(1, 2) if last else out
    if stride > 1:  # otherwise every value reaches an output, where the kernels look for NaN
        require_finite(values)
    is_direct = taps <= _ALWAYS_DIRECT or _direct_is_cheaper(x, given, times)
    if is_direct and xp is not np:
        finite = gpu.correlate(x, given, flip, first, stride, target)
    else:
        bank = given[:, :, ::-1] if flip else given
        finite = (cpu if is_direct else transform).correlate(x, bank, first, stride, target)
    if not finite:
        refuse_values(x=values, filters=given)
    return out


def _direct_is_cheaper(x: Array, filters: Array, times: int) -> bool:
    count, channels, taps = filters.shape
    direct_cost = times * taps * count * channels * x.itemsize
    transform_cost = _TRANSFORM_COST * (x.shape[2] + taps) * (count + channels + count * channels / 4)
    return bool(direct_cost <= transform_cost * (1 if namespace(x) is np else 8))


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
