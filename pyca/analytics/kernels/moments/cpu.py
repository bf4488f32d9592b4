"""`summary_stats` on the CPU. `api.py` describes the records."""

import math
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyca.analytics.kernels.common.arrays import Array, ceil_div
from pyca.analytics.kernels.common.jit import in_threads, inner, jit
from pyca.analytics.kernels.common.simd import (
    LANES,
    fma,
    greatest,
    least,
    load,
    read,
    splat,
    store,
    total,
    where_less,
    widen,
    write,
)

Record: TypeAlias = tuple[float, float, float, float, float, float, float, float]

# A stretch is summed about its first value, which costs at most a factor of its length in accuracy.
_STRETCH = 128
# Work is split by size, not by thread count, so that results do not depend on the machine.
_PART = 1 << 16


def summarise(x: Array, ddof: int) -> tuple[Array, bool]:
    """Reduce the middle axis of (outer, length, columns) to finished records, and flag any NaN or overflow."""
    outer, length, columns = x.shape
    unit_stride = x.strides[2 if columns > 1 else 1] == x.itemsize
    if not (unit_stride and x.flags.aligned and min(x.strides) >= 0):
        x = np.ascontiguousarray(x)
    outer_step, step = x.strides[0] // x.itemsize, x.strides[1] // x.itemsize
    extent = (outer - 1) * outer_step + (length - 1) * step + columns
    flat = as_strided(x, (extent,), (x.itemsize,), writeable=False)
    span = max(_PART // columns, 4 * _STRETCH)
    parts = np.zeros((8, outer, ceil_div(length, span), columns))
    tasks = outer * parts.shape[2]
    if columns == 1:
        in_threads(_sum_rows, tasks, flat, outer_step, length, span, parts, work=x.size)
    else:
        in_threads(_sum_columns, tasks, flat, outer_step, step, length, span, parts, work=x.size)
    return merge(parts, ddof)


def merge(parts: Array, ddof: int) -> tuple[Array, bool]:
    """Merge (8, outer, parts, columns) records along the parts, and finish them."""
    records = np.empty((13, parts.shape[1] * parts.shape[3]))
    in_threads(_finish, records.shape[1], parts, ddof, records, work=8 * parts.size)
    return records, not np.isfinite(records[5]).all()


@inner()
def _moved(record: Record, pivot: float) -> tuple[float, float, float, float]:
    """Return the record's sums about another pivot, by the binomial theorem."""
    n, old, s1, s2, s3, s4, _, _ = record
    by = old - pivot
    return (
        s1 + by * n,
        s2 + by * (2.0 * s1 + by * n),
        s3 + by * (3.0 * s2 + by * (3.0 * s1 + by * n)),
        s4 + by * (4.0 * s3 + by * (6.0 * s2 + by * (4.0 * s1 + by * n))),
    )


@inner()
def _merged(a: Record, b: Record) -> Record:
    if b[0] == 0.0:
        return a
    if a[0] == 0.0:
        a = (0.0, b[1], 0.0, 0.0, 0.0, 0.0, b[6], b[7])
    n = a[0] + b[0]
    pivot = a[1] + (a[2] + b[2] + b[0] * (b[1] - a[1])) / n
    a1, a2, a3, a4 = _moved(a, pivot)
    b1, b2, b3, b4 = _moved(b, pivot)
    low, high = a[6] if a[6] < b[6] else b[6], a[7] if a[7] > b[7] else b[7]
    return n, pivot, a1 + b1, a2 + b2, a3 + b3, a4 + b4, low, high


@inner()
def _record_at(records: Array, at: int) -> Record:
    gap = records.size // 8
    return (
        read(records, at),
        read(records, at + gap),
        read(records, at + 2 * gap),
        read(records, at + 3 * gap),
        read(records, at + 4 * gap),
        read(records, at + 5 * gap),
        read(records, at + 6 * gap),
        read(records, at + 7 * gap),
    )


@inner(forceinline=True)
def _sum_lanes(x: Array, at: int, step: int, count: int, pivot: Array) -> tuple[Array, ...]:
    """Return each lane's four power sums, minimum and maximum over `count` vectors, `step` apart."""
    s1 = s2 = s3 = s4 = splat(0.0)
    low = high = pivot
    for index in range(count):
        value = widen(load(x, at + index * step))
        offset = value - pivot
        square = offset * offset
        s1, s2, s3, s4 = s1 + offset, s2 + square, fma(square, offset, s3), fma(square, square, s4)
        low, high = where_less(value, low, value, low), where_less(high, value, value, high)
    return s1, s2, s3, s4, low, high


@inner()
def _extended(record: Record, x: Array, at: int, step: int, count: int) -> Record:
    """Add the values that do not fill a vector."""
    n, pivot, s1, s2, s3, s4, low, high = record
    for index in range(count):
        value = np.float64(read(x, at + index * step))
        offset = value - pivot
        square = offset * offset
        s1, s2, s3, s4 = s1 + offset, s2 + square, fma(square, offset, s3), fma(square, square, s4)
        low, high = value if value < low else low, value if value > high else high
    return n + count, pivot, s1, s2, s3, s4, low, high


@jit()
def _sum_rows(start: int, stop: int, x: Array, outer_step: int, length: int, span: int, parts: Array) -> None:
    for task in range(start, stop):
        row, first = task // parts.shape[2], task % parts.shape[2] * span
        at = row * outer_step + first
        end = at + (span if first + span < length else length - first)
        record = _record_at(parts, task)
        while at < end:
            count = _STRETCH * LANES if at + _STRETCH * LANES < end else end - at
            rest = count % LANES
            pivot = np.float64(read(x, at))
            s1, s2, s3, s4, low, high = _sum_lanes(x, at, LANES, count // LANES, splat(pivot))
            n = np.float64(count - rest)
            stretch = (n, pivot, total(s1), total(s2), total(s3), total(s4), least(low), greatest(high))
            at += count
            record = _merged(record, _extended(stretch, x, at - rest, 1, rest))
        for field in range(8):
            write(parts, field * (parts.size // 8) + task, record[field])


@jit()
def _sum_columns(
    start: int, stop: int, x: Array, outer_step: int, step: int, length: int, span: int, parts: Array
) -> None:
    columns = parts.shape[3]
    lanes = np.empty((8, LANES))
    for task in range(start, stop):
        matrix, first = task // parts.shape[2], task % parts.shape[2] * span
        end = first + span if first + span < length else length
        for row in range(first, end, _STRETCH):
            count = _STRETCH if row + _STRETCH < end else end - row
            for column in range(0, columns, LANES):
                at = matrix * outer_step + row * step + column
                # Spare lanes read past their row and are ignored, but must not read past the array.
                whole = count
                while whole > 0 and at + (whole - 1) * step + LANES > x.size:
                    whole -= 1
                width = LANES if column + LANES < columns else columns - column
                for lane in range(LANES):
                    write(lanes, LANES + lane, read(x, at + lane) if lane < width else 0.0)
                store(lanes, 0, splat(np.float64(whole)))
                sums = _sum_lanes(x, at, step, whole, load(lanes, LANES))
                for field in range(6):
                    store(lanes, (2 + field) * LANES, sums[field])
                for lane in range(width):
                    stretch = _extended(
                        _record_at(lanes, lane), x, at + whole * step + lane, step, count - whole
                    )
                    target = task * columns + column + lane
                    record = _merged(_record_at(parts, target), stretch)
                    for field in range(8):
                        write(parts, field * (parts.size // 8) + target, record[field])


@jit()
def _finish(start: int, stop: int, parts: Array, ddof: int, records: Array) -> None:
    _, _, count, columns = parts.shape
    for task in range(start, stop):
        record = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, math.nan, math.nan)
        for part in range(count):
            record = _merged(
                record, _record_at(parts, (task // columns * count + part) * columns + task % columns)
            )
        n, pivot, s1, s2, s3, s4, low, high = record
        _, m2, m3, m4 = _moved((n, 0.0, s1, s2, s3, s4, low, high), s1 / n)
        variance = m2 / (n - ddof) if n > ddof else math.nan
        # Below this, fourth powers have underflowed.
        spread = m2 / n if m2 / n > 1e-150 else math.nan
        skewness, kurtosis = m3 / n / spread / math.sqrt(spread), m4 / n / spread / spread
        finished = (*record, pivot + s1 / n, variance, math.sqrt(variance), skewness, kurtosis)
        for field in range(13):
            write(records, field * records.shape[1] + task, finished[field])
