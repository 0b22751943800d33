"""The symmetrised Bregman distance of a convex function that is built on landmarks."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_vectors, check_weights

from .base import VectorMetric
from .matrices import to_dense

POTENTIALS = ("exp", "square")
# Past this, exp follows its tangent, so that a far item cannot overflow.
_LARGEST_EXPONENT = 30


def potential_slopes(potential: str, products: Array) -> Array:
    """h'(t) - h'(0)."""
    if potential == "square":
        return products
    bounded = np.minimum(products, _LARGEST_EXPONENT)
    return np.expm1(bounded) + np.exp(_LARGEST_EXPONENT) * (products - bounded)


class BregmanDistance(VectorMetric):
    """√((∇φ(x) - ∇φ(x'))ᵀ(x - x')), for the convex φ(x) = Σₗ `weights`[l] h(`landmarks`[l]ᵀx).

    The book's d_φ is its square. It need not obey the triangle inequality.

    Parameters
    ----------
    landmarks : array of shape (n_landmarks, d)
    weights : array of shape (n_landmarks,)
        Not negative.
    potential : {"exp", "square"}, default="exp"
        h(t) is exp(t), or t² / 2, which gives a Mahalanobis distance.

    Examples
    --------
    >>> BregmanDistance(np.eye(2), [9, 16], potential="square")([0, 0], [1, 1])
    5.0
    """

    symmetric = non_negative = True

    def __init__(self, landmarks: Any, weights: Any, *, potential: str = "exp") -> None:
        check_option(potential, "potential", POTENTIALS)
        self.landmarks = read_only_copy(to_dense(check_vectors(landmarks, "landmarks")))
        self.weights = read_only_copy(check_weights(weights, len(self.landmarks), "weights"))
        self.potential = potential

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        """(x, ∇φ(x)), but for a constant."""
        points = to_dense(super()._encode(items, None, query=query))
        self._check_width(points, self.landmarks.shape[1])
        gradients = np.empty_like(points)
        for rows in row_blocks(len(points), len(self.weights)):
            slopes = potential_slopes(self.potential, points[rows] @ self.landmarks.T)
            gradients[rows] = slopes * self.weights @ self.landmarks
        return np.c_[points, gradients]

    def _paired(self, queries: Array, references: Array) -> Array:
        return np.sqrt(_products_of_halves(queries - references).clip(0))

    def _pairwise(self, queries: Array, references: Array) -> Array:
        """One matrix product, redoing the values that cancellation has spoilt."""
        sizes = _products_of_halves(queries)[:, None] + _products_of_halves(references)
        squares = sizes - np.roll(queries, self.landmarks.shape[1], axis=1) @ references.T
        rows, columns = np.nonzero(squares <= 1e-5 * abs(sizes))
        for part in row_blocks(len(rows), queries.shape[1]):
            i, j = rows[part], columns[part]
            squares[i, j] = _products_of_halves(queries[i] - references[j]).clip(0)
        return np.sqrt(squares, out=squares)


def _products_of_halves(rows: Array) -> Array:
    return np.einsum("ij,ij->i", *np.hsplit(rows, 2))
