"""Total-variation denoising and L1 trend filtering."""

import numpy as np

from pyca.analytics import _cuda
from pyca.analytics._arrays import (
    Array,
    as_floats,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
    to_host,
)
from pyca.analytics._jit import in_threads
from pyca.analytics._series import LONGEST, as_rows, as_series, refuse_values
from pyca.analytics._trend_filter import NOT_FINITE, STALLED, denoise_rows
from pyca.analytics.noise import noise_on_cpu, noise_on_gpu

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


def denoise(x: Array, order: int = 1, lam: float | Array | None = None) -> Array:
    """Return the y that minimises ½‖x - y‖² + lam·‖Dy‖₁ for each series of `x`, shaped (..., time).

    D is the difference of `order` 1, which gives steps, or 2, which gives a broken line. `lam` is a
    number, or an array with one for each series. With None, each series gets the lam at which the root
    mean square of x - y equals `wavelet_noise(x)`, or its best level or line if that is already closer.
    """
    series = as_series(x)
    order = require_integer(order, "order", 1)
    if order > 2:
        raise ValueError(f"order must be 1 or 2, not {order}")
    lams = None if lam is None else _lam_per_row(lam, series.shape[:-1])
    if series.size == 0:
        return namespace(series).empty_like(series)
    if on_gpu(series):
        with _cuda.running_on(series, "denoise"):
            smooth, status = _on_gpu(as_rows(series), order, lams)
    else:
        smooth, status = _on_cpu(as_rows(series), order, lams)
    if status == NOT_FINITE:
        refuse_values(x=series)
    if status == STALLED:
        raise ArithmeticError("denoise did not converge; rescale x, or choose another lam")
    return smooth.reshape(series.shape)


def _lam_per_row(lam: object, batch: tuple[int, ...]) -> Array:
    """Return lam on the host, as one number or as one for each row."""
    values = to_host(as_floats(lam, "lam")).astype(np.float64)
    require_finite(values, "lam")
    if (values < 0).any():
        raise ValueError(f"lam must be at least 0, not {values.min()}")
    try:
        return values if values.ndim == 0 else np.broadcast_to(values, batch).flatten()
    except ValueError:
        raise ValueError(f"lam of shape {values.shape} does not fit a batch of shape {batch}") from None


def _on_cpu(rows: Array, order: int, lams: Array | None) -> tuple[Array, int]:
    adapt = lams is None
    goals = np.full(len(rows), noise_on_cpu(rows) if adapt else lams, np.float64)
    smooth, status = np.empty(rows.shape, rows.dtype), np.zeros(len(rows), np.int8)
    in_threads(denoise_rows, len(rows), rows, order, goals, adapt, smooth, status, work=100 * rows.size)
    return smooth, int(status.max())


def _on_gpu(rows: Array, order: int, lams: Array | None) -> tuple[Array, int]:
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
    in_shared = 8 * cells + 1024 <= _cuda.attribute("MaxSharedMemoryPerBlockOptin")
    kernel = _cuda.kernel(
        "denoise.cu",
        "denoise",
        REAL=_cuda.c_type(rows.dtype),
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
        grid = min(count, _cuda.resident_blocks(kernel, threads, shared))
        scratch = xp.empty((grid, cells))
    arguments = (rows, count, length, goals, goal, int(lams is None), scratch, list_cells, cells)
    _cuda.launch(kernel, grid, threads, *arguments, smooth, status, shared=shared)
    return smooth, status.item()
