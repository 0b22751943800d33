"""Telling what kind of item X holds."""

from numbers import Number

import numpy as np
from scipy import sparse

from similearn._utils.items import count, take
from similearn._utils.typing import Items
from similearn.constraints import TwoSided
from similearn.structures.kinds import structure_kind


def input_kind(X: Items) -> str:
    """What the items are, in the catalogue's words."""
    if isinstance(X, TwoSided):
        return input_kind(X.references)
    if (kind := structure_kind(X)) is not None:
        return kind
    if sparse.issparse(X) or hasattr(X, "columns") or not count(X):
        return "vector"
    head = take(X, slice(1)) if hasattr(X, "__getitem__") else np.asarray(X)[:1]
    first = next(iter(head))
    if isinstance(first, str) or type(first).__module__ == "Bio.Seq":
        return "string"
    if getattr(X, "ndim", 1) == 1 and isinstance(first, list | tuple):
        is_text = not first or not isinstance(first[0], Number | np.bool_ | list | np.ndarray)
        if is_text or (np.ndim(first) == 1 and len({len(item) for item in X}) > 1):
            return "string"
    return "views" if np.ndim(first) == 2 else "vector"
