"""Items that are no rows of a table: trees, graphs and time series."""

from .graph import Graph
from .tree import Tree

__all__ = ["Graph", "Tree"]
