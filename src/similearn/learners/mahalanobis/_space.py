"""The coordinates in which a learner works."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Matrix
from similearn.learners._embedding import fix_signs
from similearn.learners._reduction import count_components
from similearn.learners._scaling import require_variation, scale_sparse, span, standardise_dense
from similearn.optim.lbfgs import MEMORY

#: Up to this many rows, LMNN and NCA compare every row with every other by default.
EXACT_ROWS = 20_000


class WorkingSpace:
    """X centred, scaled, and expressed in an orthonormal basis of its own span.

    `points` is (X - mean) * `column_scales` @ `basis`, at a scale of about 1 even without
    `standardise`. Directions in which X is constant get no coordinate, so no weight can grow
    there, and a wide X costs only as much as it has rows. A sparse X stays sparse, so it is only
    partly centred, and its basis is None, the identity. So is the basis without `rotate`, for
    learners that tell features apart.
    """

    def __init__(self, X: Matrix, *, standardise: bool, rotate: bool = True) -> None:
        self.n_rows, self.n_features = X.shape
        self.basis: Array | None = None
        self._standardised, self._gain = standardise, 1.0
        if sparse.issparse(X):
            self.points, self.column_scales = scale_sparse(X, standardise=standardise)
            return

        check_memory(
            8 * (4 * X.size + 4 * min(X.shape) * self.n_features),
            f"Fitting on {self.n_rows} x {self.n_features} values",
            "Use fewer rows, or reduce the features with PCA",
        )
        points, deviations = standardise_dense(X)
        require_variation(deviations.any())
        self.column_scales = 1 / np.where(deviations > 0, deviations, np.inf)
        self._centre = X[0] - points[0] * deviations
        # The rank is judged on standardised columns, where small units are not mistaken for noise.
        magnitudes = abs(X).mean(axis=0, dtype=np.float64) * self.column_scales
        if rotate:
            self.basis = span(points, np.finfo(X.dtype).eps * magnitudes)
        if not standardise:
            self.column_scales = np.full(self.n_features, 1 / deviations.max())
            relative = deviations / deviations.max()
            points *= relative
            if self.basis is not None:
                self.basis = linalg.qr(self.basis * relative[:, None], mode="economic")[0]
        self.points = points if self.basis is None else points @ self.basis

    @property
    def rank(self) -> int:
        return int(self.points.shape[1])

    def coordinates(self, X: Array, rows: Array | None = None, dtype: Any = np.float64) -> Array:
        """Other dense rows, or only these `rows` of them, as `points` would hold them."""
        points = np.empty((len(X if rows is None else rows), self.rank), dtype)
        for block in row_blocks(len(points), self.n_features):
            scaled = (X[block if rows is None else rows[block]] - self._centre) * self.column_scales
            points[block] = scaled if self.basis is None else scaled @ self.basis
        return points

    def unit_conversion(self, degree: float) -> float:
        """α for M on `points`, over α for M on X (standardised, if so asked), for the same penalty.

        `degree` is that of the penalty in M.
        """
        gain = self._gain if self._standardised else self.column_scales.max()
        return float(np.exp(np.clip(2 * degree * np.log(gain), -400, 400)))

    def magnify(self, gain: float) -> None:
        self.points, self.column_scales = self.points * gain, self.column_scales * gain
        self._gain *= gain

    def restore_units(self) -> None:
        """Make distances those of X. It must not have been standardised."""
        self.magnify(1 / self.column_scales.max())

    def to_features(self, factor: Array) -> Array:
        """The same map, applied to the features of X instead of the coordinates."""
        return (factor if self.basis is None else factor @ self.basis.T) * self.column_scales

    def from_features(self, factor: Array) -> Array:
        """The inverse of `to_features`, within the span of X."""
        scales = self.column_scales
        factor = factor * (scales > 0) / np.where(scales > 0, scales, 1)
        return factor if self.basis is None else factor @ self.basis

    def components(self, factor: Array, n_components: float | None) -> Array:
        """`to_features` in a repeatable form: along the leading principal axes of the embedding.

        Rows of zeros make up a count that is more than the factor has.
        """
        factor, n_rows = along_principal_axes(self.points, factor, n_components)
        padding = np.zeros((n_rows - len(factor), self.n_features))
        return np.vstack([fix_signs(self.to_features(factor)), padding])


def along_principal_axes(
    points: Matrix, factor: Array, n_components: float | None
) -> tuple[Array, int]:
    """The leading rows of the rotated factor, and how many `n_components` asks for."""
    embedding = points @ factor.T
    embedding -= embedding.mean(axis=0)
    spectrum, axes = linalg.eigh(embedding.T @ embedding, driver="evd")
    n_rows = count_components(n_components, spectrum[::-1])
    return (axes[:, ::-1].T @ factor)[:n_rows], n_rows


def principal_axes(centred: Array) -> Array:
    """As columns, by falling variance."""
    return linalg.eigh(centred.T @ centred, driver="evd")[1][:, ::-1].astype(np.float64)


def working_dtype(tol: float, spread: float) -> Any:
    """float32, if it can resolve `tol` between neighbours `spread` times closer than the rest."""
    return np.float32 if tol >= 1e-5 and spread * 1e-7 < 0.3 * tol else np.float64


def check_solver_memory(
    n_components: int, width: int, cure: str = "Set a smaller n_components"
) -> None:
    check_memory(
        8 * (2 * MEMORY + 12) * n_components * width,
        f"Optimising a {n_components} x {width} map",
        f"{cure}, or reduce the features with PCA",
    )
