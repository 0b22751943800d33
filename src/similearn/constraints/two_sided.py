"""Queries and references of different widths or kinds, as one X."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.items import check_rows, concatenate, count, take
from similearn._utils.typing import Array, Items


class TwoSided(Frozen):
    """A row-indexable X whose rows are the queries, then the references.

    Constraints index these rows: query i is row `query_rows[i]` and reference j is row
    `reference_rows[j]`. Every reference is a candidate for every query, judged or not.

    Parameters
    ----------
    queries, references : collections of items
        They may differ in width or kind. They are not copied.
    is_query : array of bool, optional
        Which rows are queries, when the sides are interleaved, as after a shuffle.

    Examples
    --------
    >>> X = TwoSided(["red?", "blue?"], np.eye(3))
    >>> len(X), X.reference_rows.tolist()
    (5, [2, 3, 4])
    >>> X[[4, 1]].queries
    ['blue?']
    """

    def __init__(
        self, queries: Items, references: Items, *, is_query: ArrayLike | None = None
    ) -> None:
        self.queries, self.references = (
            side.tocsr() if sparse.issparse(side) else side for side in (queries, references)
        )
        sizes = count(queries), count(references)
        mask = np.repeat([True, False], sizes) if is_query is None else np.asarray(is_query)
        if mask.dtype != bool or mask.shape != (sum(sizes),) or mask.sum() != sizes[0]:
            raise ValueError(f"is_query must hold {sizes[0]} True and {sizes[1]} False.")
        self.is_query: Array = read_only_copy(mask)
        self.query_rows: Array = read_only_copy(np.flatnonzero(mask))
        self.reference_rows: Array = read_only_copy(np.flatnonzero(~mask))
        #: Each row's place within its own side.
        self.positions: Array = read_only_copy(np.where(mask, mask.cumsum(), (~mask).cumsum()) - 1)

    @property
    def shape(self) -> tuple[int]:
        return (len(self.is_query),)

    def __len__(self) -> int:
        return len(self.is_query)

    def __getitem__(self, key: Any) -> Any:
        """One item for one row number; otherwise a `TwoSided` of those rows, in that order."""
        if isinstance(key, int | np.integer):
            side = self.queries if self.is_query[key] else self.references
            return (side.iloc if hasattr(side, "iloc") else side)[self.positions[key]]
        rows = check_rows(key, len(self))
        mask, positions = self.is_query[rows], self.positions[rows]
        return TwoSided(
            take(self.queries, positions[mask]),
            take(self.references, positions[~mask]),
            is_query=mask,
        )

    def locate(self, rows: Array, *, query: bool) -> Array:
        """The places within one side of rows that must belong to it."""
        if len(wrong := rows[self.is_query[rows] != query]):
            expected, found = ("query", "reference") if query else ("reference", "query")
            raise ValueError(
                f"Row {wrong[0]} of X is a {found}, but a constraint uses it as a {expected}. "
                "Take row numbers from X.query_rows and X.reference_rows."
            )
        return self.positions[rows]

    def stacked(self) -> Items:
        """All the rows as one collection, for a learner that needs them in one space."""
        widths = [np.shape(side)[1:] for side in (self.queries, self.references)]
        if widths[0] != widths[1]:
            raise ValueError(
                "This learner needs queries and references of one kind and width, and the sides "
                f"of this TwoSided have items of shapes {widths[0]} and {widths[1]}."
            )
        order = self.positions + len(self.query_rows) * ~self.is_query
        return take(concatenate([self.queries, self.references]), order)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "A TwoSided X cannot become one array, and this estimator needs all items in one "
            "space. Use X.stacked() if its sides have the same columns."
        )
