"""Numerical kernels and the plugin interface: NumPy in, NumPy out; CuPy in, CuPy out.

Names load on first use, so importing this package loads neither NumPy, numba nor CuPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyca.analytics._plugin import Plugin, Signal, signal_plugin
    from pyca.analytics.clustering import KMeansResult, kmeans
    from pyca.analytics.convolution import conv1d
    from pyca.analytics.denoising import denoise
    from pyca.analytics.logistic import expm1, log1p, sigmoid, sigmoid_grad
    from pyca.analytics.modes import MeanShiftResult, mean_shift
    from pyca.analytics.moments import SummaryStats, summary_stats
    from pyca.analytics.noise import wavelet_noise
    from pyca.analytics.triangles import count_triangles

__all__ = [
    "KMeansResult",
    "MeanShiftResult",
    "Plugin",
    "Signal",
    "SummaryStats",
    "conv1d",
    "count_triangles",
    "denoise",
    "expm1",
    "kmeans",
    "log1p",
    "mean_shift",
    "sigmoid",
    "sigmoid_grad",
    "signal_plugin",
    "summary_stats",
    "wavelet_noise",
]

_NAMES_BY_MODULE = {
    "_plugin": ("Plugin", "Signal", "signal_plugin"),
    "clustering": ("KMeansResult", "kmeans"),
    "convolution": ("conv1d",),
    "denoising": ("denoise",),
    "logistic": ("expm1", "log1p", "sigmoid", "sigmoid_grad"),
    "modes": ("MeanShiftResult", "mean_shift"),
    "moments": ("SummaryStats", "summary_stats"),
    "noise": ("wavelet_noise",),
    "triangles": ("count_triangles",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
