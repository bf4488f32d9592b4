"""Counting triangles on the CPU, in compressed rows."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import in_threads, jit, thread_count
from pyca.analytics.kernels.common.simd import prefetch

_MOST_THREADS = 8  # each has its own counter for every edge
_VERTICES_PER_TURN = 64
# A large graph's rows are not in the cache, so each is asked for this many edges before it is read.
_AHEAD = 8


def count(pairs: Array, vertices: int) -> tuple[int, Array]:
    """Return the number of triangles, and the number on each edge."""
    starts, targets, merged, places = _adjacency(pairs, vertices)
    threads = max(1, min(thread_count(), _MOST_THREADS, len(pairs) // 20_000))
    counts = np.zeros((threads, len(targets) + 1), np.uint32)
    marks = np.zeros((threads, vertices), np.uint32)
    in_threads(_count, threads, starts, targets, marks, counts, work=100 * len(pairs))
    sides = counts[0]
    for more in counts[1:]:
        sides += more
    per_edge = np.empty(len(pairs), np.int64)
    _gather(sides, merged, places, per_edge)
    return int(sides.sum(dtype=np.int64)) // 3, per_edge


def _adjacency(pairs: Array, vertices: int) -> tuple[Array, Array, Array, Array]:
    """Return the distinct directed edges in compressed rows, and the way to each input edge among them.

    Edge i is at `merged[places[i]]`, counting from 1. Loops get 0.
    """
    degrees, marks = np.zeros((2, vertices), np.uint32)
    starts = np.zeros(vertices + 2, np.uint32)
    # One block, which is large enough to get huge pages long before its parts would be.
    sources, targets, places = np.empty((3, len(pairs)), np.uint32)
    _orient(pairs.view(np.uint32), degrees, sources, starts)
    np.cumsum(starts, out=starts)
    # Each step has a loop of its own, so that the processor overlaps its cache misses.
    _scatter(pairs.view(np.uint32), sources, starts, targets, places)
    merged = sources  # which is no longer needed
    distinct = _merge_repeats(starts, targets, marks, merged)
    return starts[:-1], targets[:distinct], merged, places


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
        if i + 2 * _AHEAD < len(pairs):
            prefetch(targets, places[i + 2 * _AHEAD], 0)
        targets[places[i]] = pairs[i, 0] ^ pairs[i, 1] ^ sources[i]


@jit(_nrt=False)
def _merge_repeats(starts: Array, targets: Array, marks: Array, merged: Array) -> int:
    distinct = first = 0
    for source in range(len(marks)):
        stop, starts[source] = np.int64(starts[source + 1]), distinct
        for place in range(first, stop):
            target = targets[place]
            if target == source:
                merged[place] = 0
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
def _gather(sides: Array, merged: Array, places: Array, per_edge: Array) -> None:
    for place in range(len(merged)):
        merged[place] = sides[merged[place]]
    for i in range(len(places)):
        per_edge[i] = merged[places[i]]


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
                    if side + 2 * _AHEAD < len(targets):
                        prefetch(starts, targets[side + 2 * _AHEAD], 0)
                        row = starts[targets[side + _AHEAD]]
                        prefetch(targets, row, 0)
                        prefetch(targets, row, 64)
                    middle, found = targets[side], 0
                    for far in range(starts[middle], starts[middle + 1]):
                        closing = marks[targets[far]]
                        if closing > begin:  # marks left by earlier vertices are smaller
                            counts[closing] += 1
                            counts[far + 1] += 1
                            found += 1
                    counts[side + 1] += found
