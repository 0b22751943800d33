"""From a table as people keep it to the items that a learner takes."""

from .encoder import TableEncoder

__all__ = ["TableEncoder"]
