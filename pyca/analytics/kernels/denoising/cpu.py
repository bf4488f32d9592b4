"""Denoising on the CPU: the rows are shared among threads."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import in_threads
from pyca.analytics.kernels.denoising.cpu_solvers import denoise_rows
from pyca.analytics.kernels.noise.cpu import noise_on_cpu


def solve(rows: Array, order: int, lams: Array | None) -> tuple[Array, int]:
    adapt = lams is None
    goals = np.full(len(rows), noise_on_cpu(rows) if adapt else lams, np.float64)
    smooth, status = np.empty(rows.shape, rows.dtype), np.zeros(len(rows), np.int8)
    in_threads(denoise_rows, len(rows), rows, order, goals, adapt, smooth, status, work=100 * rows.size)
    return smooth, int(status.max())
