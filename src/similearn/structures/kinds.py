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
    if not (_has_real_steps(first) and all(hasattr(item, "__len__") for item in items)):
        return None
    return "series" if len(set(map(len, items))) > 1 else None


def _has_real_steps(item: Any) -> bool:
    """Whole numbers in one dimension are more likely tokens."""
    try:
        steps = np.asarray(item)
    except ValueError:
        return False
    return steps.size > 0 and steps.dtype.kind in {1: "f", 2: "biuf"}.get(steps.ndim, "")
