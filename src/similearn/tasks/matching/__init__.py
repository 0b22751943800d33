"""Finding the records that describe the same thing."""

from .estimator import RecordMatcher

__all__ = ["RecordMatcher"]
