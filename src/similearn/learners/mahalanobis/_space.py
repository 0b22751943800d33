"""The coordinates in which a rotation-invariant learner works."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn.optim.lbfgs import MEMORY

from ._base import fix_signs

# Directions with less than this share of the largest variance are rounding noise.
_NULL_VARIANCE = 1e-12


class WorkingSpace:
    """X centred, scaled, and expressed in an orthonormal basis of its own span.

    `points` is (X - mean) * `column_scales` @ `basis`, with a mean squared entry of 1 over the
    columns that vary. Directions in which X is constant get no coordinate, so no weight can grow
    there, and a wide X costs only as much as it has rows. A sparse X is only divided by one
    number, and its basis is None, the identity.
    """

    def __init__(self, X: Matrix, *, standardise: bool) -> None:
        self.n_rows, self.n_features = X.shape
        self.basis: Array | None = None
        # Division by the largest entry first keeps the squares in range, whatever the units.
        if sparse.issparse(X):
            largest = abs(X).max() or 1.0
            points = X.astype(np.float64) / largest
            variance = points.multiply(points).sum() / self.n_rows - np.sum(points.mean(0) ** 2)
            _require_variation(variance > _NULL_VARIANCE * points.multiply(points).mean())
            unit = np.sqrt(variance / self.n_features)
            self.column_scales = np.full(self.n_features, 1 / (largest * unit))
            self.points = points / unit
            return

        rank = min(X.shape)
        check_memory(
            8 * (3 * X.size + 4 * rank * self.n_features),
            f"Fitting on {self.n_rows} x {self.n_features} values",
            "Use fewer rows, or reduce the features with PCA",
        )
        points = np.subtract(X, X[0], dtype=np.float64, order="C")
        points -= points.mean(axis=0)
        largest = np.maximum(points.max(axis=0), -points.min(axis=0))
        # A column that varies only in its last digits is a constant that was computed.
        varies = largest > 4 * np.finfo(X.dtype).eps * abs(X[0])
        _require_variation(varies.any())
        points *= varies / np.where(varies, largest, 1)
        spread = np.sqrt(np.einsum("ij,ij->j", points, points) / self.n_rows)
        points /= np.where(varies, spread, 1)
        deviations = spread * largest

        # The rank is judged on standardised columns, where small units are not mistaken for noise.
        self.basis = _span(points)
        if standardise:
            self.column_scales = varies / np.where(varies, deviations, 1)
        else:
            unit = deviations.max() * np.sqrt(np.mean((deviations[varies] / deviations.max()) ** 2))
            self.column_scales = np.full(self.n_features, 1 / unit)
            points *= deviations / unit
            if self.basis is not None:
                self.basis = linalg.qr(self.basis * (deviations / unit)[:, None], mode="economic")[
                    0
                ]
        self.points = points if self.basis is None else points @ self.basis

    @property
    def rank(self) -> int:
        return int(self.points.shape[1])

    def to_features(self, factor: Array) -> Array:
        """The same map, applied to the features of X instead of the coordinates."""
        return (factor if self.basis is None else factor @ self.basis.T) * self.column_scales

    def from_features(self, factor: Array) -> Array:
        """The inverse of `to_features`, within the span of X."""
        scales = self.column_scales
        factor = factor * (scales > 0) / np.where(scales > 0, scales, 1)
        return factor if self.basis is None else factor @ self.basis

    def components(self, factor: Array, n_components: int) -> Array:
        """`to_features` in a repeatable form: along the principal axes of the embedding.

        Rows of zeros make up for the directions in which X does not vary.
        """
        embedding = self.points @ factor.T
        factor = principal_axes(embedding - embedding.mean(axis=0)).T @ factor
        padding = np.zeros((n_components - len(factor), self.n_features))
        return np.vstack([fix_signs(self.to_features(factor)), padding])


def _require_variation(varies: bool) -> None:
    if not varies:
        raise ValueError(
            "All the rows of X are equal (or there is only 1 sample), so no metric can tell them "
            "apart."
        )


def _span(points: Array) -> Array | None:
    """An orthonormal basis of the rows' span, or None if they span everything."""
    wide = points.shape[0] < points.shape[1]
    variances, axes = linalg.eigh(points @ points.T if wide else points.T @ points, driver="evd")
    keep = variances > _NULL_VARIANCE * variances[-1]
    if wide:
        return linalg.qr(points.T @ axes[:, keep][:, ::-1], mode="economic")[0]
    return None if keep.all() else axes[:, keep][:, ::-1]


def principal_axes(centred: Array) -> Array:
    """As columns, by falling variance."""
    return linalg.eigh((centred.T @ centred).astype(np.float64), driver="evd")[1][:, ::-1]


def working_dtype(tol: float, spread: float) -> Any:
    """float32, if it can resolve `tol` between neighbours `spread` times closer than the rest."""
    return np.float32 if tol >= 1e-5 and spread * 1e-7 < 0.3 * tol else np.float64


def check_solver_memory(n_components: int, width: int) -> None:
    check_memory(
        8 * (2 * MEMORY + 12) * n_components * width,
        f"Optimising a {n_components} x {width} map",
        "Set a smaller n_components, or reduce the features with PCA",
    )
