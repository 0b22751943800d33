"""Fitting and searching on a Dask cluster (the `dask` extra). docs/scale.md is the guide.

The items are a Dask array, data frame or series, or the path of a folder of Parquet files that the
workers can read. They are never gathered in one place. Items in memory are sent out in parts.
"""

from .fitting import fit
from .racing import racing
from .search import top_k, transform
from .tuples import Tuples

__all__ = ["Tuples", "fit", "racing", "top_k", "transform"]
