"""The logistic function and its gradient on a GPU: launching `logistic.cu`."""

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, ceil_div, namespace, require_finite

_LOADS = 4  # that a GPU thread has in flight


def logistic(values: Array, gradient: bool) -> Array:
    xp = namespace(values)
    out = xp.empty(values.shape, values.dtype)
    if values.size == 0:
        return out
    flat, fault = xp.ascontiguousarray(values), cuda.Flag()
    lanes = 1 if flat.data.ptr % 16 else 16 // flat.itemsize
    kernel = cuda.kernel(
        "logistic/logistic.cu", "logistic", REAL=cuda.c_type(flat.dtype), LANES=lanes, LOADS=_LOADS
    )
    blocks = ceil_div(flat.size, 256 * _LOADS * lanes)
    cuda.launch(kernel, blocks, 256, flat, flat.size, int(gradient), out, fault.pointer)
    if fault:
        require_finite(values)
    return out
