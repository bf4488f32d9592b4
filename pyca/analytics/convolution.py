"""The public names of convolution."""

from pyca.analytics.kernels.convolution.api import conv1d

__all__ = ["conv1d"]
