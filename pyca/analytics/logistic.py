"""The public names of the logistic functions."""

from pyca.analytics.kernels.logistic.api import expm1, log1p, sigmoid, sigmoid_grad

__all__ = ["expm1", "log1p", "sigmoid", "sigmoid_grad"]
