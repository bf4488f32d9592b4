"""Counting triangles on the CPU, in compressed rows."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import in_threads, jit, thread_count
from pyca.analytics.kernels.common.simd import prefetch, read, write

_MOST_THREADS = 8  # each has its own counter for every edge
_VERTICES_PER_TURN = 64
# A large graph's rows are not in the cache, so each is asked for this many edges before it is read.
_AHEAD = 8
_BLOCK = 128  # edges: one loop asks for the memory that the next will change
_STREAM_BYTES = 2048


def count(numbers: Array, vertices: int) -> tuple[int, Array]:
    """Return the number of triangles, and the number on each edge."""
    # The less memory a large graph passes through, the more stays in the cache. So the result's holds each
    # edge's ends at first, and then its place in the rows.
    per_edge = np.empty(len(numbers), np.int64)
    pairs = per_edge.view(np.uint32).reshape(-1, 2)
    pairs[...] = numbers
    threads = max(1, min(thread_count(), _MOST_THREADS, len(pairs) // 20_000))
    # One block, which is large enough to get huge pages long before its parts would be.
    block = np.empty((2 + threads, len(pairs) + 1), np.uint32)
    merged, counts = block[1, :-1], block[2:]
    starts, targets = _adjacency(pairs, vertices, block[0], merged)
    counts[:] = 0
    marks = np.zeros((threads, vertices), np.uint32)
    in_threads(_count, threads, starts, targets, marks, counts, work=100 * len(pairs))
    sides = counts[0]
    for more in counts[1:]:
        sides += more
    _gather(sides, merged, pairs, per_edge)
    return int(sides.sum(dtype=np.int64)) // 3, per_edge


def _adjacency(pairs: Array, vertices: int, targets: Array, merged: Array) -> tuple[Array, Array]:
    """Return the distinct directed edges in compressed rows, and leave the way to each input edge among them.

    Edge i is then at `merged[pairs[i, 0]]`, counting from 1. Loops get 0.
    """
    degrees, marks = np.zeros((2, vertices), np.uint32)
    starts = np.zeros(vertices + 2, np.uint32)
    _orient(pairs, degrees, starts)
    np.cumsum(starts, out=starts)
    _scatter(pairs, starts, targets)
    distinct = _merge_repeats(starts, targets, marks, merged)
    return starts[:-1], targets[:distinct]


@jit(_nrt=False)
def _orient(pairs: Array, degrees: Array, starts: Array) -> None:
    """Put each edge's source first, and count each source's edges."""
    for at in range(pairs.size):
        prefetch(pairs, at, _STREAM_BYTES)
        write(degrees, read(pairs, at), read(degrees, read(pairs, at)) + 1)
    for first in range(0, pairs.size, 2 * _BLOCK):
        stop = min(first + 2 * _BLOCK, pairs.size)
        for at in range(first, stop, 2):
            prefetch(pairs, at, _STREAM_BYTES)
            a, b = read(pairs, at), read(pairs, at + 1)
            source = (
                a if (np.int64(read(degrees, a)) << 32) + a < (np.int64(read(degrees, b)) << 32) + b else b
            )
            write(pairs, at, source)
            write(pairs, at + 1, a ^ b ^ source)
            prefetch(starts, source + 2, 0)
        for at in range(first, stop, 2):
            write(starts, read(pairs, at) + 2, read(starts, read(pairs, at) + 2) + 1)


@jit(_nrt=False)
def _scatter(pairs: Array, starts: Array, targets: Array) -> None:
    for first in range(0, pairs.size, 2 * _BLOCK):
        stop = min(first + 2 * _BLOCK, pairs.size)
        for at in range(first, stop, 2):
            prefetch(pairs, at, _STREAM_BYTES)
            cursor = read(pairs, at) + 1
            place = read(starts, cursor)
            write(starts, cursor, place + 1)
            write(pairs, at, place)
            prefetch(targets, place, 0)
        for at in range(first, stop, 2):
            write(targets, read(pairs, at), read(pairs, at + 1))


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
def _gather(sides: Array, merged: Array, pairs: Array, per_edge: Array) -> None:
    for place in range(len(merged)):
        write(merged, place, read(sides, read(merged, place)))
    for i in range(len(pairs)):
        prefetch(pairs, 2 * i, _STREAM_BYTES)
        if i + 4 * _AHEAD < len(pairs):
            prefetch(merged, read(pairs, 2 * (i + 4 * _AHEAD)), 0)
        write(per_edge, i, read(merged, read(pairs, 2 * i)))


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
