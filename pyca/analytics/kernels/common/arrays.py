"""NumPy-or-CuPy dispatch, and the checks that every kernel makes at its edge."""

import sys
from numbers import Integral
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # numpy.ndarray or cupy.ndarray; CuPy is optional and ships no types

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 1, 2, 13


def as_array(x: Any, name: str = "x") -> Array:
    """Return `x` as a NumPy or CuPy array. Another library's is viewed through DLPack, with no copy."""
    if on_gpu(x):
        return x
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack_device__"):
        return np.asarray(x)
    kind, index = x.__dlpack_device__()
    if kind not in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
        return np.from_dlpack(x) if kind == _DLPACK_CPU and not hasattr(x, "__array__") else np.asarray(x)
    try:
        import cupy
    except ImportError:
        raise TypeError(
            f"{name} is on a GPU, which needs CuPy; it comes with pyca-dca[cuda12] or [cuda13]"
        ) from None
    with cupy.cuda.Device(index):
        return cupy.from_dlpack(x)


def adopted(x: Any) -> Array:
    """Return another library's DLPack array as NumPy's or CuPy's, and anything else as it is."""
    return as_array(x) if hasattr(x, "__dlpack_device__") and not isinstance(x, np.ndarray) else x


def on_gpu(x: object) -> bool:
    # Whoever holds a CuPy array has imported CuPy, so the CPU path never pays for that import.
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def namespace(x: object) -> ModuleType:
    """Return `cupy` for a CuPy array, else `numpy`."""
    return sys.modules["cupy"] if on_gpu(x) else np


def to_host(x: Array) -> Array:
    array = as_array(x)
    return array.get() if on_gpu(array) else array


def as_floats(x: Any, name: str = "x") -> Array:
    """Return float32 and float64 arrays as they are, float16 as float32, and other reals as float64."""
    if on_gpu(x) and x.dtype in _FLOATS:
        return x  # a GPU idles through whatever comes before its launch
    if isinstance(x, np.ma.MaskedArray) and x.mask.any():
        raise ValueError(f"{name} has masked values; drop or fill them first")
    array = as_array(x, name)
    if array.dtype in _FLOATS:
        return array
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return array.astype(np.float32 if narrow else np.float64, copy=False)


def beside(x: Array, other: object, name: str) -> Array:
    """Return the argument `other` as a contiguous array with the dtype of `x`, on its device, which is current."""
    array = as_floats(other, name)
    if not on_gpu(x):
        return np.asarray(to_host(array), dtype=x.dtype, order="C")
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
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
