"""k-means iterations on the CPU. `api.py` describes the method.

`sums[batch, part, cluster]` holds the high and low halves of each feature's fixed-point sum, then the
count. Each part of a batch's points has its own, so threads share nothing.
"""

import math

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div
from pyca.analytics.kernels.common.jit import in_threads, inner, jit
from pyca.analytics.kernels.common.simd import (
    LANES,
    filled,
    load,
    lowest_bit,
    read,
    scratch,
    store,
    unequal,
    where_less,
    write,
)
from pyca.analytics.kernels.kmeans.cpu_elkan import nearest_by_bounds
from pyca.analytics.kernels.kmeans.cpu_seeding import seed_centers
from pyca.analytics.kernels.kmeans.cpu_tiles import (
    TILE,
    fill_tile,
    four_distances,
    frozen,
    read_ahead,
    squared_distance,
)
from pyca.analytics.kernels.kmeans.plan import Algorithm, Plan

__all__ = ["best_algorithm", "fit", "seed_centers"]

MOST_ELKAN_BYTES = 2**30  # of bounds, one for each point and center
_LOW_HALF = 0xFFFFFFFF


def best_algorithm(n: int, d: int, k: int) -> Algorithm:
    """As measured by `python -m benchmarks.clustering bounds`."""
    if k * d < 256 or n < 16 * k:
        return "lloyd"
    return "elkan" if _elkan_pays(d, k) else "hamerly"


def _elkan_pays(d: int, k: int) -> bool:
    """On narrower rows, looking at a center's bound takes longer than measuring its distance."""
    return d >= 64 and d * k >= 4096


