"""Mean shift on the CPU: one climber to a vector lane. Lengths are in the units of `modes.BANDWIDTH`."""

import math

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import in_threads, inner, jit, thread_count
from pyca.analytics.kernels.common.simd import (
    LANES,
    filled,
    fma,
    half_power,
    load,
    read,
    scratch,
    splat,
    store,
    widen,
    write,
)

_BLOCK = 128  # points whose kernel values stay in the first-level cache


def climb(points: Array, handicaps: Array, max_iter: int, tol: float) -> tuple[Array, Array, int, bool]:
    """Return where each point ends, the density there, the most steps taken, and whether all settled."""
    n = len(points)
    ends, density, steps = points.copy(), np.empty(n), np.empty(n, np.int64)
    # Climbers are dealt out in turn, since neighbours in sorted data are slow together.
    hands = min(thread_count(), n)
    arrays = (points, handicaps, ends, density, steps)
    in_threads(
        _climb, hands, hands, *arrays, min(max_iter, 2**62), tol, work=n * points.size * min(max_iter, 10)
    )
    slowest = int(steps.max())
    return ends, density, min(slowest, max_iter), slowest <= max_iter


@inner()
def _pull(points: Array, handicaps: Array, at: Array, kernels: Array, sums: Array) -> None:
    """For the (d, LANES) climbers `at`, sum kernel * offset for each feature, then the kernel itself."""
    n, d = points.shape
    for feature in range(d + 1):
        store(sums, feature * LANES, splat(0.0))
    for first in range(0, n, _BLOCK):
        count = _BLOCK if first + _BLOCK < n else n - first
        for index in range(count):
            store(kernels, index * LANES, splat(read(handicaps, first + index)))
        for feature in range(d):
            here = load(at, feature * LANES)
            for index in range(count):
                offset = splat(read(points, (first + index) * d + feature)) - here
                store(kernels, index * LANES, fma(offset, offset, load(kernels, index * LANES)))
        mass = filled(at, 0.0)
        for index in range(count):
            kernel = half_power(load(kernels, index * LANES))
            store(kernels, index * LANES, kernel)
            mass = mass + kernel
        store(sums, d * LANES, load(sums, d * LANES) + widen(mass))
        for feature in range(d):
            here = load(at, feature * LANES)
            even = odd = filled(at, 0.0)  # two chains hide the latency of the additions
            for index in range(0, count - 1, 2):
                source = (first + index) * d + feature
                even = fma(load(kernels, index * LANES), splat(read(points, source)) - here, even)
                odd = fma(load(kernels, (index + 1) * LANES), splat(read(points, source + d)) - here, odd)
            if count & 1:
                offset = splat(read(points, (first + count - 1) * d + feature)) - here
                even = fma(load(kernels, (count - 1) * LANES), offset, even)
            store(sums, feature * LANES, load(sums, feature * LANES) + widen(even + odd))


@jit()
def _climb(
    start: int,
    stop: int,
    hands: int,
    points: Array,
    handicaps: Array,
    ends: Array,
    density: Array,
    steps: Array,
    max_iter: int,
    tol: float,
) -> None:
    """A lane whose climber settles takes the next. One that never does is left with max_iter + 1 steps."""
    n, d = points.shape
    at, kernels = scratch(d * LANES, points), scratch(_BLOCK * LANES, points)
    sums, last_step = np.empty((d + 1) * LANES), np.empty(LANES)
    climbers = np.empty(LANES, np.int64)
    store(climbers, 0, filled(climbers, -1))
    for feature in range(d):
        store(at, feature * LANES, filled(at, 0.0))
    waiting, busy = start, 0
    while waiting < n or busy:
        for lane in range(LANES):
            if climbers[lane] < 0 and waiting < n:
                climbers[lane], last_step[lane], steps[waiting] = waiting, 0.0, 0
                for feature in range(d):
                    write(at, feature * LANES + lane, read(points, waiting * d + feature))
                busy += 1
                waiting += 1 if waiting % hands + 1 < stop else hands - (stop - start) + 1
        _pull(points, handicaps, at, kernels, sums)
        for lane in range(LANES):
            climber, mass, square = climbers[lane], sums[d * LANES + lane], 0.0
            if climber < 0:
                continue
            for feature in range(d if mass > 0 else 0):
                old = read(at, feature * LANES + lane)
                write(at, feature * LANES + lane, old + read(sums, feature * LANES + lane) / mass)
                new = read(at, feature * LANES + lane)
                write(ends, climber * d + feature, new)
                square += (new - old) * (new - old)
            step = math.sqrt(square)
            # Small steps that are not shrinking mean a saddle or a plateau, not a mode.
            settled = step <= tol and square <= tol * (last_step[lane] - step)
            density[climber], last_step[lane] = mass, step
            steps[climber] += 1
            if settled or steps[climber] == max_iter:
                steps[climber] += not settled
                climbers[lane] = -1
                busy -= 1


def merge_modes(ends: Array, density: Array, radius: float) -> tuple[Array, Array]:
    """Return the rows of `ends` that stand for a mode, densest first, and each row's mode."""
    key = ends[:, np.ptp(ends, axis=0).argmax()]
    by_key = np.argsort(key)
    place = np.empty_like(by_key)
    place[by_key] = np.arange(len(ends))
    by_density = np.argsort(-density, kind="stable")[: np.count_nonzero(density)]
    labels = np.full(len(ends), -1, np.int32)
    peaks = by_key[_claim(ends[by_key], key[by_key], place[by_density], radius, labels)]
    labels = labels[place]
    # A weightless point out of reach of all others cannot climb; it joins the nearest mode.
    for row in np.flatnonzero(labels < 0):
        labels[row] = np.square(ends[peaks] - ends[row]).sum(axis=1).argmin()
    return peaks, labels


@jit()
def _claim(ends: Array, key: Array, by_density: Array, radius: float, labels: Array) -> Array:
    """Each unclaimed row in turn claims those within `radius`. Rows are sorted by `key`, a coordinate."""
    n, d = ends.shape
    modes = 0
    for peak in by_density:
        if labels[peak] >= 0:
            continue
        row = peak
        while row > 0 and key[peak] - key[row - 1] <= radius:
            row -= 1
        while row < n and key[row] - key[peak] <= radius:
            if labels[row] < 0:
                square = 0.0
                for feature in range(d):
                    offset = read(ends, row * d + feature) - read(ends, peak * d + feature)
                    square += offset * offset
                if square <= radius * radius:
                    labels[row] = modes
            row += 1
        by_density[modes] = peak
        modes += 1
    return by_density[:modes]
