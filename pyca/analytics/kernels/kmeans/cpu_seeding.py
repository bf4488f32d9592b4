"""Greedy k-means++ on the CPU, in one pass over the points for each center.

`probes[batch]` holds the last chosen center, then the candidates for the next. A pass folds the first into
each point's distance to its closest center, and sums, tile by tile, what each candidate would leave.
"""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div
from pyca.analytics.kernels.common.jit import in_threads, jit
from pyca.analytics.kernels.common.simd import (
    LANES,
    load,
    read,
    scratch,
    splat,
    store,
    total,
    where_less,
    widen,
    write,
)
from pyca.analytics.kernels.kmeans.cpu_tiles import (
    TILE,
    fill_tile,
    four_distances,
    frozen,
    read_ahead,
    squared_distance,
)


def seed_centers(x: Array, first: int, draws: Array) -> Array:
    """Choose (batches, k, d) centers, given the first one's row and (k, candidates) uniform draws."""
    batches, n, d = x.shape
    k, candidates = draws.shape
    x, tiles = frozen(x), ceil_div(n, TILE)
    centers = np.empty((batches, k, d), x.dtype)
    probes = np.repeat(x[:, first : first + 1], 1 + candidates, axis=1)
    closest = np.zeros((batches, tiles * TILE), x.dtype)  # the padding stays 0, and so weighs nothing
    closest[:, :n] = np.inf
    weights = np.empty((batches, candidates, tiles))
    for step in range(k):
        in_threads(_score, batches * tiles, x, frozen(probes), closest, weights, work=x.size * candidates)
        best = _best_candidates(weights)
        centers[:, step] = probes[:, 0] = probes[np.arange(batches), 1 + best]
        if step + 1 < k:
            _draw_candidates(
                x, closest, weights[np.arange(batches), best].cumsum(axis=1), draws[step], probes
            )
    return centers


def _best_candidates(weights: Array) -> Array:
    # Two points that are nearest to each other tie exactly; rounding must not choose between them.
    totals = weights.sum(axis=2)
    return (totals <= totals.min(axis=1, keepdims=True) * (1 + 1e-10)).argmax(axis=1)


@jit()
def _score(start: int, stop: int, x: Array, probes: Array, closest: Array, weights: Array) -> None:
    _, n, d = x.shape
    _, candidates, tiles = weights.shape
    tile, rows = scratch(TILE * d, x), np.empty(TILE, np.int64)
    distances = scratch((candidates + 4) * TILE, x)
    for task in range(start, stop):
        batch, first = task // tiles, task % tiles * TILE
        for slot in range(TILE):
            write(rows, slot, batch * n + (first + slot if first + slot < n else n - 1))
        fill_tile(tile, x, rows, rows.size)
        for slot in range(0, TILE, LANES):
            read_ahead(x, batch * n + first + TILE + slot)
            for probe in range(0, candidates + 1, 4):
                four = four_distances(tile, slot, probes, batch, probe)
                for index in range(4):
                    store(distances, (probe + index) * TILE + slot, four[index])
            old, new = load(closest, task * TILE + slot), load(distances, slot)
            store(closest, task * TILE + slot, where_less(new, old, new, old))
        for candidate in range(candidates):
            weight = splat(0.0)
            for slot in range(0, TILE, LANES):
                old, new = load(closest, task * TILE + slot), load(distances, (1 + candidate) * TILE + slot)
                weight = weight + widen(where_less(new, old, new, old))
            write(weights, (batch * candidates + candidate) * tiles + task % tiles, total(weight))


@jit()
def _draw_candidates(x: Array, closest: Array, cumulative: Array, draws: Array, probes: Array) -> None:
    """Draw points in proportion to their squared distance from the closest center, the newest included."""
    batches, n, d = x.shape
    tiles = cumulative.shape[1]
    for batch in range(batches):
        newest = batch * probes.shape[1]
        for candidate in range(draws.size):
            target = read(draws, candidate) * read(cumulative, (batch + 1) * tiles - 1)
            tile, reached = 0, 0.0
            while tile < tiles - 1 and read(cumulative, batch * tiles + tile) <= target:
                reached = read(cumulative, batch * tiles + tile)
                tile += 1
            chosen = 0  # stands when every point is already a center
            row = tile * TILE
            while row < n and row < (tile + 1) * TILE and reached <= target:
                old = read(closest, batch * tiles * TILE + row)
                new = squared_distance(x, batch * n + row, probes, newest)
                if old > 0 and new > 0:
                    chosen = row
                    reached += new if new < old else old
                row += 1
            for feature in range(d):
                write(
                    probes,
                    (newest + 1 + candidate) * d + feature,
                    read(x, (batch * n + chosen) * d + feature),
                )
