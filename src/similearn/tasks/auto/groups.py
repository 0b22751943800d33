"""Which items must be held out together."""

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.constraints.identities import identities

#: With more rows than this to each distinct one, they are equal by nature, as new rows will be.
_MOST_COPIES = 5
_LEAST_GROUPS = 10


def copies(X: Items) -> Array:
    """A number for each row, shared by equal rows: testing on a copy rewards memorising."""
    groups = identities(X)
    is_usable = len(np.unique(groups)) >= max(len(groups) / _MOST_COPIES, _LEAST_GROUPS)
    return groups if is_usable else np.arange(len(groups))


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
