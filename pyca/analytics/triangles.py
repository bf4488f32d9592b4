"""Count the triangles of an undirected graph.

Each edge points from its end of lower degree to the higher. No vertex then has more than √(2m) edges
going out, however skewed the degrees, and each triangle is found once, from its lowest corner.
"""

from dataclasses import dataclass

import numpy as np

from pyca.analytics import _cuda
from pyca.analytics._arrays import Array, ceil_div, namespace, on_gpu, require_finite
from pyca.analytics._jit import in_threads, jit, thread_count

_MOST_EDGES = 400_000_000  # places in the GPU's hash tables fit 32 bits
_MOST_THREADS = 8  # each has its own counter for every edge
_VERTICES_PER_TURN = 64


@dataclass(frozen=True, slots=True)
class TriangleCounts:
    """`total` counts each triangle once; `per_edge[i]` counts those that have `edges[i]` as a side."""

    total: int
    per_edge: Array


def count_triangles(edges: Array) -> TriangleCounts:
    """Count triangles in an undirected edge list: integer vertex names, shaped (m, 2).

    An edge that repeats, in either direction, is one edge, and each of its rows gets that edge's count.
    A loop is in no triangle.
    """
    pairs = edges if on_gpu(edges) else np.asarray(edges)
    if pairs.shape in ((0,), (0, 2)):
        return TriangleCounts(0, namespace(pairs).zeros_like(pairs, dtype=np.int64, shape=0))
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"edges must have shape (m, 2), not {pairs.shape}")
    if len(pairs) > _MOST_EDGES:
        raise ValueError(f"edges may have at most {_MOST_EDGES:,} rows, not {len(pairs):,}")
    if pairs.dtype.kind == "f":
        require_finite(pairs, "edges")
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"edges must hold integers, not {pairs.dtype}")
    if not on_gpu(pairs):
        return _on_cpu(*_numbered(pairs))
    with _cuda.running_on(pairs, "count_triangles"):
        return _on_gpu(*_numbered(pairs))


def _numbered(pairs: Array) -> tuple[Array, int]:
    """Return the edges with vertices numbered from 0, and a bound on those numbers that is O(m)."""
    xp = namespace(pairs)
    lowest, highest = int(pairs.min()), int(pairs.max())
    if lowest < 0 or highest >= pairs.size + 1024:
        names, numbers = xp.unique(pairs.ravel(), return_inverse=True)
        pairs, highest = numbers.reshape(-1, 2), len(names) - 1
    return xp.ascontiguousarray(pairs, dtype=np.int32), highest + 1


