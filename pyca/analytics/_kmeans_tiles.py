"""Distances on the CPU: points are copied feature by feature into a tile, one point to a vector lane."""

from pyca.analytics._arrays import Array
from pyca.analytics._jit import jit
from pyca.analytics._simd import LANES, filled, fma, load, read, splat, write

TILE = 8 * LANES


def frozen(x: Array) -> Array:
    """Return a read-only view, so that numba compiles once for writable and read-only input."""
    view = x.view()
    view.flags.writeable = False
    return view


@jit(no_cpython_wrapper=True)
def fill_tile(tile: Array, x: Array, rows: Array, count: int) -> None:
    """Copy these rows of `x`, counted across batches, into the (TILE / LANES, d, LANES) tile."""
    d = x.shape[2]
    for feature in range(0, d - 3, 4):
        for slot in range(count):
            source = read(rows, slot) * d + feature
            target = (slot & -LANES) * d + feature * LANES + (slot & (LANES - 1))
            write(tile, target, read(x, source))
            write(tile, target + LANES, read(x, source + 1))
            write(tile, target + 2 * LANES, read(x, source + 2))
            write(tile, target + 3 * LANES, read(x, source + 3))
    for feature in range(d & -4, d):
        for slot in range(count):
            target = (slot & -LANES) * d + feature * LANES + (slot & (LANES - 1))
            write(tile, target, read(x, read(rows, slot) * d + feature))


@jit(no_cpython_wrapper=True, forceinline=True)
def four_distances(tile: Array, slot: int, centers: Array, batch: int, first: int) -> tuple[Array, ...]:
    """Squared distances from a vector of points to 4 centers. Past the last center, it is repeated."""
    _, k, d = centers.shape
    at0 = (batch * k + first) * d
    at1 = at0 + d if first + 1 < k else at0
    at2 = at1 + d if first + 2 < k else at1
    at3 = at2 + d if first + 3 < k else at2
    sum0 = sum1 = sum2 = sum3 = filled(tile, 0.0)
    for feature in range(d):
        value = load(tile, slot * d + feature * LANES)
        offset0 = value - splat(read(centers, at0 + feature))
        offset1 = value - splat(read(centers, at1 + feature))
        offset2 = value - splat(read(centers, at2 + feature))
        offset3 = value - splat(read(centers, at3 + feature))
        sum0, sum1 = fma(offset0, offset0, sum0), fma(offset1, offset1, sum1)
        sum2, sum3 = fma(offset2, offset2, sum2), fma(offset3, offset3, sum3)
    return sum0, sum1, sum2, sum3


@jit(no_cpython_wrapper=True)
def squared_distance(a: Array, row_a: int, b: Array, row_b: int) -> float:
    """Between two rows, counted across batches, rounded exactly as `four_distances` rounds."""
    d = a.shape[2]
    result = a.dtype.type(0)
    for feature in range(d):
        offset = read(a, row_a * d + feature) - read(b, row_b * d + feature)
        result = fma(offset, offset, result)
    return result  # type: ignore[no-any-return]
