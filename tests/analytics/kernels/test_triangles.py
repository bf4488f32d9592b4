import math

import numpy as np
import pytest

from pyca.analytics import count_triangles
from pyca.analytics.device import to_host
from tests.analytics.kernels import series_references as reference
from tests.analytics.kernels.series_references import skewed_edges


def counted(device, edges):
    result = count_triangles(device.put(np.asarray(edges)))
    assert type(result.total) is int and result.per_edge.dtype == np.int64
    return result.total, to_host(result.per_edge).tolist()


@pytest.mark.parametrize(("edges", "vertices"), [(1, 2), (9, 4), (257, 30), (5000, 20), (45_000, 30_000)])
def test_matches_networkx_on_skewed_graphs(device, edges, vertices):
    pairs = skewed_edges(edges, vertices)
    assert counted(device, pairs) == reference.count_triangles(pairs)


def test_repeats_share_a_count_and_loops_have_none(device):
    edges = [[0, 1], [1, 1], [1, 2], [2, 0], [1, 0], [2, 3], [3, 1], [3, 4], [2, 1]]
    assert counted(device, edges) == (2, [1, 0, 2, 1, 1, 1, 1, 0, 2])
    assert counted(device, [[5, 5], [5, 5]]) == (0, [0, 0])


def test_a_complete_graph(device):
    edges = np.transpose(np.triu_indices(150, 1))
    assert counted(device, edges) == (math.comb(150, 3), [148] * len(edges))


def test_a_wheel_with_a_huge_hub(device):
    rim = np.arange(1, 100_001)
    edges = np.r_[np.c_[rim * 0, rim], np.c_[rim, np.roll(rim, 1)]]
    assert counted(device, edges) == (len(rim), [2] * len(rim) + [1] * len(rim))


@pytest.mark.parametrize(
    "rename",
    [
        lambda v: v.astype(np.uint8),
        lambda v: v.astype(np.int32)[:, ::-1],
        lambda v: v - 20,
        lambda v: (v - 20).astype(np.int8),
        lambda v: v << 40,
        lambda v: np.uint64(2**64 - 1) - v.astype(np.uint64),
    ],
)
def test_any_integers_name_vertices(device, rename):
    edges = skewed_edges(300, 60)
    assert counted(device, rename(edges)) == reference.count_triangles(edges)


@pytest.mark.parametrize("shape", [(0,), (0, 2)])
def test_no_edges(device, shape):
    assert counted(device, np.empty(shape)) == (0, [])


@pytest.mark.parametrize(
    ("edges", "error", "message"),
    [
        ([[0, 1, 2], [1, 2, 0]], ValueError, r"shape \(m, 2\)"),
        ([0, 1], ValueError, r"shape \(m, 2\)"),
        ([[0, 1.5]], TypeError, "must hold integers"),
        ([[0, np.nan]], ValueError, "edges contains NaN"),
    ],
)
def test_bad_edges_are_named(device, edges, error, message):
    with pytest.raises(error, match=message):
        counted(device, edges)


def test_refuses_a_list_past_the_limit():
    with pytest.raises(ValueError, match="at most 400,000,000 rows"):
        count_triangles(np.broadcast_to([0, 1], (2**31, 2)))
