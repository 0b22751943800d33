"""Joining the results of searches among parts of the references."""

from collections.abc import Sequence

import numpy as np

from similearn._utils.typing import Array

#: The values and the rows of each query's best references, best first.
Found = tuple[Array, Array]


def merge_best(parts: Sequence[Found], k: int, *, greater_is_closer: bool) -> Found:
    """The k best of all, or all if they are fewer. Equal values are ordered by row."""
    values, rows = (np.hstack(side) for side in zip(*parts, strict=True))
    order = np.lexsort((rows, -values if greater_is_closer else values))[:, :k]
    return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)


def without_selves(found: Found, first_row: int = 0) -> Found:
    """One fewer for each query, which is itself the reference `first_row` + its number."""
    values, rows = found
    others = rows != first_row + np.arange(len(rows))[:, None]
    others[others.all(axis=1), -1] = False
    shape = len(rows), rows.shape[1] - 1
    return values[others].reshape(shape), rows[others].reshape(shape)
