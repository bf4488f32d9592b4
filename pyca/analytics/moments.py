"""The public names of summary statistics."""

from pyca.analytics.kernels.moments.api import SummaryStats, summary_stats

__all__ = ["SummaryStats", "summary_stats"]
