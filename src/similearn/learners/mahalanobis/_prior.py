"""A prior metric M₀, as the coordinates in which it is the identity."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf_shrinkage

from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_option
from similearn.metrics import DiagonalPlusLowRank, Mahalanobis
from similearn.metrics.matrices import to_dense

from ._base import fix_signs
from ._space import WorkingSpace, principal_axes

#: Past this many features, a map learned from fewer rows is stored as diagonal plus low rank.
MAX_DENSE_FEATURES = 1000


class PriorSpace:
    """`points`: X within its span, where M₀ is the identity. Outside the span M stays M₀."""

    def __init__(self, X: Array, prior: Any, *, standardise: bool) -> None:
        self._outer: Array | None = None
        named = isinstance(prior, str)
        if named:
            check_option(prior, "prior", ("identity", "covariance"))
        else:
            self._outer = _check_prior(prior, X.shape[1])
            X = (X - X[0]) @ self._outer.T
        self._space = space = WorkingSpace(X, standardise=standardise and named)
        # WorkingSpace divides even unstandardised data by a number, which here would change M₀.
        self._outside = 1.0 if standardise and named else 1 / space.column_scales[0]
        self._whitener = self._outside * np.eye(space.rank)
        if named and prior == "covariance":
            self._whitener, self._outside = _shrunk_whitener(space.points)
        self.points = space.points @ self._whitener.T

    def from_metric(self, metric: Mahalanobis) -> Array:
        """A square factor that gives `points` the distances that the metric gives X."""
        space = self._space
        scales = np.where(space.column_scales > 0, space.column_scales, np.inf)
        directions = (np.eye(space.rank) if space.basis is None else space.basis.T) / scales
        if self._outer is not None:
            directions = linalg.solve(self._outer, directions.T).T
        images = metric.transform(linalg.solve(self._whitener.T, directions))
        _, lengths, axes = linalg.svd(images.T, full_matrices=False)
        return np.maximum(lengths, 1e-6 * lengths[0])[:, None] * axes

    def to_features(self, factor: Array) -> Matrix:
        """The map of the features that acts on `points` as `factor` does."""
        space, basis = self._space, self._space.basis
        factor = principal_axes(self.points @ factor.T).T @ factor @ self._whitener
        if basis is None:
            full = factor * space.column_scales
        elif space.n_features > max(space.n_rows, MAX_DENSE_FEATURES) and self._outer is None:
            return DiagonalPlusLowRank(
                self._outside * space.column_scales,
                basis @ (linalg.polar(factor)[1] - self._outside * np.eye(space.rank)),
                basis * space.column_scales[:, None],
            )
        else:
            rest = self._outside * linalg.null_space(basis.T).T
            full = np.vstack([factor @ basis.T, rest]) * space.column_scales
        return fix_signs(full if self._outer is None else full @ self._outer)


def _check_prior(prior: Any, n_features: int) -> Array:
    """A square factor of a positive definite prior, given as a matrix or a metric."""
    factor = to_dense((prior if isinstance(prior, Mahalanobis) else Mahalanobis(prior)).factor)
    if factor.shape[1] != n_features:
        raise ValueError(f"The prior is for {factor.shape[1]} features, and X has {n_features}.")
    lengths = np.linalg.norm(factor, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(factor / lengths, rtol=1e-7) < n_features:
        raise ValueError(
            "The prior must be positive definite, and this one is singular. "
            "Add a small multiple of the identity to it."
        )
    return linalg.qr(factor, mode="r")[0][:n_features]


def _shrunk_whitener(points: Array) -> tuple[Array, float]:
    """The inverse root of the Ledoit-Wolf covariance, and its value where X does not vary."""
    variances, axes = linalg.eigh(points.T @ points / len(points), driver="evd")
    shrinkage = max(ledoit_wolf_shrinkage(points, assume_centered=True), 0.01)
    floor = shrinkage * variances.mean()
    return (axes / np.sqrt((1 - shrinkage) * variances + floor)).T, 1 / np.sqrt(floor)
