"""The logistic function and its gradient on the CPU."""

import math

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, require_finite
from pyca.analytics.kernels.common.jit import in_threads, jit

# Taylor terms of exp, highest first: enough for each dtype where |r| ≤ ln(2)/2.
_TERMS = {
    np.dtype(dtype): tuple(1 / math.factorial(power) for power in range(degree, -1, -1))
    for dtype, degree in ((np.float32, 7), (np.float64, 13))
}
_LOG2_E = 1 / math.log(2)
# ln 2 in two parts, the first short enough that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in a float's low bits
_HEADROOM = 128  # powers of two held back, so that subnormal results round only once
_RESTORE = 2.0**-_HEADROOM


def logistic(values: Array, gradient: bool) -> Array:
    flat, out = values.ravel(), np.empty(values.size, values.dtype)
    fault = np.zeros(1, np.bool_)
    in_threads(_evaluate, flat.size, flat, _TERMS[flat.dtype], gradient, out, fault, work=4 * flat.size)
    if fault[0]:
        require_finite(values)
    return out.reshape(values.shape)[()]


@jit(_nrt=False, fastmath={"contract"})
def _evaluate(
    start: int, stop: int, x: Array, terms: tuple[float, ...], gradient: bool, out: Array, fault: Array
) -> None:
    finite = True
    for i in range(np.uint64(start), np.uint64(stop)):
        value: float = np.float64(x[i])
        finite &= abs(value) < np.inf
        # exp(-|x|) never overflows. It is written out because a call into libm would not vectorise.
        exponent = max(-abs(value), -750.0)
        rounded = exponent * _LOG2_E + _ROUNDER
        twos = rounded - _ROUNDER
        rest = exponent - twos * _LN2_HIGH - twos * _LN2_LOW
        series = 0.0
        for term in terms:
            series = series * rest + term
        power = np.int64((np.float64(rounded).view(np.int64) + 1023 + _HEADROOM) << 52).view(np.float64)
        small = series * power * _RESTORE
        above = small if gradient or value < 0 else 1.0
        out[i] = above / ((1 + small) * (1 + small) if gradient else 1 + small)
    if not finite:
        fault[0] = True
