"""Distances on the CPU: points are copied feature by feature into a tile, one point to a vector lane."""

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import inner
from pyca.analytics.kernels.common.simd import (
    LANES,
    filled,
    fma,
    four_columns,
    load,
    prefetch,
    read,
    splat,
    store,
    write,
)

TILE = 8 * LANES


def frozen(x: Array) -> Array:
    """Return a read-only view, so that numba compiles once for writable and read-only input."""
    view = x.view()
    view.flags.writeable = False
    return view


@inner()
def fill_tile(tile: Array, x: Array, rows: Array, count: int) -> None:
    """Copy these rows of `x`, counted across batches, into the (TILE / LANES, d, LANES) tile.

    The last vector is filled up, so `rows` must be valid that far.
    """
    d = x.shape[2]
    for slot in range(0, count, LANES):
        if d < 4:
            for feature in range(d):
                for lane in range(LANES):
                    write(
                        tile,
                        slot * d + feature * LANES + lane,
                        read(x, read(rows, slot + lane) * d + feature),
                    )
            continue
        for step in range(0, d, 4):
            feature = step if step + 4 <= d else d - 4
            columns = four_columns(x, feature, d, rows, slot)
            for index in range(4):
                store(tile, slot * d + (feature + index) * LANES, columns[index])


@inner(forceinline=True)
def read_ahead(x: Array, row: int) -> None:
    """Ask for a vector's worth of rows, so that memory works while the tile before them is computed."""
    d = x.shape[2]
    for offset in range(0, LANES * d * x.itemsize, 64):
        prefetch(x, row * d, offset)


@inner(forceinline=True)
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


@inner()
def squared_distance(a: Array, row_a: int, b: Array, row_b: int) -> float:
    """Between two rows, counted across batches, rounded exactly as `four_distances` rounds."""
    d = a.shape[2]
    result = a.dtype.type(0)
    for feature in range(d):
        offset = read(a, row_a * d + feature) - read(b, row_b * d + feature)
        result = fma(offset, offset, result)
    return result  # type: ignore[no-any-return]
