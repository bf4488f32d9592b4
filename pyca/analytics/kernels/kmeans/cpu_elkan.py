"""Elkan's bounds on the CPU: each point keeps its least possible distance from each center.

A bound is kept with all of its center's moves so far (`travelled`) added, so it loosens without being
written. Both arrays are padded to whole vectors, with bounds that are infinite.
"""

import math
from typing import Any

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import inner
from pyca.analytics.kernels.common.simd import (
    LANES,
    at_most,
    filled,
    fma,
    least,
    load,
    lowest_bit,
    read,
    total,
    where_less,
    write,
)
from pyca.analytics.kernels.kmeans.cpu_tiles import TILE, squared_distance


@inner(forceinline=True)
def _rough_square(x: Array, point: int, centers: Array, center: int) -> Any:
    """Summed along vectors, which is quick, but rounds otherwise than `squared_distance` does."""
    d = x.shape[2]
    whole = d - d % LANES
    sums = filled(x, 0.0)
    for feature in range(0, whole, LANES):
        offsets = load(x, point * d + feature) - load(centers, center * d + feature)
        sums = fma(offsets, offsets, sums)
    square = total(sums)
    for feature in range(whole, d):
        offset = read(x, point * d + feature) - read(centers, center * d + feature)
        square = fma(offset, offset, square)
    return square


@inner()
def nearest_by_bounds(
    x: Array,
    rows: Array,
    count: int,
    centers: Array,
    batch: int,
    labels: Array,
    lowers: Array,
    travelled: Array,
    margins: Array,
    found: Array,
    squares: Array,
) -> None:
    """Find each row's nearest center, its squared distance from that, and a bound on any other's."""
    k, padded = centers.shape[1], lowers.shape[2]
    up, down, tiny = read(margins, 0), read(margins, 1), read(margins, 2)
    moved = batch * padded
    for slot in range(count):
        point = read(rows, slot)
        at = point * padded
        label = own = read(labels, point) if read(labels, point) > 0 else 0
        best = _rough_square(x, point, centers, batch * k + own)
        write(lowers, at + own, (math.sqrt(best) + read(travelled, moved + own)) * down)
        upper = math.sqrt(best) * up + tiny
        for first in range(0, padded, LANES):
            near = at_most(load(lowers, at + first) - load(travelled, moved + first), filled(x, upper * up))
            while near:
                center, near = first + lowest_bit(near), near & (near - 1)
                if center != own:
                    square = _rough_square(x, point, centers, batch * k + center)
                    write(lowers, at + center, (math.sqrt(square) + read(travelled, moved + center)) * down)
                    if square < best:
                        best, label, upper = square, center, math.sqrt(square) * up + tiny

        kept = read(lowers, at + label)
        write(lowers, at + label, math.inf)
        others = filled(x, math.inf)
        for first in range(0, padded, LANES):
            bounds = load(lowers, at + first) - load(travelled, moved + first)
            others = where_less(bounds, others, bounds, others)
        write(lowers, at + label, kept)
        second = least(others)
        if second <= upper * up:  # a close call, which only the exact formula may decide
            best, second = x.dtype.type(math.inf), x.dtype.type(0)
            for center in range(k):
                if read(lowers, at + center) - read(travelled, moved + center) <= upper * up:
                    square = squared_distance(x, point, centers, batch * k + center)
                    if square < best:
                        best, label = square, center
        write(found, slot, label)
        write(squares, slot, best)
        write(squares, TILE + slot, second * second)
