"""Mean shift on the GPU."""

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace
from pyca.analytics.kernels.common.cuda import c_type, kernel, launch, multiprocessors

_WARPS = 8
_PAIRS_PER_LAUNCH = 2 * 10**9  # about 2 ms of work; between launches, settled climbers are dropped


def climb(points: Array, handicaps: Array, max_iter: int, tol: float) -> tuple[Array, Array, int, bool]:
    """Return where each point ends, the density there, the most steps taken, and whether all settled."""
    cupy = namespace(points)
    n, d = points.shape
    pack = 16 // points.itemsize
    sources = cupy.zeros((n, ceil_div(d + 1, pack) * pack), points.dtype)
    sources[:, :d], sources[:, d] = points, handicaps
    ends, density = points.copy(), cupy.empty(n, points.dtype)
    last_step, steps = cupy.zeros(n, points.dtype), cupy.zeros(n, np.int64)
    climbers, taken = cupy.arange(n), 0
    while climbers.size and taken < max_iter:
        rows = _rows_per_thread(climbers.size, d * points.itemsize)
        function = kernel(
            "mean_shift/mean_shift.cu", "climb", REAL=c_type(points.dtype), D=d, ROWS=rows, WARPS=_WARPS
        )
        burst = min(max_iter - taken, 64, max(1, taken // 4, _PAIRS_PER_LAUNCH // (n * climbers.size)))
        arrays = (sources, climbers, ends, density, last_step, steps)
        launch(
            function, ceil_div(climbers.size, 32 * rows), 32 * _WARPS, *arrays, n, climbers.size, burst, tol
        )
        climbers = climbers[last_step[climbers] >= 0]
        taken += burst
    return ends, density, int(steps.max()), not climbers.size


def _rows_per_thread(climbers: int, row_bytes: int) -> int:
    """More climbers a thread share each load, if registers allow and blocks still fill the GPU."""
    if row_bytes > 64 or climbers < 256 * multiprocessors():
        return 1
    return 3 if row_bytes <= 32 else 2
