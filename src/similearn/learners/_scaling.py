"""Centring and scaling columns, and finding the directions in which they vary."""

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import pdist, squareform

from similearn._utils.labels import Labels, class_means
from similearn._utils.typing import Array, Matrix


def standardise_dense(X: Array) -> tuple[Array, Array]:
    """Centred columns of unit variance, and their deviations; zeros for a constant column."""
    points = np.subtract(X, X[0], dtype=np.float64, order="C")
    points -= points.mean(axis=0)
    largest = np.maximum(points.max(axis=0), -points.min(axis=0))
    # A column that varies only in its last digits is a constant that was computed.
    varies = largest > 4 * np.finfo(X.dtype).eps * abs(X[0])
    # Division by the largest entry first keeps the squares in range, whatever the units.
    points *= varies / np.where(varies, largest, 1)
    spread = np.sqrt(np.einsum("ij,ij->j", points, points) / len(X))
    points /= np.where(varies, spread, 1)
    return points, spread * largest


def mostly_filled(X: Matrix) -> Array:
    """Which columns of a CSR matrix hold fewer zeros than other values."""
    return 2 * np.bincount(X.indices[X.data != 0], minlength=X.shape[1]) > X.shape[0]


def scale_sparse(X: Matrix, *, standardise: bool) -> tuple[Matrix, Array]:
    """X still sparse, and the factor by which each column was multiplied.

    Columns that are mostly filled are centred, and on request standardised. The others share one
    factor, since standardising would magnify the rarest.
    """
    n_rows, width = X.shape
    is_filled = mostly_filled(X)
    filled, deviations = standardise_dense(X[:, is_filled].toarray())
    rest = X[:, ~is_filled].astype(np.float64)
    largest = abs(rest.data).max(initial=0) or 1.0
    rest = rest / largest
    variances = (rest * rest).sum(axis=0) / n_rows - (rest.sum(axis=0) / n_rows) ** 2
    rest_unit = largest * np.sqrt(variances.max(initial=0))
    require_variation(deviations.any() or rest_unit > 0)

    units = np.full(width, max(rest_unit, deviations.max(initial=0)))
    if standardise:
        units[is_filled], units[~is_filled] = deviations, rest_unit
    scales = 1 / np.where(units > 0, units, np.inf)
    parts = [
        sparse.csr_array(filled * deviations * scales[is_filled]),
        rest * (largest * scales[~is_filled].max(initial=0)),
    ]
    order = np.argsort(np.argsort(~is_filled, kind="stable"))
    return sparse.hstack(parts, format="csr")[:, order], scales


def require_variation(varies: bool | np.bool_) -> None:
    if not varies:
        raise ValueError(
            "All the rows of X are equal (or there is only 1 sample), so no metric can tell them "
            "apart."
        )


def span(points: Array, rounding: Array) -> Array | None:
    """An orthonormal basis of the rows' span, or None if they span everything.

    `rounding` is each column's rounding error. A direction is dropped if it is no larger than
    that, or is negligible beside the distance between neighbouring rows, as the rounding of a text
    file is. The largest direction is no yardstick: one far row can make it dwarf the others.
    """
    n_rows, width = points.shape
    if n_rows > width:
        covariance = points.T @ points / n_rows
        varies = np.diag(covariance) > 0
        variances = linalg.eigvalsh(covariance[np.ix_(varies, varies)])
        if variances[0] > max(1e-9 * variances[-1], (4 * rounding.max()) ** 2):
            return None if varies.all() else np.eye(width)[:, varies]
    square = linalg.qr(points, mode="r")[0][:width] if n_rows > width else points
    _, lengths, axes = linalg.svd(square, full_matrices=False)
    deviations = lengths / np.sqrt(n_rows)
    gaps = squareform(pdist(points[:: -(-n_rows // 128)] @ axes.T))
    nearest = np.where(gaps > 1e-13 * deviations[0], gaps, gaps.max()).min(axis=1)
    floor = max(1e-5 * np.median(nearest), 1e-13 * deviations[0])
    keep = deviations > np.maximum(floor, 2 * np.sqrt(axes**2 @ rounding**2))
    keep[0] = True
    return None if keep.sum() == width else axes[keep].T


def within_class_unit(points: Matrix, labels: Labels) -> float:
    """The median distance of a row from its class's mean; failing that, the points' own unit."""
    means = class_means(points, labels.codes)
    if sparse.issparse(points):
        rows = np.repeat(np.arange(points.shape[0]), np.diff(points.indptr))
        own = means[labels.codes[rows], points.indices]
        squares = np.bincount(rows, points.data * (points.data - 2 * own), points.shape[0])
        squares += np.sum(means**2, axis=1)[labels.codes]
        squares[squares < 1e-12] = 0
    else:
        squares = np.sum((points - means[labels.codes]) ** 2, axis=1)
    return float(np.sqrt(np.median(squares[squares > 1e-24]))) if squares.max() > 1e-24 else 1.0
