"""Denoising on a GPU: launching `denoise.cu`, with a block for each row."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.common.series import LONGEST
from pyca.analytics.kernels.noise.gpu import noise_on_gpu

# For series up to a length: the threads of a block, the positions that each takes at a time, and the
# blocks for which a multiprocessor must have registers.
_BLOCK_SHAPES = (
    (128, 128, 1, 8),
    (384, 128, 3, 6),
    (1280, 256, 5, 3),
    (2304, 256, 9, 3),
    (LONGEST, 1024, 5, 1),
)
# A long series' knots are first guessed from windows that overlap by twice the margin.
_LEAST_GUESSED, _WINDOW, _MARGIN = 2**14, 2304, 256
_NO_ARRAY: Array = 0  # arrives as a null pointer


def solve(rows: Array, order: int, lams: Array | None) -> tuple[Array, int]:
    xp = namespace(rows)
    rows, length = xp.ascontiguousarray(rows), rows.shape[1]
    smooth, status = xp.empty(rows.shape, rows.dtype), xp.zeros(1, np.int32)
    goals, goal = _NO_ARRAY, 0.0
    if lams is None:
        goals = noise_on_gpu(rows).astype(np.float64, copy=False)
    elif lams.ndim:
        goals = xp.asarray(lams)
    else:
        goal = float(lams)

    signs, results = _NO_ARRAY, (smooth, status)
    if length >= _LEAST_GUESSED:
        signs = xp.zeros(rows.shape, np.int8)
        _launch(rows, _WINDOW, order, (goals, goal, 0), signs, results)
    _launch(rows, length, order, (goals, goal, int(lams is None)), signs, results)
    return smooth, status.item()


def _launch(
    rows: Array,
    length: int,
    order: int,
    aim: tuple[Array, float, int],
    signs: Array,
    results: tuple[Array, Array],
) -> None:
    """Solve the rows or, if `length` is less than theirs, windows of them."""
    count, whole = rows.shape
    in_windows = length < whole
    tasks = count * ceil_div(whole - 2 * _MARGIN, length - 2 * _MARGIN) if in_windows else count
    threads, chunk, blocks = next(shape for longest, *shape in _BLOCK_SHAPES if length <= longest)
    # Cells are 8 bytes. In shared memory, the tridiagonal solver borrows a list for its six rows.
    exchange = 6 * threads * (order - 1)
    list_cells = max(length + chunk + 4, exchange)
    cells = 2 * list_cells + order * (length + 1)
    in_shared = 8 * cells + 1024 <= cuda.attribute("MaxSharedMemoryPerBlockOptin")
    kernel = cuda.kernel(
        "denoising/denoise.cu",
        "denoise",
        REAL=cuda.c_type(rows.dtype),
        DIGITS=np.finfo(rows.dtype).nmant + 1,
        ORDER=order,
        THREADS=threads,
        CHUNK=chunk,
        BLOCKS=blocks,
        IN_SHARED=in_shared,
        WINDOWS=in_windows,
    )
    grid, shared, scratch = min(tasks, 2**30), 8 * cells, _NO_ARRAY
    if not in_shared:
        cells, shared = cells + (order - 1) * (length + 1), 8 * exchange
        grid = min(tasks, cuda.resident_blocks(kernel, threads, shared))
        scratch = namespace(rows).empty((grid, cells))
    arguments = (rows, count, length, *aim, scratch, list_cells, cells, signs, whole, _MARGIN)
    cuda.launch(kernel, grid, threads, *arguments, *results, shared=shared)
