"""One side's vectors, in the coordinates in which QueryAdapter's solver works."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import row_norms, svd_flip

from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix
from similearn.learners._maps import are_normalised, standardiser
from similearn.metrics.matrices import scale_columns

#: Any rotation is exact, so one that is read off a sample will do.
_ROWS_FOR_AXES, _ROWS_FOR_SCALES = 1500, 20_000


class Space:
    """`points` is X · `scales`, along `axes` in which its columns are nearly uncorrelated.

    Sparse rows are not rotated: their axes are the columns in use. Dense documents are centred,
    which adds the same to all the scores of a query.

    Attributes
    ----------
    rows : matrix
        X, with any entry that lies absurdly far out drawn in if the columns are standardised.
    squares : array
        The mean square of each column of `points`.
    """

    def __init__(
        self, X: Matrix, *, standardise: bool, centre: bool, dtype: Any, workers: Workers
    ) -> None:
        self.is_sparse, (n_rows, self.width) = sparse.issparse(X), X.shape
        self._workers = workers
        is_embedding = _are_normalised(X)
        self.rows, self.scales = X, np.ones(self.width)
        if not is_embedding:
            self._measure(standardise)
        X = self.rows.astype(dtype if is_embedding else np.float64, copy=False)
        if self.is_sparse:
            self._used = np.unique(X.indices)
            points = scale_columns(X, self.scales)[:, self._used]
            squares = (points * points).mean(axis=0)
        else:
            if centre:
                X = X - X.mean(axis=0, dtype=np.float64).astype(X.dtype)
            X = X if is_embedding else X * self.scales
            self.axes = _principal_axes(X, is_embedding)
            points = self._product(X, self.axes)
            squares = np.einsum("ij,ij->j", points, points) / n_rows
            # Rounding noise is no direction, however weak the penalty.
            noise = 1e-8 if standardise or is_embedding else 1e-20
            if not (real := squares > noise * min(squares.max(), 1 / self.width)).all():
                kept = slice(real.sum()) if real[: real.sum()].all() else real  # A slice is free.
                self.axes, points, squares = self.axes[:, kept], points[:, kept], squares[kept]
        self.points, self.squares = points.astype(dtype, copy=False), squares.astype(dtype)

    def to_features(self, coordinates: Array) -> Array:
        """The F for which X @ F is `points` @ `coordinates`, but for the centre."""
        if not self.is_sparse:
            return self.scales[:, None] * (self.axes @ coordinates.astype(np.float64))
        features = np.zeros((self.width, coordinates.shape[1]))
        features[self._used] = self.scales[self._used, None] * coordinates
        return features

    def from_features(self, vectors: Matrix, factor: float = 1.0) -> Matrix:
        """Rows whose products with `points` are `factor` times those of `vectors` with X."""
        inverse = factor / np.where(self.scales > 0, self.scales, np.inf)
        if self.is_sparse:
            return scale_columns(vectors[:, self._used], inverse[self._used])
        return self._product(vectors, (inverse[:, None] * self.axes).astype(self.axes.dtype))

    def _measure(self, standardise: bool) -> None:
        """Scales that give the rows a typical length of 1; dense rows, about their centre."""
        sample = self.rows[:: -(-self.rows.shape[0] // _ROWS_FOR_SCALES)].astype(np.float64)
        varies = _varying(self.rows)
        if standardise and varies.any():
            columns = standardiser(sample if (_varying(sample) == varies).all() else self.rows)
            self.scales, sample = columns.scales, columns.transform(sample)
            if np.isfinite(columns.reach).any():
                self.rows = _clipped(self.rows, columns.centre, columns.reach)
        else:
            self.scales = self.scales / (abs(self.rows).max() or 1.0)
            if varies.any() and not self.is_sparse:
                sample = sample - sample.mean(axis=0)
            sample = sample * self.scales[0]
        lengths = row_norms(sample)
        self.scales = self.scales / (np.median(lengths[lengths > 0]) if lengths.any() else 1.0)

    def _product(self, X: Matrix, matrix: Array) -> Array:
        result = np.empty((X.shape[0], matrix.shape[1]), np.result_type(X.dtype, matrix))

        def fill(rows: slice) -> None:
            result[rows] = X[rows] @ matrix

        self._workers.run(fill, slices(X.shape[0], 512), X.size * matrix.shape[1])
        return result


def _are_normalised(X: Matrix) -> bool:
    """`are_normalised`, with a quick answer for embeddings."""
    with np.errstate(over="ignore"):
        return bool((abs(row_norms(X) - 1) < 2e-3).all()) or are_normalised(X)


def _varying(X: Matrix) -> Array:
    varies = X.max(axis=0) != X.min(axis=0)
    return varies.toarray().ravel() if sparse.issparse(varies) else varies


def _clipped(X: Matrix, centre: Array, reach: Array) -> Matrix:
    if not sparse.issparse(X):
        return np.clip(X, centre - reach, centre + reach)
    X = X.copy()
    X.data = np.clip(X.data, (centre - reach)[X.indices], (centre + reach)[X.indices])
    return X


def _principal_axes(X: Array, is_embedding: bool) -> Array:
    """Orthonormal columns that span the rows, the strongest first."""
    n_rows, width = X.shape
    sample = X[:: max(1, n_rows // max(_ROWS_FOR_AXES, 3 * width))]
    if is_embedding and n_rows > width:
        axes = linalg.eigh(sample.T @ sample, driver="evd", check_finite=False)[1].T[::-1]
    else:  # Squaring a table would lose what varies beside a far origin.
        axes = linalg.svd(sample, full_matrices=False, check_finite=False)[2]
    return np.ascontiguousarray(svd_flip(None, axes, u_based_decision=False)[1].T)
