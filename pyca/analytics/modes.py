"""The public names of mean shift."""

from pyca.analytics.kernels.mean_shift.api import BANDWIDTH, MeanShiftResult, mean_shift

__all__ = ["BANDWIDTH", "MeanShiftResult", "mean_shift"]
