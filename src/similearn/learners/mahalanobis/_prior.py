"""A prior metric M₀, as the coordinates in which it is the identity."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_option
from similearn.learners._embedding import fix_signs
from similearn.metrics import DiagonalPlusLowRank, Mahalanobis
from similearn.metrics.matrices import to_dense

from ._space import WorkingSpace, along_principal_axes

#: Past this many features, a map learned from fewer rows is stored as diagonal plus low rank.
MAX_DENSE_FEATURES = 1000


class PriorSpace:
    """`points`: X within its span, where M₀ is the identity. Outside the span M stays M₀."""

    def __init__(self, X: Array, prior: Any, *, standardise: bool) -> None:
        self._outer: Array | None = None
        named, diagonal = isinstance(prior, str), np.ones(1)
        if named:
            check_option(prior, "prior", ("identity", "covariance"))
        elif (root := _check_prior(prior, X.shape[1])).ndim == 1:
            X, diagonal = X * root, root
        else:
            X, self._outer = (X - X[0]) @ root.T, root
        self._space = space = WorkingSpace(X, standardise=standardise and named)
        # WorkingSpace divides even unstandardised data by a number, which here would change M₀.
        self._outside = 1.0 if standardise and named else 1 / space.column_scales[0]
        self._scales = space.column_scales * diagonal
        self._whitener = self._outside * np.eye(space.rank)
        if named and prior == "covariance":
            self._whitener, self._outside = _shrunk_whitener(space.points, space.n_features)
        self.points = space.points @ self._whitener.T

    def prior_factor(self) -> Array:
        """A dense square L, with M₀ = LᵀL."""
        return to_dense(self.to_features(np.eye(self._space.rank), None))

    def from_metric(self, metric: Mahalanobis) -> Array:
        """A square factor that gives `points` the distances that the metric gives X."""
        space = self._space
        scales = np.where(self._scales != 0, self._scales, np.inf)
        directions = (np.eye(space.rank) if space.basis is None else space.basis.T) / scales
        if self._outer is not None:
            directions = linalg.solve(self._outer, directions.T).T
        images = metric.transform(linalg.solve(self._whitener.T, directions))
        images = np.pad(images, [(0, 0), (0, max(0, space.rank - images.shape[1]))])
        _, lengths, axes = linalg.svd(images.T, full_matrices=False)
        return np.maximum(lengths, 1e-6 * lengths[0])[:, None] * axes

    def to_features(self, factor: Array, n_components: float | None, gain: float = 1.0) -> Matrix:
        """The map of the features that acts on `points` as `factor` does, all times `gain`."""
        space, basis, scales = self._space, self._space.basis, gain * self._scales
        factor, n_rows = along_principal_axes(self.points, factor, n_components)
        factor = factor @ self._whitener
        if basis is None:
            full = factor * scales
        elif n_components is not None:  # The embedding varies only within the span.
            full = np.pad(factor @ basis.T * scales, [(0, n_rows - len(factor)), (0, 0)])
        elif space.n_features > max(space.n_rows, MAX_DENSE_FEATURES) and self._outer is None:
            return DiagonalPlusLowRank(
                self._outside * scales,
                basis @ (linalg.polar(factor)[1] - self._outside * np.eye(space.rank)),
                basis * scales[:, None],
            )
        else:
            rest = self._outside * linalg.null_space(basis.T).T
            full = np.vstack([factor @ basis.T, rest]) * scales
        return fix_signs(full if self._outer is None else full @ self._outer)


def _check_prior(prior: Any, n_features: int) -> Array:
    """A square factor of a positive definite prior, or the diagonal of a diagonal one."""
    if not isinstance(prior, Mahalanobis):
        if not sparse.issparse(prior) and np.ndim(prior) not in (1, 2):
            raise ValueError(
                "prior must be 'identity', 'covariance', a matrix, its diagonal or a Mahalanobis "
                f"metric; got {prior!r}."
            )
        prior = Mahalanobis(prior)
    factor = prior.factor
    if factor.shape[1] != n_features:
        raise ValueError(f"The prior is for {factor.shape[1]} features, and X has {n_features}.")
    if isinstance(factor, DiagonalPlusLowRank) and factor.left is None:
        if factor.diagonal.all():
            return factor.diagonal
    else:
        check_memory(64 * n_features**2, "Factoring a full prior", "Use a diagonal one")
        factor = to_dense(factor)
        lengths = np.linalg.norm(factor, axis=0)
        if lengths.all() and np.linalg.matrix_rank(factor / lengths, rtol=1e-7) == n_features:
            return linalg.qr(factor, mode="r")[0][:n_features]
    raise ValueError(
        "The prior must be positive definite, and this one is singular. "
        "Add a small multiple of the identity to it."
    )


def _shrunk_whitener(points: Array, n_features: int) -> tuple[Array, float]:
    """The inverse root of the Ledoit-Wolf covariance, and its value where X does not vary.

    Computed from the coordinates in the span: scikit-learn's takes time quadratic in the features.
    """
    n_rows = len(points)
    variances, axes = linalg.eigh(points.T @ points / n_rows, driver="evd")
    mean = variances.sum() / n_features
    dispersion = variances @ variances - n_features * mean**2
    noise = (np.mean(np.sum(points**2, axis=1) ** 2) - variances @ variances) / n_rows
    shrinkage = 1.0 if noise >= dispersion else max(noise / dispersion, 0.01)
    floor = shrinkage * mean
    return (axes / np.sqrt((1 - shrinkage) * variances + floor)).T, 1 / np.sqrt(floor)
