"""Count the triangles of an undirected graph.

Each edge points from its end of lower degree to the higher. No vertex then has more than √(2m) edges
going out, however skewed the degrees, and each triangle is found once, from its lowest corner.
"""

from dataclasses import dataclass

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, as_array, namespace, on_gpu, require_finite
from pyca.analytics.kernels.triangles import cpu, gpu

_MOST_EDGES = 400_000_000  # places in the GPU's hash tables fit 32 bits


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
    pairs = as_array(edges, "edges")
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
        return TriangleCounts(*cpu.count(*_numbered(pairs)))
    with cuda.running_on(pairs, "count_triangles"):
        return TriangleCounts(*gpu.count(*_numbered(pairs)))


def _numbered(pairs: Array) -> tuple[Array, int]:
    """Return the edges with vertices numbered from 0, and a bound on those numbers that is O(m)."""
    pairs = pairs.view(pairs.dtype.str.replace("i", "u"))  # a negative name is then only a large one
    highest = int(pairs.max())
    if highest < pairs.size + 1024:
        return pairs, highest + 1
    names, numbers = namespace(pairs).unique(pairs.ravel(), return_inverse=True)
    return numbers.reshape(-1, 2), len(names)
