"""Plain versions of the series and graph kernels, which the tests and benchmarks check results against."""

import networkx as nx
import numpy as np
import pywt
from scipy import optimize, signal, stats


def noisy_walks(*shape, seed=0):
    random = np.random.default_rng(seed)
    return 0.3 * random.normal(size=shape).cumsum(axis=-1) + random.normal(size=shape)


def skewed_edges(edges, vertices, seed=0):
    return (vertices * np.random.default_rng(seed).random((edges, 2)) ** 3).astype(np.int64)


def wavelet_noise(x):
    details = pywt.dwt(x, "db3", mode="symmetric")[1]
    return stats.median_abs_deviation(details, axis=-1, scale="normal")


def denoise(x, order, lam):
    """Bounded least squares on the dual, for one short series."""
    difference = np.diff(np.eye(len(x)), order, axis=0)
    dual = optimize.lsq_linear(difference.T, x, (-lam, lam), method="bvls", tol=1e-13, max_iter=50 * len(x))
    return x - difference.T @ dual.x


def objective(x, smooth, order, lam):
    x, smooth = np.asarray(x, np.float64), np.asarray(smooth, np.float64)
    return ((x - smooth) ** 2).sum(axis=-1) / 2 + lam * np.abs(np.diff(smooth, order)).sum(axis=-1)


def lower_bound(x, smooth, order, lam):
    """Return a value that no objective can be under: the dual's, at a feasible point built from `smooth`."""
    dual = (x - smooth).astype(np.longdouble)
    for _ in range(order):
        dual = -dual.cumsum()
    # Summing magnifies rounding, so pin the dual where it is known: at clear bends, and past the ends.
    bends = np.diff(smooth, order)
    knots = np.flatnonzero(np.abs(bends) > 1e-13 * np.abs(smooth).max())
    drift = np.r_[0, dual[knots] - lam * np.sign(bends[knots]), dual[len(bends)]].astype(float)
    dual = dual[: len(bends)] - np.interp(np.arange(len(bends)), np.r_[-1, knots, len(bends)], drift)
    scaled = dual / max(1, np.abs(dual).max() / lam)
    return max(
        float(u @ np.diff(x, order) - (np.diff(np.pad(u, order), order) ** 2).sum() / 2)
        for u in (scaled, dual.clip(-lam, lam))
    )


def conv1d(x, filters, mode="same", stride=1, flip=True):
    slide = signal.convolve if flip else signal.correlate
    x, filters = np.asarray(x, np.float64), np.asarray(filters, np.float64)
    sums = [
        [sum(slide(*pair, mode) for pair in zip(row, bank, strict=True)) for bank in filters] for row in x
    ]
    return np.array(sums)[:, :, ::stride]


def count_triangles(edges):
    rows = edges.tolist()
    graph = nx.Graph((a, b) for a, b in rows if a != b)
    per_edge = [0 if a == b else len(nx.common_neighbors(graph, a, b)) for a, b in rows]
    return sum(nx.triangles(graph).values()) // 3, per_edge
