"""Which items must be held out together."""

import numpy as np
import pandas as pd
from scipy import sparse

from similearn._utils.items import count, stored_entries
from similearn._utils.typing import Array, Items
from similearn.constraints import TwoSided

#: With more rows than this to each distinct one, they are equal by nature, as new rows will be.
_MOST_COPIES = 5
_LEAST_GROUPS = 10


def copies(X: Items) -> Array:
    """A number for each row, shared by equal rows: testing on a copy rewards memorising."""
    if isinstance(X, TwoSided):
        groups = np.arange(len(X)) + len(X)
        groups[X.query_rows] = copies(X.queries)
        return groups
    keys: list[object]
    if sparse.issparse(X):
        keys = [columns.tobytes() + values.tobytes() for columns, values in stored_entries(X)]
    elif hasattr(X, "iloc"):
        keys = list(pd.util.hash_pandas_object(X, index=False))
    elif isinstance(X, np.ndarray) and X.dtype != object:
        keys = [hash(row.tobytes()) for row in X]
    else:
        keys = [i.tobytes() if isinstance(i, np.ndarray) else repr(list(i)) for i in X]
    groups, distinct = pd.factorize(np.array(keys, object))
    is_usable = len(distinct) >= max(count(X) / _MOST_COPIES, _LEAST_GROUPS)
    return groups if is_usable else np.arange(count(X))


def joined(groups: Array, tuples: Array, most_items: int) -> Array:
    """Unite the groups of each tuple's items in turn, unless that makes one too large."""
    sizes = np.bincount(groups).tolist()
    parents = list(range(len(sizes)))

    def root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    for members in groups[tuples].tolist():
        first, *others = roots = set(map(root, members))
        if (size := sum(sizes[group] for group in roots)) <= most_items:
            sizes[first] = size
            for group in others:
                parents[group] = first
    return np.array([root(group) for group in groups.tolist()])
