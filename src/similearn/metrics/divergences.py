"""Bregman divergences, which are not symmetric."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import xlogy

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_real

from .base import VectorMetric
from .histogram import as_shares, check_histograms
from .matrices import to_dense

Function = Callable[[Array], Array]
#: φ of each row, and its gradient.
_POTENTIALS: dict[str, tuple[Function, Function]] = {
    "square": (lambda X: np.sum(X**2, axis=1) / 2, lambda X: X),
    "entropy": (lambda X: np.sum(xlogy(X, X) - X, axis=1), np.log),
    "log": (lambda X: -np.log(X).sum(axis=1), lambda X: -1 / X),
}


class BregmanDivergence(VectorMetric):
    """φ(x) - φ(x') - (x - x')ᵀ∇φ(x') from a query x to a reference x', for a convex φ.

    Values below about 1e-15 of φ are lost in rounding.

    Parameters
    ----------
    potential : {"square", "entropy", "log"} or callable, default="entropy"
        φ. "square" is ‖x‖² / 2. "entropy" is Σ x log x - x, which gives the Kullback-Leibler
        divergence of rows of any sum, and "log" is -Σ log x, which gives Itakura and Saito's.
        A function takes an array of rows and returns a value for each. It cannot be saved.
    gradient : callable, optional
        ∇φ of each row, if `potential` is a function.

    Examples
    --------
    >>> BregmanDivergence("square")([0, 0], [3, 4])
    12.5
    """

    non_negative = True

    def __init__(
        self, potential: str | Function = "entropy", gradient: Function | None = None
    ) -> None:
        if not callable(potential):
            check_option(potential, "potential", tuple(_POTENTIALS))
        if callable(gradient) != callable(potential):
            raise TypeError("Give gradient as a function exactly when potential is one.")
        self.potential, self.gradient = potential, gradient

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        """(x, φ(x), 1) for a query and (-∇φ, 1, x'ᵀ∇φ - φ) for a reference: a product gives it."""
        points = self._points(items, query=query)
        given: Any = self.potential, self.gradient
        potential, gradient = _POTENTIALS[given[0]] if isinstance(given[0], str) else given
        with np.errstate(all="ignore"):
            values, ones = np.reshape(potential(points), len(points)), np.ones(len(points))
            if query:
                encoded = np.c_[points, values, ones]
            else:
                slopes = np.reshape(gradient(points), points.shape)
                encoded = np.c_[-slopes, ones, np.sum(points * slopes, axis=1) - values]
        if not np.isfinite(encoded).all():
            raise ValueError(
                f"{self!r} is not finite at one of the {'queries' if query else 'references'}. "
                "A logarithm needs positive entries: add a small count to every one."
            )
        return encoded

    def _points(self, items: Items, *, query: bool) -> Array:
        return to_dense(super()._encode(items, None, query=query))

    def _check_compatible(self, queries: Array, references: Array) -> None:
        super()._check_compatible(queries[:, 2:], references[:, 2:])

    def _paired(self, queries: Array, references: Array) -> Array:
        return np.einsum("ij,ij->i", queries, references).clip(0)

    def _pairwise(self, queries: Array, references: Array) -> Array:
        return (queries @ references.T).clip(0)


class KullbackLeibler(BregmanDivergence):
    """Σ p log(p / p') from a query p to a reference p', on rows scaled to sum to 1.

    Parameters
    ----------
    pseudocount : float, default=0.0
        Added to every bin first. With 0, a reference may have no empty bin.

    Examples
    --------
    >>> round(KullbackLeibler()([1, 0], [5, 5]), 4)
    0.6931
    """

    potential, gradient = "entropy", None

    def __init__(self, *, pseudocount: float = 0.0) -> None:
        self.pseudocount = check_real(pseudocount, "pseudocount")

    def _check_whole(self, items: Items, name: str) -> Items:
        return check_histograms(items, name)

    def _points(self, items: Items, *, query: bool) -> Array:
        return as_shares(super()._points(items, query=query) + self.pseudocount)
