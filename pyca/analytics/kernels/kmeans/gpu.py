"""k-means on the GPU. `api.py` describes the method."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.common.cuda import c_type, kernel, launch
from pyca.analytics.kernels.kmeans.gpu_tiling import best_algorithm, chunk_size, tiling
from pyca.analytics.kernels.kmeans.plan import Plan

__all__ = ["best_algorithm", "fit", "seed_centers"]

_SEED_CHUNK = 1024
_SEGMENT = 1 << 18  # values that one block searches for the farthest point
_FORWARDS, _BACKWARDS, _LAST_PASS = range(3)
_ITERATIONS_PER_GRAPH = 4
_SKETCH_BITS = 14  # half precision holds up to 2**16


def seed_centers(x: Array, first: int, draws: Array) -> Array:
    """Choose (batches, k, d) centers, given the first one's row and (k, candidates) uniform draws."""
    cupy = namespace(x)
    batches, n, d = x.shape
    k, candidates = draws.shape
    chunks = ceil_div(n, _SEED_CHUNK)
    macros = _row_macros(x) | {"CANDIDATES": candidates, "CHUNK": _SEED_CHUNK}
    score, choose = (kernel("kmeans/kmeans_seed.cu", name, **macros) for name in ("score", "choose"))
    centers, closest = cupy.empty((batches, k, d), x.dtype), cupy.empty((batches, n), x.dtype)
    probes = cupy.full((batches, 1 + candidates), first, np.int32)
    weights, draws = cupy.empty((batches, candidates, chunks)), cupy.asarray(draws)
    for step in range(k):
        launch(score, batches * chunks, 256, x, probes, closest, weights, n, step)
        launch(choose, batches, 32 * candidates, x, probes, closest, weights, draws, centers, n, k, step)
    return centers


def fit(x: Array, centers: Array, plan: Plan) -> tuple[Array, Array, Array]:
    """Move `centers` until they settle, and return the labels, inertia and iteration counts."""
    cupy, batches = namespace(x), len(x)
    shape = (*x.shape, centers.shape[1], x.itemsize)
    kernels = _kernels(cuda.current_gpu(), shape, plan.bounded, **_row_macros(x))
    zoom = np.ldexp(1.0, _SKETCH_BITS - np.frexp(plan.reach.max(axis=1))[1])
    known = cuda.upload(np.concatenate([plan.scale.ravel(), plan.mean.ravel(), plan.threshold, zoom]))
    features = plan.scale.size
    starts = (0, features, 2 * features, 2 * features + batches)
    results = cupy.empty(x.shape[:2], np.int32), cupy.empty(batches), cupy.empty(batches, np.int32)
    is_done = cuda.Flag()
    _held, zeroed = cuda.carve(kernels.zeroed_bytes, zeroed=True)
    _also_held, unset = cuda.carve(kernels.unset_bytes, zeroed=False)
    state = cuda.struct(  # in the order of `struct Fit`
        *(x.data.ptr, *(known.data.ptr + 8 * start for start in starts), centers.data.ptr),
        *(*(array.data.ptr for array in results), is_done.pointer, *zeroed, *unset),
        *(*x.shape[:2], kernels.padded_n, kernels.segments, min(plan.max_iter, 2**31 - 1)),
    )

    def iterate() -> None:
        for iteration in range(min(plan.max_iter, _ITERATIONS_PER_GRAPH)):
            kernels.assign(state, _FORWARDS if iteration % 2 else _BACKWARDS)
            kernels.update(state)

    kernels.start(state)
    cuda.repeat(iterate, ceil_div(plan.max_iter, _ITERATIONS_PER_GRAPH), is_done)
    kernels.finish(state)
    cupy.cuda.get_current_stream().synchronize()  # nothing may set the flag once another call has it
    return results


