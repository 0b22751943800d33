"""The command's input files. docs/input-files.md gives the formats and the limits."""

from .reading import read_table
from .table import Dialect, Table

__all__ = ["Dialect", "Table", "read_table"]
