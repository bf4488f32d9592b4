"""The CPU's direct convolution: tiles of filters by times, summed in vector registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pyca.analytics.kernels.common.arrays import Array, ceil_div
from pyca.analytics.kernels.common.jit import in_threads, jit

_VECTOR_BYTES = 32
_SUMS = 12  # vectors of sums in a tile; with its operands they fill the 16 registers of AVX2
_GROUP = 4  # filters in a tile
_STAGED_BYTES = 24 * 1024  # input that every filter reads while it is in the first-level cache


def correlate(x: Array, filters: Array, first: int, stride: int, out: Array) -> bool:
    """Set out[b, f, t] to the sum of filters[f, c, k]·x[b, c, first + t·stride + k], with zeros outside x.

    `x` and `out` may have any strides. Every output adds its terms in the same order.
    Return whether all of them are finite.
    """
    count, channels, taps = filters.shape
    # Each channel is staged as one row per phase of the stride, which makes every load contiguous.
    phases, tile = min(stride, taps), _SUMS * _VECTOR_BYTES // x.itemsize
    fitting = _STAGED_BYTES // (x.itemsize * max(channels * phases, _GROUP)) // tile
    times = tile * max(1, min(fitting, ceil_div(out.shape[2], tile)))
    width = times + (taps - 1) // stride
    tap = np.arange(taps)
    offsets = ((np.arange(channels)[:, None] * phases + tap % stride) * width + tap // stride).ravel()
    weights = np.array(filters.reshape(count, -1), order="C")

    finite = []

    def run(start: int, stop: int) -> None:
        staged = np.empty((channels, phases, width), x.dtype)
        sums = np.empty((_GROUP, times), x.dtype)
        finite.append(_correlate_tiles(start, stop, x, weights, offsets, first, stride, staged, sums, out))

    in_threads(run, len(x) * ceil_div(out.shape[2], times), work=out.size * (2 + offsets.size / 8))
    return all(finite)


def _tile(filters: int) -> Any:
    """Build the innermost loop for this many filters. LLVM would keep an array of sums in memory."""
    vectors = _SUMS // filters

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        staged, weights, offsets, sums = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments[:4], strict=True)
        )
        first_filter, time = arguments[4:]
        real = signature.args[0].dtype
        lanes = 8 * _VECTOR_BYTES // real.bitwidth
        vector = ir.VectorType(context.get_value_type(real), lanes)
        zeros, all_first = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        terms, row_length = offsets.nitems, builder.extract_value(sums.shape, 1)

        def vector_at(array: Any, index: Any, number: int) -> Any:
            address = builder.gep(array.data, [builder.add(index, index.type(number * lanes))])
            return builder.bitcast(address, vector.as_pointer())

        totals = [[cgutils.alloca_once_value(builder, zeros) for _ in range(vectors)] for _ in range(filters)]
        with cgutils.for_range(builder, terms) as term:
            start = builder.add(time, builder.load(builder.gep(offsets.data, [term.index])))
            values = [builder.load(vector_at(staged, start, v), align=1) for v in range(vectors)]
            for f, row in enumerate(totals):
                place = builder.add(builder.mul(builder.add(first_filter, time.type(f)), terms), term.index)
                weight = builder.load(builder.gep(weights.data, [place]))
                spread = builder.insert_element(zeros, weight, ir.IntType(32)(0))
                spread = builder.shuffle_vector(spread, zeros, all_first)
                for value, total in zip(values, row, strict=True):
                    product = builder.fmul(value, spread, flags=("contract",))
                    builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        for f, row in enumerate(totals):
            start = builder.add(time, builder.mul(row_length, time.type(f)))
            for v, total in enumerate(row):
                builder.store(builder.load(total), vector_at(sums, start, v), align=1)

    def declare(_: Any, staged: Any, weights: Any, offsets: Any, sums: Any, first: Any, time: Any) -> Any:
        return types.void(staged, weights, offsets, sums, types.intp, types.intp), generate

    return intrinsic(declare)


_sum_group, _sum_single = _tile(_GROUP), _tile(1)


@jit(_nrt=False)
def _correlate_tiles(
    start: int,
    stop: int,
    x: Array,
    weights: Array,
    offsets: Array,
    first: int,
    stride: int,
    staged: Array,
    sums: Array,
    out: Array,
) -> bool:
    finite = True
    channels, phases, width = staged.shape
    length, times = x.shape[2], sums.shape[1]
    tiles = (out.shape[2] + times - 1) // times
    for task in range(start, stop):
        batch, begin = task // tiles, task % tiles * times
        for channel in range(channels):
            for phase in range(phases):
                origin, row = first + begin * stride + phase, staged[channel, phase]
                low = min(width, max(0, (stride - 1 - origin) // stride))
                high = max(low, min(width, (length - origin + stride - 1) // stride))
                row[:low] = 0
                row[high:] = 0
                if stride == 1:  # a constant stride lets the copy vectorise
                    for i in range(np.uint64(high - low)):
                        row[np.uint64(low) + i] = x[batch, channel, np.uint64(origin + low) + i]
                else:
                    for j in range(low, high):
                        row[j] = x[batch, channel, origin + j * stride]
        wanted, done = min(times, out.shape[2] - begin), 0
        while done < len(weights):
            group = _GROUP if len(weights) - done >= _GROUP else 1
            for time in range(0, wanted, _SUMS // group * _VECTOR_BYTES // x.itemsize):
                if group == 1:
                    _sum_single(staged, weights, offsets, sums, done, time)
                else:
                    _sum_group(staged, weights, offsets, sums, done, time)
            for f in range(group):
                for i in range(np.uint64(wanted)):
                    out[batch, done + f, np.uint64(begin) + i] = sums[f, i]
                    finite &= abs(sums[f, i]) < np.inf
            done += group
    return finite
