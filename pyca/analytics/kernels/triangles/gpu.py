"""Counting triangles on a GPU: launching `triangles.cu`."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace


def count(pairs: Array, vertices: int) -> tuple[int, Array]:
    """Return the number of triangles, and the number on each edge."""
    xp, edges = namespace(pairs), len(pairs)
    pairs = xp.ascontiguousarray(pairs, dtype=np.uint32)
    degrees, listed, sizes = xp.zeros((3, vertices + 1), np.uint32)
    slot_count = 4 * (edges // 2 + vertices)
    names, counts = xp.zeros((2, slot_count), np.uint32)
    lists, slots = xp.zeros((edges, 4), np.uint32), xp.empty(edges, np.uint32)
    total, per_edge = xp.zeros(1, np.uint64), xp.empty(edges, np.int64)

    def launch(name: str, *arguments: Array, blocks: int = ceil_div(edges, 256)) -> None:
        cuda.launch(cuda.kernel("triangles/triangles.cu", name), blocks, 256, *arguments)

    launch("count_degrees", pairs, 2 * edges, degrees, blocks=8 * cuda.multiprocessors())
    launch("count_outgoing", pairs, edges, degrees, sizes)
    starts = xp.cumsum(sizes, dtype=np.uint32)
    launch("insert_edges", pairs, edges, degrees, starts, names, listed, lists, slots)
    launch("close_wedges", lists, edges, starts, listed, names, counts, total)
    launch("gather_counts", slots, edges, counts, per_edge)
    return total.item(), per_edge
