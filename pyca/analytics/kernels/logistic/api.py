"""The logistic function, its gradient, and the two functions that keep small returns exact."""

from pyca.analytics.kernels.common import cuda
from pyca.analytics.kernels.common.arrays import Array, adopted, as_floats, namespace, on_gpu
from pyca.analytics.kernels.logistic import cpu, gpu


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + exp(-x)), to a few units in the last place however far out `x` lies."""
    return _logistic(x, gradient=False)


def sigmoid_grad(x: Array) -> Array:
    """Return the derivative of `sigmoid` at `x`, which is the sigmoid's argument and not its value."""
    return _logistic(x, gradient=True)


def log1p(x: Array) -> Array:
    """Return log(1 + x), accurate near 0: NumPy's own or CuPy's own."""
    x = adopted(x)
    return namespace(x).log1p(x)


def expm1(x: Array) -> Array:
    """Return exp(x) - 1, accurate near 0: NumPy's own or CuPy's own."""
    x = adopted(x)
    return namespace(x).expm1(x)


def _logistic(x: Array, gradient: bool) -> Array:
    values = as_floats(x)
    if on_gpu(values):
        with cuda.running_on(values, "sigmoid"):
            return gpu.logistic(values, gradient)
    return cpu.logistic(values, gradient)