def fit(x: Array, centers: Array, plan: Plan) -> tuple[Array, Array, Array]:
    """Move `centers` until they settle, and return the labels, inertia and iteration counts."""
    batches, n, d = x.shape
    k = centers.shape[1]
    x = frozen(x)
    parts = 1 << min(6, max(1, n // max(4096, 16 * k)).bit_length() - 1)
    sums = np.zeros((batches, parts, k, 2 * d + 1), np.int64)
    labels = np.full((batches, n), -1, np.int32)
    # For each point, at most this far from its center and at least this far from any other.
    bounds = np.zeros((batches, n if plan.bounded else 0, 2), x.dtype)
    # For each center: how far it moved, how far any other did, and half the way to its nearest neighbour.
    motion = np.zeros((batches, k, 3), x.dtype)
    slack = (d + 8) * float(np.finfo(x.dtype).eps)
    margins = np.array([1 + slack, 1 - slack, math.sqrt(d * np.finfo(x.dtype).tiny)], x.dtype)
    inertia, moves = np.zeros((batches, parts)), np.zeros(batches)
    n_iter = np.zeros(batches, np.int32)
    lowers, travelled = None, np.zeros((batches, LANES * ceil_div(k, LANES)), x.dtype)
    if plan.algorithm == "elkan" and _elkan_pays(d, k) and x.nbytes // d * k <= MOST_ELKAN_BYTES:
        lowers = np.zeros((batches, n, travelled.shape[1]), x.dtype)
        lowers[:, :, k:] = np.inf

    def assign(active: Array, inertia: Array, bounds: Array, lowers: Array | None, skip: bool) -> None:
        arrays = (x, active, frozen(centers), plan.scale, labels, sums, inertia, bounds, motion, margins)
        work = active.size * n * d * (k + 8) / 8
        in_threads(_assign, active.size * parts, *arrays, lowers, travelled, skip, work=work)

    active = np.arange(batches)
    for iteration in range(1, plan.max_iter + 1):
        assign(active, inertia[:0], bounds, lowers, skip=plan.bounded and iteration > 1)
        counts = sums[active, :, :, -1].sum(axis=1)
        if not counts.all():
            for batch in active[(counts == 0).any(axis=1)]:
                _restart_empty_clusters(batch, x, centers, plan.scale, labels, sums, bounds)
        _update(active, sums, plan.scale, centers, motion, moves)
        if plan.bounded:
            work = active.size * k * k * d / 8
            in_threads(_measure_gaps, active.size, active, frozen(centers), margins, motion, work=work)
        if lowers is not None:
            travelled[:, :k] = (travelled[:, :k] + motion[:, :, 0]) * (1 + 2 * np.finfo(x.dtype).eps)
        n_iter[active] = iteration
        active = active[moves[active] > plan.threshold[active]]
        if not active.size:
            break
    assign(np.arange(batches), inertia, bounds[:0], None, skip=False)
    return labels, inertia.sum(axis=1), n_iter


def _restart_empty_clusters(
    batch: int, x: Array, centers: Array, scale: Array, labels: Array, sums: Array, bounds: Array
) -> None:
    """Give each empty cluster the point farthest from its center, unless that would empty another."""
    distances = np.empty(x.shape[1], x.dtype)
    _own_distances(batch, x, centers, labels, distances)
    counts = sums[batch, :, :, -1].sum(axis=0)
    cutoff = np.partition(distances, -counts.size)[-counts.size]
    far = np.flatnonzero((distances >= cutoff) & (distances > 0))
    donors = (
        row for row in far[np.argsort(-distances[far], kind="stable")] if counts[labels[batch, row]] > 1
    )
    for cluster, row in zip(np.flatnonzero(counts == 0), donors, strict=False):
        fixed = (x[batch, row] * scale[batch]).astype(np.int64)
        share = np.concatenate([fixed >> 32, fixed & _LOW_HALF, [1]])
        sums[batch, 0, labels[batch, row]] -= share
        sums[batch, 0, cluster] += share
        counts[labels[batch, row]] -= 1
        labels[batch, row] = cluster
        bounds[batch, row : row + 1] = np.inf, 0


@jit()
def _own_distances(batch: int, x: Array, centers: Array, labels: Array, distances: Array) -> None:
    for row in range(x.shape[1]):
        center = batch * centers.shape[1] + labels[batch, row]
        distances[row] = squared_distance(x, batch * x.shape[1] + row, centers, center)


@jit(no_cpython_wrapper=True)
def _workspace(x: Array) -> tuple[Array, Array, Array, Array]:
    tile = scratch(TILE * (x.shape[2] + 2), x)
    rows = np.empty(TILE, np.int64)
    for slot in range(TILE):
        write(rows, slot, 0)
    return tile, tile[TILE * x.shape[2] :], rows, np.empty(TILE, np.int32)


@inner()
def _two_nearest(
    x: Array, rows: Array, count: int, centers: Array, batch: int, tile: Array, found: Array, squares: Array
) -> None:
    """Find each row's nearest center, and its squared distances to that and to the runner-up."""
    k = centers.shape[1]
    fill_tile(tile, x, rows, count)
    in_sequence = count == TILE and read(rows, TILE - 1) - read(rows, 0) < TILE
    for slot in range(0, count, LANES):
        if in_sequence:
            read_ahead(x, read(rows, slot) + TILE)
        best = second = filled(tile, math.inf)
        label = filled(found, 0)
        for first in range(0, k, 4):
            four = four_distances(tile, slot, centers, batch, first)
            for index in range(4):
                if first + index < k:
                    square = four[index]
                    loser = where_less(square, best, best, square)
                    second = where_less(loser, second, loser, second)
                    label = where_less(square, best, filled(found, first + index), label)
                    best = where_less(square, best, square, best)
        store(found, slot, label)
        store(squares, slot, best)
        store(squares, TILE + slot, second)


@inner()
def _find_doubtful(
    row: int,
    end: int,
    first_center: int,
    labels: Array,
    bounds: Array,
    motion: Array,
    margins: Array,
    rows: Array,
) -> tuple[int, int]:
    """Loosen bounds by the centers' moves until a tile of `rows` may have changed; return (row, count)."""
    up, down = read(margins, 0), read(margins, 1)
    count = 0
    while row < end and count < TILE:
        center = 3 * (first_center + read(labels, row))
        upper = (read(bounds, 2 * row) + read(motion, center)) * up
        lower = (read(bounds, 2 * row + 1) - read(motion, center + 1)) * down
        write(bounds, 2 * row, upper)
        write(bounds, 2 * row + 1, lower)
        write(rows, count, row)
        count += (upper >= lower) & (upper >= read(motion, center + 2))
        row += 1
    return row, count


@inner()
def _move_point(
    x: Array, row: int, scale: Array, batch: int, sums: Array, first: int, old: int, new: int
) -> None:
    """Add a point to cluster `new`, and take it from `old` unless that is -1."""
    d = x.shape[2]
    to, source = (first + new) * (2 * d + 1), (first + old) * (2 * d + 1)
    for feature in range(d):
        fixed = np.int64(read(x, row * d + feature) * read(scale, batch * d + feature))
        high, low = fixed >> 32, fixed & _LOW_HALF
        write(sums, to + feature, read(sums, to + feature) + high)
        write(sums, to + d + feature, read(sums, to + d + feature) + low)
        if old >= 0:
            write(sums, source + feature, read(sums, source + feature) - high)
            write(sums, source + d + feature, read(sums, source + d + feature) - low)
    write(sums, to + 2 * d, read(sums, to + 2 * d) + 1)
    if old >= 0:
        write(sums, source + 2 * d, read(sums, source + 2 * d) - 1)


@jit()
def _assign(
    start: int,
    stop: int,
    x: Array,
    active: Array,
    centers: Array,
    scale: Array,
    labels: Array,
    sums: Array,
    inertia: Array,
    bounds: Array,
    motion: Array,
    margins: Array,
    lowers: Array | None,
    travelled: Array,
    skip: bool,
) -> None:
    """Label the points and keep `sums` in step. `inertia` and `bounds` are filled in unless they are empty."""
    n = x.shape[1]
    _, parts, k, _ = sums.shape
    tile, squares, rows, found = _workspace(x)
    for task in range(start, stop):
        batch, part = read(active, task // parts), task % parts
        row, end = batch * n + n * part // parts, batch * n + n * (part + 1) // parts
        first_sum = (batch * parts + part) * k
        total = 0.0
        while row < end:
            if skip:
                row, count = _find_doubtful(row, end, batch * k, labels, bounds, motion, margins, rows)
            else:
                count = TILE if row + TILE < end else end - row
                for slot in range(count):
                    write(rows, slot, row + slot)
                row += count
            if lowers is None:  # numba compiles only the branch that is taken
                _two_nearest(x, rows, count, centers, batch, tile, found, squares)
            else:
                nearest_by_bounds(
                    x, rows, count, centers, batch, labels, lowers, travelled, margins, found, squares
                )
            for first in range(0, count, LANES):
                lanes = LANES if first + LANES < count else count - first
                changed = (1 << lanes) - 1
                if lanes == LANES and not skip:
                    changed = unequal(load(labels, read(rows, first)), load(found, first))
                while changed:
                    slot = first + lowest_bit(changed)
                    point, changed = read(rows, slot), changed & (changed - 1)
                    old, new = read(labels, point), read(found, slot)
                    if new != old:
                        write(labels, point, new)
                        _move_point(x, point, scale, batch, sums, first_sum, old, new)
            for slot in range(count if inertia.size else 0):
                total += read(squares, slot)
            for slot in range(count if bounds.size else 0):
                point = read(rows, slot)
                write(bounds, 2 * point, math.sqrt(read(squares, slot)) * read(margins, 0) + read(margins, 2))
                write(bounds, 2 * point + 1, math.sqrt(read(squares, TILE + slot)) * read(margins, 1))
        if inertia.size:
            write(inertia, batch * parts + part, total)


@jit()
def _update(active: Array, sums: Array, scale: Array, centers: Array, motion: Array, moves: Array) -> None:
    """Move each center to its points' mean."""
    _, parts, k, width = sums.shape
    d = centers.shape[2]
    for index in range(active.size):
        batch = read(active, index)
        total = 0.0
        for cluster in range(k):
            at = (batch * parts * k + cluster) * width
            for part in range(1, parts):  # gather the parts in the first
                for field in range(at, at + width):
                    write(sums, field, read(sums, field) + read(sums, field + part * k * width))
                    write(sums, field + part * k * width, 0)
            count, move = read(sums, at + 2 * d), 0.0
            for feature in range(d if count else 0):
                # Long division keeps the mean of equal points equal to them.
                low = read(sums, at + d + feature)
                high = read(sums, at + feature) + (low >> 32)
                mean = (high // count << 32) + ((high % count << 32) + (low & _LOW_HALF)) // count
                coordinate = (batch * k + cluster) * d + feature
                old = np.float64(read(centers, coordinate))
                write(centers, coordinate, mean / read(scale, batch * d + feature))
                move += (read(centers, coordinate) - old) * (read(centers, coordinate) - old)
            write(motion, 3 * (batch * k + cluster), math.sqrt(move))
            total += move
        write(moves, batch, total)


@jit()
def _measure_gaps(
    start: int, stop: int, active: Array, centers: Array, margins: Array, motion: Array
) -> None:
    """Complete `motion`, each entry rounded to the safe side."""
    k = centers.shape[1]
    tile, squares, rows, found = _workspace(centers)
    for index in range(start, stop):
        batch = read(active, index)
        farthest = runner_up = 0.0
        for center in range(batch * k, batch * k + k):
            write(motion, 3 * center, read(motion, 3 * center) * read(margins, 0))
            move = np.float64(read(motion, 3 * center))
            if move > runner_up:
                farthest, runner_up = (move, farthest) if move > farthest else (farthest, move)
        for first in range(0, k, TILE):
            count = TILE if first + TILE < k else k - first
            for slot in range(count):
                write(rows, slot, batch * k + first + slot)
            _two_nearest(centers, rows, count, centers, batch, tile, found, squares)  # the nearest is itself
            for slot in range(count):
                at = 3 * read(rows, slot)
                write(motion, at + 1, runner_up if read(motion, at) == farthest else farthest)
                write(motion, at + 2, 0.5 * math.sqrt(read(squares, TILE + slot)) * read(margins, 1))
