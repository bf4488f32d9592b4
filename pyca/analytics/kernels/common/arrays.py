"""NumPy-or-CuPy dispatch, and the checks that every kernel makes at its edge."""

import sys
from numbers import Integral
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # numpy.ndarray or cupy.ndarray; CuPy is optional and ships no types


def on_gpu(x: object) -> bool:
    # Whoever holds a CuPy array has imported CuPy, so the CPU path never pays for that import.
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def namespace(x: object) -> ModuleType:
    """Return `cupy` for a CuPy array, else `numpy`."""
    return sys.modules["cupy"] if on_gpu(x) else np


def to_host(x: Array) -> Array:
    return x.get() if on_gpu(x) else np.asarray(x)


def as_floats(x: object, name: str = "x") -> Array:
    """Return float32 and float64 arrays as they are, float16 as float32, and other reals as float64."""
    if isinstance(x, np.ma.MaskedArray) and x.mask.any():
        raise ValueError(f"{name} has masked values; drop or fill them first")
    array: Array = x if on_gpu(x) else np.asarray(x)
    if array.dtype in (np.float32, np.float64):
        return array
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return array.astype(np.float32 if narrow else np.float64, copy=False)


def beside(x: Array, other: object, name: str) -> Array:
    """Return the argument `other` as a contiguous array on the device of `x`, with its dtype."""
    array = as_floats(other, name)
    if not on_gpu(x):
        return np.asarray(to_host(array), dtype=x.dtype, order="C")
    with x.device:
        return namespace(x).asarray(array, dtype=x.dtype, order="C")


def require_finite(x: Array, name: str = "x") -> None:
    """Name the first NaN or infinity. This reads `x`, so fast paths call it once a result looks wrong."""
    xp = namespace(x)
    finite = xp.isfinite(x)
    if finite.all():
        return
    index = tuple(int(i) for i in np.unravel_index(int(xp.argmin(finite)), x.shape))
    what = "NaN" if xp.isnan(x[index]) else "infinity"
    raise ValueError(f"{name} contains {what} at index {list(index)}; every value must be finite")


def require_integer(value: object, name: str, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
