"""Fixed maps from items to vectors, which `Mapped` puts before a metric."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_real, check_vectors

from .matrices import scale_columns


class FeatureMap(Frozen, ABC):
    """An immutable map from items to rows of numbers."""

    input_kind: str = "vector"

    @abstractmethod
    def transform(self, items: Items) -> Matrix:
        """A row for each item."""


class ColumnMap(FeatureMap):
    """(x - `centre`) · `scales`, once each entry is held within `reach` of the centre.

    Parameters
    ----------
    scales : array of shape (d,)
    centre : array of shape (d,), optional
        Sparse rows stay sparse in the columns where it is zero.
    reach : array of shape (d,), optional
        Infinite for a column without a limit.
    """

    def __init__(self, scales: Any, *, centre: Any = None, reach: Any = None) -> None:
        self.scales = read_only_copy(check_vectors([scales], "scales")[0].astype(np.float64))
        self.centre, self.reach = (
            read_only_copy(np.full(len(self.scales), default if given is None else given, float))
            for given, default in ((centre, 0.0), (reach, np.inf))
        )
        if not (np.isfinite(self.centre).all() and (self.reach >= 0).all()):
            raise ValueError("centre must be finite, and reach must not be negative.")

    def transform(self, items: Items) -> Matrix:
        X = check_vectors(items, allow_empty=True).astype(np.float64, copy=False)
        if X.shape[1] != len(self.scales):
            raise ValueError(
                f"The items have {X.shape[1]} features, but {self!r} expects {len(self.scales)}."
            )
        if not sparse.issparse(X):
            return np.clip(X - self.centre, -self.reach, self.reach) * self.scales
        every_row = sparse.csr_array(np.ones((X.shape[0], 1)))
        X = X - every_row @ sparse.csr_array(self.centre[None])
        X.data = np.clip(X.data, -self.reach[X.indices], self.reach[X.indices])
        return scale_columns(X, self.scales)


class BallMap(FeatureMap):
    """Shorten the rows that are longer than `radius`, then divide all by `unit`.

    Parameters
    ----------
    radius : float, optional
        By default no row is shortened.
    unit : float, default=1.0
    constant : float, default=0.0
        If above zero, it is appended as a last feature and the row divided by √(1 + `constant`²),
        so that the unit ball maps into itself. It gives a bilinear similarity an intercept.

    Examples
    --------
    >>> BallMap(5.0, unit=5.0).transform([[6.0, 8.0], [1.0, 0.0]])
    array([[0.6, 0.8],
           [0.2, 0. ]])
    """

    def __init__(
        self, radius: float | None = None, *, unit: float = 1.0, constant: float = 0.0
    ) -> None:
        self.radius = None if radius is None else check_real(radius, "radius", closed="neither")
        self.unit = check_real(unit, "unit", closed="neither")
        self.constant = check_real(constant, "constant")

    def transform(self, items: Items) -> Matrix:
        X = check_vectors(items, allow_empty=True).astype(np.float64, copy=False)
        n_rows, shrink = X.shape[0], 1 / np.hypot(1, self.constant)
        factors = np.full(n_rows, shrink / self.unit)
        if self.radius is not None:
            factors *= self.radius / np.maximum(row_lengths(X), self.radius)
        X = sparse.diags_array(factors) @ X
        return _with_constant(X, self.constant * shrink)


class SphereMap(FeatureMap):
    """Divide each row by its length. A row of zeros stays one.

    Parameters
    ----------
    constant : float, default=0.0
        If above zero, it is first appended as a last feature, so that different rows stay
        different.

    Examples
    --------
    >>> SphereMap(constant=4.0).transform([[3.0], [0.0]])
    array([[0.6, 0.8],
           [0. , 1. ]])
    """

    def __init__(self, *, constant: float = 0.0) -> None:
        self.constant = check_real(constant, "constant")

    def transform(self, items: Items) -> Matrix:
        X = check_vectors(items, allow_empty=True).astype(np.float64, copy=False)
        X = _with_constant(X, self.constant)
        return sparse.diags_array(1 / np.maximum(row_lengths(X), 1e-300)) @ X


class FlatMap(FeatureMap):
    """Each item, an array of the given `shape` such as an image, as one row.

    Examples
    --------
    >>> FlatMap((2, 2)).transform([[[1, 2], [3, 4]]])
    array([[1., 2., 3., 4.]])
    """

    input_kind = "array"

    def __init__(self, shape: Any) -> None:
        self.shape = tuple(map(int, shape))

    def transform(self, items: Items) -> Matrix:
        arrays = items if sparse.issparse(items) else np.asarray(items)
        if arrays.shape[1:] != self.shape:
            raise ValueError(f"Each item must have shape {self.shape}; got {arrays.shape[1:]}.")
        return check_vectors(arrays.reshape(len(arrays), np.prod(self.shape)), allow_empty=True)


def _with_constant(X: Matrix, constant: float) -> Matrix:
    if not constant:
        return X
    last = np.full((X.shape[0], 1), constant)
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(last)], format="csr")
    return np.hstack([X, last])


def largest_entries(X: Matrix) -> Array:
    """The maximum norm of each row."""
    largest: Matrix = abs(X).max(axis=1) if X.shape[0] else np.zeros(0)
    return largest.toarray().ravel() if sparse.issparse(largest) else largest


def row_lengths(X: Matrix) -> Array:
    """Euclidean norms, whose squares need not be within the range of a float."""
    largest = largest_entries(X)
    scaled = sparse.diags_array(1 / np.maximum(largest, 1e-300, dtype=np.float64)) @ X
    return largest * np.sqrt((scaled * scaled).sum(axis=1))
