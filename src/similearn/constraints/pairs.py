"""Similar and dissimilar pairs."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array

from .base import Constraints


class Pairs(Constraints):
    """Ordered pairs (query, reference) of rows of X, each similar or dissimilar.

    Parameters
    ----------
    indices : array of shape (m, 2)
        Row numbers.
    similar : bool or array of shape (m,), default=True
        Booleans, 0 and 1, or -1 and +1. Stored as booleans.
    n_samples : int
        The number of rows of X.
    weights : array of shape (m,), optional
        How much each pair counts; ones by default.
    values : sequence of length m, optional
        What was observed of each pair: a relevance grade, a measured distance, an alignment.

    Examples
    --------
    >>> y = Pairs([[0, 1], [0, 2], [2, 3]], [True, False, True], n_samples=4)
    >>> len(y), y.n_constraints
    (4, 3)
    >>> y[[3, 2]].indices.tolist()
    [[1, 0]]
    """

    kind = "pairs"
    arity = 2

    def __init__(
        self,
        indices: ArrayLike,
        similar: ArrayLike = True,
        *,
        n_samples: int,
        weights: ArrayLike | None = None,
        values: Any = None,
    ) -> None:
        super().__init__(indices, n_samples=n_samples, weights=weights)
        self.similar: Array = read_only_copy(_check_signs(similar, self.n_constraints))
        self.values = None if values is None else _check_values(values, self.n_constraints)


def _check_signs(similar: ArrayLike, length: int) -> Array:
    signs = np.asarray(similar)
    if signs.shape not in ((), (length,)):
        raise ValueError(
            f"similar must be one value, or one for each of the {length} pairs; "
            f"got shape {signs.shape}."
        )
    found = set(signs.ravel().tolist() if signs.dtype == object else np.unique(signs).tolist())
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise ValueError(
            "similar must hold booleans, 0 and 1, or -1 and +1; "
            f"got {sorted(found, key=str)[:5]}. Grades and distances go in values=."
        )
    return np.broadcast_to(signs == 1, length)


def _check_values(values: Any, length: int) -> Array:
    if not hasattr(values, "__len__") or len(values) != length:
        raise ValueError(f"values must have one entry for each of the {length} pairs.")
    try:
        table = np.asarray(values)
    except ValueError:  # Entries of unequal shapes, such as alignments.
        table = np.empty(0, object)
    if table.dtype.kind not in "biuf":
        table = np.fromiter(map(copy.deepcopy, values), object, length)
    if table.dtype.kind == "f" and len(bad := np.argwhere(~np.isfinite(table))):
        raise ValueError(f"values contains NaN or infinity at pair {bad[0][0]}.")
    return read_only_copy(table)
