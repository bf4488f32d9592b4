"""Total-variation denoising and L1 trend filtering."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import (
    Array,
    as_floats,
    namespace,
    on_gpu,
    require_finite,
    require_integer,
    to_host,
)
from pyca.analytics.kernels.common.series import as_rows, as_series, refuse_values
from pyca.analytics.kernels.denoising import cpu, gpu
from pyca.analytics.kernels.denoising.cpu_solvers import NOT_FINITE, STALLED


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
        with cuda.running_on(series, "denoise"):
            smooth, status = gpu.solve(as_rows(series), order, lams)
    else:
        smooth, status = cpu.solve(as_rows(series), order, lams)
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
