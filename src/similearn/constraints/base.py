"""What pairs, triplets and quadruplets have in common."""

from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.items import check_rows, take
from similearn._utils.typing import Array
from similearn._utils.validation import check_count, check_weights


class Constraints(Frozen):
    """Immutable tuples of row numbers into X.

    To scikit-learn this is a `y` with one entry for each *item*: its length is `n_samples`, and
    `y[rows]` keeps the constraints that lie wholly inside those rows, renumbered. So every
    splitter splits by item, and no test item is seen in training.
    """

    kind: ClassVar[str]
    arity: ClassVar[int]

    def __init__(
        self, indices: ArrayLike, *, n_samples: int, weights: ArrayLike | None = None
    ) -> None:
        self.n_samples = check_count(n_samples, "n_samples", minimum=0)
        self.indices: Array = read_only_copy(_check_indices(indices, self.arity, n_samples))
        self.weights: Array = read_only_copy(check_weights(weights, len(self.indices), "weights"))

    @property
    def n_constraints(self) -> int:
        return len(self.indices)

    @property
    def shape(self) -> tuple[int]:
        return (self.n_samples,)

    def __len__(self) -> int:
        return self.n_samples

    def __getitem__(self, key: Any) -> Self:
        """The constraints inside the given rows. A repeated row keeps them at its first place."""
        rows = check_rows(key, self.n_samples)
        renumbered = np.full(self.n_samples, -1)
        distinct, first_place = np.unique(rows, return_index=True)
        renumbered[distinct] = first_place
        inside = self.select((renumbered[self.indices] >= 0).all(axis=1))
        return inside._replace(indices=renumbered[inside.indices], n_samples=len(rows))

    def select(self, which: Any) -> Self:
        """Some of the constraints (a mask, a slice or their numbers), over the same items."""
        chosen = check_rows(which, self.n_constraints)
        if np.array_equal(chosen, np.arange(self.n_constraints)):
            return self
        columns = {k: v for k, v in self._arguments().items() if k != "n_samples"}
        return self._replace(**{name: take(column, chosen) for name, column in columns.items()})

    def _weighted_by_items(self, sample_weight: ArrayLike | None) -> Self:
        """Each constraint's weight multiplied by those of its distinct items."""
        rows = np.sort(self.indices, axis=1)
        factors = check_weights(sample_weight, self.n_samples, "sample_weight")[rows]
        factors[:, 1:][rows[:, 1:] == rows[:, :-1]] = 1
        return self._replace(weights=self.weights * factors.prod(axis=1))

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._arguments() | changes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} are constraints, not one label for each row, so they cannot "
            "become an array. Use .indices, or an estimator that takes constraints."
        )

    def __iter__(self) -> NoReturn:
        raise TypeError(f"Iterate over {type(self).__name__}.indices instead.")

    def __repr__(self) -> str:
        return f"<{self.n_constraints} {type(self).__name__} over {self.n_samples} items>"


def _check_indices(indices: ArrayLike, arity: int, n_samples: int) -> Array:
    table = np.asarray(indices)
    if table.size == 0:
        return np.empty((0, arity), np.intp)
    if table.ndim != 2 or table.shape[1] != arity:
        raise ValueError(
            f"indices must be an (m, {arity}) array of row numbers; got shape {table.shape}. "
            "To start from the items themselves, use stack_pairs or stack_triplets."
        )
    if table.dtype == object:  # As from a data frame of nullable integers.
        table = np.array(table.tolist())
    if table.dtype.kind not in "iuf":
        raise ValueError(f"indices must be integer row numbers; got dtype {table.dtype}.")
    for fault, bad in (
        ("not a whole number", table != np.floor(table)),
        ("negative", table < 0),
        (f"out of range for n_samples={n_samples}", table >= n_samples),
    ):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise ValueError(
                f"Index {table[row, column]} of constraint {row} is {fault}. "
                "Indices are row numbers of X, counted from 0."
            )
    return table.astype(np.intp, copy=False)
