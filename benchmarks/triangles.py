"""count_triangles beside a sparse product: `python -m benchmarks.triangles [cpu|gpu]`."""

import sys

import numpy as np
import scipy.sparse

from benchmarks.ceilings import ceiling
from benchmarks.timing import Row, cpu_name, gpu_name, print_rows, seconds
from pyca.analytics import count_triangles
from tests.analytics.kernels.series_references import skewed_edges


def by_sparse_product(xp, sparse, edges, vertices):
    """Return the total alone, from the raw list, with edges directed by degree."""
    degrees = xp.bincount(edges.ravel(), minlength=vertices)
    a, b = edges[edges[:, 0] != edges[:, 1]].T
    forward = degrees[a] * vertices + a < degrees[b] * vertices + b
    ends = xp.where(forward, a, b), xp.where(forward, b, a)
    directed = sparse.coo_matrix((xp.ones(len(a), np.float32), ends), (vertices, vertices)).tocsr()
    directed.data[:] = 1
    return int((directed @ directed).multiply(directed).data.sum(dtype=np.float64))


def row(xp, sparse, count, vertices, target):
    edges, gpu = xp.asarray(skewed_edges(count, vertices)), xp is not np
    result = count_triangles(edges)
    assert result.total == by_sparse_product(xp, sparse, edges, vertices)
    if gpu:
        assert np.array_equal(result.per_edge.get(), count_triangles(edges.get()).per_edge)
    return Row(
        f"triangles, total and per edge, {count:,} edges on {vertices:,} vertices",
        seconds(lambda: count_triangles(edges), gpu=gpu),
        f"{'cupyx' if gpu else 'SciPy'} sparse product, total only",
        seconds(lambda: by_sparse_product(xp, sparse, edges, vertices), gpu=gpu, repeats=3, warmups=0),
        target,
        ceiling(xp, edges.nbytes + result.per_edge.nbytes),
    )


def main(wanted):
    if "cpu" in wanted:
        print(cpu_name())
        print_rows([row(np, scipy.sparse, 2_000_000, 200_000, target=1)])
    if "gpu" in wanted and (name := gpu_name()):
        import cupy
        import cupyx.scipy.sparse

        print(name)
        print_rows([row(cupy, cupyx.scipy.sparse, 10_000_000, 1_000_000, target=4)])


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "gpu"])
