"""Telling structured items from others."""

from typing import Any

import numpy as np

from similearn._utils.items import count
from similearn._utils.typing import Items
from similearn.constraints import TwoSided

from .graph import Graph, is_networkx
from .tree import Tree


def structure_kind(items: Items) -> str | None:
    """ "tree", "graph", or "series" for a list of arrays of unequal lengths; otherwise None.

    Brackets and nested tuples could be strings, and arrays of one length vectors or views.
    """
    if isinstance(items, TwoSided):
        return structure_kind(items.references)
    if isinstance(items, Tree | Graph) or is_networkx(items):
        return structure_kind([items])
    if getattr(items, "ndim", 1) != 1 or not hasattr(items, "__iter__") or not count(items):
        return None
    first = next(iter(items))
    if isinstance(first, Tree):
        return "tree"
    if isinstance(first, Graph) or is_networkx(first):
        return "graph"
    if isinstance(first, str) or not all(hasattr(item, "__len__") for item in items):
        return None
    is_ragged = len(set(map(len, items))) > 1
    return "series" if is_ragged and any(map(_is_series, items)) else None


def _is_series(item: Any) -> bool:
    """A plain list of whole numbers is more likely tokens."""
    try:
        steps = np.asarray(item)
    except ValueError:
        return False
    kinds = "f" if steps.ndim == 1 and isinstance(item, list | tuple) else "biuf"
    return steps.size > 0 and steps.ndim in (1, 2) and steps.dtype.kind in kinds
