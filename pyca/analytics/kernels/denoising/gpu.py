"""Denoising on a GPU: launching `denoise.cu`, with a block for each row."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, namespace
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
_NO_ARRAY: Array = 0  # arrives as a null pointer


def solve(rows: Array, order: int, lams: Array | None) -> tuple[Array, int]:
    xp = namespace(rows)
    rows, (count, length) = xp.ascontiguousarray(rows), rows.shape
    smooth, status = xp.empty(rows.shape, rows.dtype), xp.zeros(1, np.int32)
    goals, goal = _NO_ARRAY, 0.0
    if lams is None:
        goals = noise_on_gpu(rows).astype(np.float64, copy=False)
    elif lams.ndim:
        goals = xp.asarray(lams)
    else:
        goal = float(lams)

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
    )
    grid, shared, scratch = min(count, 2**30), 8 * cells, _NO_ARRAY
    if not in_shared:
        cells, shared = cells + (order - 1) * (length + 1), 8 * exchange
        grid = min(count, cuda.resident_blocks(kernel, threads, shared))
        scratch = xp.empty((grid, cells))
    arguments = (rows, count, length, goals, goal, int(lams is None), scratch, list_cells, cells)
    cuda.launch(kernel, grid, threads, *arguments, smooth, status, shared=shared)
    return smooth, status.item()
