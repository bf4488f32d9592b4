"""The public names of triangle counting."""

from pyca.analytics.kernels.triangles.api import TriangleCounts, count_triangles

__all__ = ["TriangleCounts", "count_triangles"]
