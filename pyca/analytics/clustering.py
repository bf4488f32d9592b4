"""The public names of k-means."""

from pyca.analytics.kernels.kmeans.api import KMeansResult, kmeans

__all__ = ["KMeansResult", "kmeans"]
