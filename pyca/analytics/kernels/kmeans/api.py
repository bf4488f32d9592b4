"""k-means, batched.

Both devices measure a distance the same way (subtract, then square and add in feature order), and keep
each cluster's sum as an exact fixed-point integer. Integer sums do not depend on order, so an iteration
touches only the points that changed cluster, and threads, batching, algorithm and device leave the
centers and labels unchanged.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from pyca.analytics.kernels.common.arrays import (
    Array,
    adopted,
    as_floats,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
    to_host,
)
from pyca.analytics.kernels.common.cuda import running_on, upload
from pyca.analytics.kernels.kmeans.plan import MAX_POINTS, Algorithm, make_plan
from pyca.analytics.kernels.moments.api import summary_stats


@dataclass(frozen=True, eq=False)
class KMeansResult:
    """For one data set, `inertia` is a float and `n_iter` an int; for batches, arrays of the batch shape."""

    centers: Array  # (..., k, d), in the dtype of x
    labels: Array  # (..., n), int32: the nearest of `centers`; ties take the lowest index
    inertia: Array  # the sum of squared distances to those centers
    n_iter: Array


def kmeans(
    x: Array,
    k: int,
    *,
    init: Literal["k-means++"] | Array = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-4,
    algorithm: Literal["auto", "lloyd", "hamerly", "elkan"] = "auto",
    seed: int | None = 0,
) -> KMeansResult:
    """Cluster the n points of each (n, d) matrix in `x` around `k` centers. Leading axes are batches.

    `init` is "k-means++" or starting centers, (k, d) or (..., k, d). Every batch uses the same draws from
    `seed`, so it gets the result that it would get alone. A fit stops once its centers' squared moves add
    up to at most `tol` times the mean variance of the features. "hamerly" keeps two triangle-inequality
    bounds for each point, and "elkan" adds one for each point and center. They skip the distances that these
    rule out, and return what "lloyd" does, so a device leaves out bounds that would only slow it at this
    shape. An empty cluster restarts at the point farthest from its center.
    """
    k, max_iter = require_integer(k, "k", 1), require_integer(max_iter, "max_iter", 1)
    seed = None if seed is None else require_integer(seed, "seed", 0)
    if not isinstance(tol, Real) or not 0 <= tol < math.inf:
        raise ValueError(f"tol must be a finite number, 0 or more, not {tol!r}")
    if algorithm not in ("auto", "lloyd", "hamerly", "elkan"):
        raise ValueError(f'algorithm must be "auto", "lloyd", "hamerly" or "elkan", not {algorithm!r}')
    x = adopted(x)
    with running_on(x, "kmeans"):
        x = as_floats(x)
        _check_shape(x.shape, k)
        *batch, n, d = x.shape
        xp, backend = namespace(x), _backend(x)
        centers = _given_centers(x, k, init)
        if x.size == 0:
            labels, n_iter = xp.empty((*batch, n), np.int32), xp.empty(batch, np.int32)
            return KMeansResult(xp.empty((*batch, k, d), x.dtype), labels, xp.empty(batch), n_iter)
        x = xp.ascontiguousarray(x)
        chosen: Algorithm = backend.best_algorithm(n, d, k) if algorithm == "auto" else algorithm
        plan = make_plan(summary_stats(x, axis=-2), centers, x.dtype, max_iter, float(tol), chosen)
        points = x.reshape(-1, n, d)
        if centers is None:
            generator = np.random.default_rng(seed)
            first = int(generator.integers(n))
            # Each new center is the best of a few candidates, as in scikit-learn.
            centers = backend.seed_centers(points, first, generator.random((k, 2 + int(math.log(k)))))
        else:
            copies = np.empty((len(points), k, d), x.dtype)
            copies[...] = centers.reshape(-1, k, d)
            centers = upload(copies) if on_gpu(x) else copies
        labels, inertia, n_iter = backend.fit(points, centers, plan)
        if not batch:
            return KMeansResult(centers[0], labels[0], inertia.item(), n_iter.item())
        centers, labels = centers.reshape(*batch, k, d), labels.reshape(*batch, n)
        return KMeansResult(centers, labels, inertia.reshape(batch), n_iter.reshape(batch))


def _backend(x: Array) -> Any:
    if on_gpu(x):
        from pyca.analytics.kernels.kmeans import gpu

        return gpu
    from pyca.analytics.kernels.kmeans import cpu

    return cpu


def _check_shape(shape: tuple[int, ...], k: int) -> None:
    if len(shape) < 2 or shape[-1] == 0:
        raise ValueError(
            f"x must have shape (..., points, features) with at least one feature, not {shape}; "
            "for one feature, pass x[:, None]"
        )
    if k > shape[-2]:
        raise ValueError(f"k = {k} is more than the number of points, n = {shape[-2]}")
    if shape[-2] > MAX_POINTS or (k + 32) * (shape[-1] + 1) > 2**30:
        raise ValueError(
            f"x of shape {shape} with k = {k} is too large: "
            "a batch holds fewer than 2**31 points, and its centers fewer than 2**30 values"
        )


def _given_centers(x: Array, k: int, init: object) -> Array | None:
    if isinstance(init, str):
        if init != "k-means++":
            raise ValueError(f'init must be "k-means++" or an array of centers, not {init!r}')
        return None
    centers = to_host(as_floats(init, "init"))
    shapes = dict.fromkeys([(k, x.shape[-1]), (*x.shape[:-2], k, x.shape[-1])])
    if centers.shape not in shapes:
        raise ValueError(f"init must have shape {' or '.join(map(str, shapes))}, not {centers.shape}")
    require_finite(centers, "init")
    return centers