def _on_cpu(pairs: Array, vertices: int) -> TriangleCounts:
    starts, targets, places = _adjacency(pairs, vertices)
    threads = max(1, min(thread_count(), _MOST_THREADS, len(pairs) // 20_000))
    counts = np.zeros((threads, len(targets) + 1), np.uint32)
    marks = np.zeros((threads, vertices), np.uint32)
    in_threads(_count, threads, starts, targets, marks, counts, work=100 * len(pairs))
    sides = counts.sum(axis=0, dtype=np.int64)
    return TriangleCounts(int(sides.sum()) // 3, sides.take(places))


def _adjacency(pairs: Array, vertices: int) -> tuple[Array, Array, Array]:
    """Return the distinct directed edges in compressed rows, and each input edge's place among them.

    Places count from 1, and loops get 0.
    """
    degrees, marks = np.zeros((2, vertices), np.uint32)
    starts = np.zeros(vertices + 2, np.uint32)
    sources, targets, places = (np.zeros(len(pairs), np.uint32) for _ in range(3))
    _orient(pairs.view(np.uint32), degrees, sources, starts)
    np.cumsum(starts, out=starts)
    # Each step has a loop of its own, so that the processor overlaps its cache misses.
    _scatter(pairs.view(np.uint32), sources, starts, targets, places)
    merged = np.zeros(len(pairs) + 1, np.uint32)
    distinct = _merge_repeats(starts, targets, marks, merged)
    return starts[:-1], targets[:distinct], merged.take(places)


@jit(_nrt=False)
def _orient(pairs: Array, degrees: Array, sources: Array, starts: Array) -> None:
    for i in range(len(pairs)):
        degrees[pairs[i, 0]] += 1
        degrees[pairs[i, 1]] += 1
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        sources[i] = a if (np.int64(degrees[a]) << 32) + a < (np.int64(degrees[b]) << 32) + b else b
    for i in range(len(pairs)):
        starts[sources[i] + 2] += 1


@jit(_nrt=False)
def _scatter(pairs: Array, sources: Array, starts: Array, targets: Array, places: Array) -> None:
    for i in range(len(pairs)):
        places[i] = starts[sources[i] + 1]
        starts[sources[i] + 1] += 1
    for i in range(len(pairs)):
        targets[places[i]] = pairs[i, 0] ^ pairs[i, 1] ^ sources[i]


@jit(_nrt=False)
def _merge_repeats(starts: Array, targets: Array, marks: Array, merged: Array) -> int:
    distinct = first = 0
    for source in range(len(marks)):
        stop, starts[source] = np.int64(starts[source + 1]), distinct
        for place in range(first, stop):
            target = targets[place]
            if target == source:
                continue
            if marks[target] <= starts[source]:
                targets[distinct] = target
                distinct += 1
                marks[target] = distinct
            merged[place] = marks[target]
        first = int(stop)
    starts[len(marks)] = distinct
    return distinct


@jit(_nrt=False)
def _count(first: int, stop: int, starts: Array, targets: Array, all_marks: Array, all_counts: Array) -> None:
    threads, vertices = all_marks.shape
    for thread in range(first, stop):
        marks, counts = all_marks[thread], all_counts[thread]
        # Threads take turns, since hubs tend to have neighbouring numbers.
        for turn in range(thread * _VERTICES_PER_TURN, vertices, threads * _VERTICES_PER_TURN):
            for low in range(turn, min(turn + _VERTICES_PER_TURN, vertices)):
                begin, end = starts[low], starts[low + 1]
                for side in range(begin, end):
                    marks[targets[side]] = side + 1
                for side in range(begin, end):
                    middle, found = targets[side], 0
                    for far in range(starts[middle], starts[middle + 1]):
                        closing = marks[targets[far]]
                        if closing > begin:  # marks left by earlier vertices are smaller
                            counts[closing] += 1
                            counts[far + 1] += 1
                            found += 1
                    counts[side + 1] += found


def _on_gpu(pairs: Array, vertices: int) -> TriangleCounts:
    xp, edges = namespace(pairs), len(pairs)
    degrees, listed, sizes = xp.zeros((3, vertices + 1), np.uint32)
    slot_count = 4 * (edges // 2 + vertices)
    names, counts = xp.zeros((2, slot_count), np.uint32)
    lists, slots = xp.zeros((edges, 4), np.uint32), xp.empty(edges, np.uint32)
    total, per_edge = xp.zeros(1, np.uint64), xp.empty(edges, np.int64)

    def launch(name: str, *arguments: Array, blocks: int = ceil_div(edges, 256)) -> None:
        _cuda.launch(_cuda.kernel("triangles.cu", name), blocks, 256, *arguments)

    launch("count_degrees", pairs, 2 * edges, degrees, blocks=8 * _cuda.multiprocessors())
    launch("count_outgoing", pairs, edges, degrees, sizes)
    starts = xp.cumsum(sizes, dtype=np.uint32)
    launch("insert_edges", pairs, edges, degrees, starts, names, listed, lists, slots)
    launch("close_wedges", lists, edges, starts, listed, names, counts, total)
    launch("gather_counts", slots, edges, counts, per_edge)
    return TriangleCounts(total.item(), per_edge)
