"""Choosing a learner by a race on held-out items."""

from .estimator import AutoMetric
from .plain import PlainMetric

__all__ = ["AutoMetric", "PlainMetric"]
