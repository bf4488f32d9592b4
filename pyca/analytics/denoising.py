"""The public names of denoising."""

from pyca.analytics.kernels.denoising.api import denoise

__all__ = ["denoise"]
