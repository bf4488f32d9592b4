"""k-means on the GPU. `api.py` describes the method."""

import math
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.common.cuda import DEFAULT_SHARED_BYTES, c_type, kernel, launch, multiprocessors
from pyca.analytics.kernels.kmeans.plan import Plan

_SEED_CHUNK = 1024
_MAX_CHUNK = 4096
_SEGMENT = 1 << 18  # values that one block searches for the farthest point
# The GPU decides when a batch has settled. The host asks only this often, to stop queueing empty launches.
_ITERATIONS_PER_CHECK = 16


def bounds_pay(n: int, d: int, k: int) -> bool:
    # Otherwise reading and writing the bounds costs about as much as the distances that they save.
    return k >= max(64, 8 * d) and n >= 10**6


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
    cupy = namespace(x)
    batches, n, d = x.shape
    k = centers.shape[1]
    macros = _row_macros(x) | tiling(d, k, x.itemsize, plan.bounded, int(x.device.compute_capability))
    assign = kernel("kmeans/kmeans_assign.cu", "assign", **macros)
    search, update, measure_gaps = (
        kernel("kmeans/kmeans_update.cu", name, **macros)
        for name in ("search_segments", "update", "measure_gaps")
    )
    chunk = _chunk(batches, n, macros)
    blocks = batches * ceil_div(n, chunk)
    # Few batches leave the GPU idle during `update`, so each takes a large block.
    update_threads = 1024 if batches < multiprocessors() else min(1024, 32 * k)
    segments = min(update_threads, ceil_div(n * d, _SEGMENT))

    known = cupy.asarray(np.concatenate([plan.scale.ravel(), plan.mean.ravel(), plan.threshold]))
    n_iter, settled = cupy.zeros(batches, np.int32), cupy.zeros(batches, np.int32)
    labels = cupy.empty((batches, n), np.uint8 if k <= 256 else np.int32)
    inertia = cupy.empty((batches, blocks // batches))
    arrays = (  # in the order of `struct Fit`
        *(x, known, known[batches * d :], known[2 * batches * d :], centers, cupy.empty_like(centers)),
        cupy.zeros((batches, d + macros["SLAB"], k + macros["TILE"]), x.dtype),
        labels,
        cupy.zeros((batches, k, 2 * d + 1), np.int64),
        cupy.empty((batches, n if plan.bounded else 0, 2), x.dtype),
        cupy.empty((batches, k, 4), x.dtype),
        cupy.empty((batches, segments, 2), x.dtype),
        *(n_iter, settled, inertia),
    )
    state = _struct([*(array.data.ptr for array in arrays), n, segments])

    launch(update, batches, update_threads, state, 0)
    for iteration in range(1, plan.max_iter + 1):
        launch(assign, blocks, macros["THREADS"], state, chunk, iteration)
        if segments > 1:
            launch(search, batches * segments, 256, state)
        launch(update, batches, update_threads, state, iteration)
        if plan.bounded:
            launch(measure_gaps, batches * k, 32, state)
        # Asking drains the queue, which costs more than the few empty launches near the end.
        is_worth_asking = (
            iteration % _ITERATIONS_PER_CHECK == 0 and iteration + _ITERATIONS_PER_CHECK < plan.max_iter
        )
        if is_worth_asking and settled.get().all():
            break
    launch(assign, blocks, macros["THREADS"], state, chunk, 0)
    return labels.astype(np.int32, copy=False), inertia.sum(axis=1), n_iter


def _struct(fields: list[int]) -> Any:
    """CuPy passes a one-element structured array by value."""
    return np.array(fields, np.uint64).view([("fields", np.uint64, len(fields))])


def _row_macros(x: Array) -> dict[str, Any]:
    """WIDTH is the number of values in the widest load that every row's address allows."""
    d = x.shape[-1]
    return {"REAL": c_type(x.dtype), "D": d, "WIDTH": math.gcd(16, x.data.ptr, d * x.itemsize) // x.itemsize}


def tiling(d: int, k: int, itemsize: int, bounded: bool, capability: int) -> dict[str, Any]:
    """Fit `assign` to the registers and shared memory that a shape needs."""
    row_bytes = d * itemsize
    # Screening with dot products saves arithmetic, which matters once that outweighs reading the points.
    screen = 12 <= d <= 1024 and k >= 16
    tensor = screen and itemsize == 4 and capability >= 80
    if tensor and d <= 32:
        slab, rows, tile, blocks = 16 * ceil_div(d, 16), 1, 16, 4
    elif tensor:
        slab, rows, tile, blocks = 16, 1, min(64, 8 * ceil_div(k, 8)), 2 if k > 32 else 3
    elif row_bytes <= 64:
        slab, rows, tile, blocks = d, 2 if row_bytes > 16 else 4, 4, 8 if row_bytes <= 32 else 6
    elif row_bytes <= 128:
        slab, rows, tile, blocks = d, 3 if screen else 2, 32 // itemsize, 3 if screen else 4
    else:  # a row does not fit in registers, so it is read again for each tile of centers
        slab, rows, tile, blocks = 32 // itemsize, 3, min(128 // itemsize, 4 * ceil_div(k, 4)), 2
    room = DEFAULT_SHARED_BYTES - 4096 - bounded * 2 * _MAX_CHUNK - screen * row_bytes
    table_rows = 1 + (slab * ceil_div(d, slab) if tensor else d)
    table_bytes, sums_bytes = table_rows * ceil_div(k, tile) * tile * itemsize, k * (16 * d + 4)
    shared_table = table_bytes <= room
    return {
        "K": k,
        "LABEL": "unsigned char" if k <= 256 else "int",
        "BOUNDS": bounded,
        "SCREEN": screen,  # find centers by dot products, and recheck close calls
        "TENSOR": tensor,  # on the tensor cores
        "SLAB": slab,  # features in registers at once
        "ROWS": rows,  # points a thread
        "TILE": tile,  # centers at once
        "THREADS": 128,
        "BLOCKS": blocks,  # to keep on a multiprocessor, which caps the registers
        "SHARED_TABLE": shared_table,
        "SHARED_SUMS": sums_bytes + shared_table * table_bytes <= room,
    }


def _chunk(batches: int, n: int, macros: dict[str, Any]) -> int:
    """Points a block: enough to repay its set-up, and few enough that the last wave of blocks is short."""
    stride = int(macros["THREADS"] * macros["ROWS"])
    wanted = batches * n // (8 * macros["BLOCKS"] * multiprocessors())
    chunks = ceil_div(n, min(_MAX_CHUNK // stride * stride, max(stride, wanted)))
    return stride * ceil_div(n, chunks * stride)