class _Kernels:
    """The launches of a fit of one shape, and the memory that they need."""

    def __init__(self, shape: tuple[int, ...], macros: dict[str, Any]) -> None:
        batches, n, d, k, size = shape
        self._batches, self._k, self._macros = batches, k, macros
        tensor, sketched = macros["TENSOR"], macros["TENSOR"] or macros["SKETCH"]
        padded_k, padded_d = macros["TILE"] * ceil_div(k, macros["TILE"]), macros["PADDED_D"]
        self._screened = macros["SCREEN_THREADS"] // 2 * macros["STRIPS"] if tensor else 1  # points a block
        self.padded_n = self._screened * ceil_div(n, self._screened)
        self.segments = min(1024, ceil_div(n * d, _SEGMENT))
        self._chunk = chunk_size(batches * n, n, macros, cuda.multiprocessors())
        self._chunks, self._update_blocks = ceil_div(n, self._chunk), min(1024, ceil_div(padded_k, 8))

        # For one batch, in the order of `struct Fit`.
        zeroed = [8 * k * (2 * d + 1), 4 * size * k, sketched * 4 * padded_k * padded_d, 4, 4, 4]
        unset = [
            *(size * k * d, size * padded_k * (d + 1), n * (1 if k <= 256 else 4)),
            macros["BOUNDS"] * 2 * size * n,
            *(2 * size * self.segments, 8 * max(self._chunks, self._update_blocks)),
            *(sketched * 2 * self.padded_n * padded_d, tensor * 4 * self.padded_n, *[4 * padded_k] * 2),
            *(tensor * 4 * self.padded_n, tensor * 16 * self.padded_n),
        ]
        self.zeroed_bytes, self.unset_bytes = (
            tuple(batches * each for each in part) for part in (zeroed, unset)
        )

        self._screen = "screen_one_tile" if macros["ONE_TILE"] else "screen"
        names = {
            "kmeans/kmeans_assign.cu": ["assign"],
            "kmeans/kmeans_update.cu": ["restart_empty_clusters", "update", "add_inertia"]
            + ["measure_gaps"] * macros["BOUNDS"],
            "kmeans/kmeans_screen.cu": ["sketch_points", self._screen] * tensor,
        }
        self._named = {name: kernel(file, name, **macros) for file in names for name in names[file]}

    def start(self, state: Any) -> None:
        if self._macros["TENSOR"]:
            launch(self._named["sketch_points"], ceil_div(self._batches * self.padded_n, 128), 256, state)
        self._launch("update", self._update_blocks, 256, state, self._update_blocks, 1)

    def assign(self, state: Any, direction: int) -> None:
        if self._macros["TENSOR"]:
            blocks = self.padded_n // self._screened
            self._launch(self._screen, blocks, self._macros["SCREEN_THREADS"], state, direction)
        self._launch("assign", self._chunks, self._macros["THREADS"], state, self._chunk, direction)

    def update(self, state: Any) -> None:
        self._launch("restart_empty_clusters", self.segments, 512, state)
        self._launch("update", self._update_blocks, 256, state, self._update_blocks, 0)
        if self._macros["BOUNDS"]:
            self._launch("measure_gaps", self._k, 32, state)

    def finish(self, state: Any) -> None:
        self.assign(state, _LAST_PASS)
        self._launch("add_inertia", 1, 256, state, self._chunks)

    def _launch(self, name: str, blocks_per_batch: int, threads: int, *arguments: Any) -> None:
        launch(self._named[name], self._batches * blocks_per_batch, threads, *arguments)


@lru_cache(maxsize=64)
def _kernels(gpu: int, shape: tuple[int, ...], bounded: bool, **row_macros: Any) -> _Kernels:
    batches, n, d, k, size = shape
    return _Kernels(shape, row_macros | tiling(batches, n, d, k, size, bounded, cuda.capability()))


def _row_macros(x: Array) -> dict[str, Any]:
    """WIDTH is the number of values in the widest load that every row's address allows."""
    d = x.shape[-1]
    return {"REAL": c_type(x.dtype), "D": d, "WIDTH": math.gcd(16, x.data.ptr, d * x.itemsize) // x.itemsize}
