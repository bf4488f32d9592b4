"""The noise level of a series, from its finest wavelet details."""

import numpy as np

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, namespace, on_gpu
from pyca.analytics.kernels.common.series import as_rows, as_series, refuse_values
from pyca.analytics.kernels.noise import cpu, gpu


def wavelet_noise(x: Array) -> Array:
    """Estimate the standard deviation of the noise in each series of `x`, shaped (..., time).

    This is the median absolute deviation, about their median, of the level-1 db3 detail coefficients
    with symmetric ends, scaled to a normal's sigma. Trends and rare jumps barely move it.
    The result has shape (...).
    """
    series = as_series(x)
    if on_gpu(series):
        with cuda.running_on(series, "wavelet_noise"):
            noise = gpu.noise_on_gpu(as_rows(series))
            finite = bool(namespace(noise).isfinite(noise).all())
    else:
        noise = cpu.noise_on_cpu(as_rows(series))
        finite = bool(np.isfinite(noise).all())
    if not finite:
        refuse_values(x=series)
    return noise.reshape(series.shape[:-1])[()]
