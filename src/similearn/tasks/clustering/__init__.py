"""k-means and k-medoids under a metric, with must-links and cannot-links."""

from .estimator import MetricClustering

__all__ = ["MetricClustering"]
