"""Maps, read off a sample, that bring rows to the size that a learner's defaults expect."""

import numpy as np
from scipy import sparse

from similearn._utils.memory import check_memory
from similearn._utils.typing import Matrix
from similearn.metrics import BallMap, ColumnMap, Mapped, Metric, SphereMap
from similearn.metrics.maps import FeatureMap, row_lengths

from ._scaling import mostly_filled, require_variation, scale_sparse, standardise_dense

# An entry this many typical deviations out would squeeze the rest of its column into a point.
_FAR = 1000

Maps = tuple[FeatureMap, ...]


def standardiser(X: Matrix) -> ColumnMap:
    """To unit variance. Of a sparse X, only the columns that are mostly filled."""
    check_memory(
        64 * X.size,
        f"Fitting on {X.shape[0]} x {X.shape[1]} values",
        "Use fewer rows, or reduce the features with PCA",
    )
    width, is_sparse = X.shape[1], sparse.issparse(X)
    filled = mostly_filled(X) if is_sparse else np.ones(width, bool)
    columns = X[:, filled].toarray() if is_sparse else X

    median = np.median(columns, axis=0)
    offsets = np.sort(abs(columns - median), axis=0)
    # The median of the offsets above zero, since a column may be mostly one value.
    middle = (np.count_nonzero(offsets == 0, axis=0) + len(offsets) - 1) // 2
    far = offsets / _FAR > np.take_along_axis(offsets, middle[None], axis=0)
    limits = np.where(far.any(axis=0), 2 * np.where(far, 0, offsets).max(axis=0), np.inf)
    columns = np.clip(columns, median - limits, median + limits)

    deviations = standardise_dense(columns)[1]
    scales = scale_sparse(X, standardise=True)[1] if is_sparse else np.zeros(width)
    centre, reach = np.zeros(width), np.full(width, np.inf)
    scales[filled] = 1 / np.where(deviations > 0, deviations, np.inf)
    centre[filled], reach[filled] = columns.mean(axis=0, dtype=np.float64), limits
    require_variation(scales.any())
    return ColumnMap(scales, centre=centre, reach=reach)


def similarity_maps(
    X: Matrix, scale: str | None, *, as_given: bool, cautious: bool = False
) -> Maps:
    """What precedes a similarity. Under `scale=None`, one common unit, or with `as_given` nothing.

    Under "auto", every row comes out with length 1. Before that, the columns that are dense or
    mostly filled are standardised, unless the rows have length 1 already, as embeddings do.
    If most columns are such, a constant feature is appended, so that a row's distance from the
    centre survives as an angle. With `cautious`, for few rows, no column is magnified more than
    the typical one.
    """
    require_different_rows(X)
    if scale is None:
        return () if as_given else (BallMap(unit=_typical_length(X)),)
    filled = mostly_filled(X) if sparse.issparse(X) else np.ones(X.shape[1], bool)
    if not filled.any() or are_normalised(X):
        return (SphereMap(),)
    columns = standardiser(X)
    scales = columns.scales.copy()
    if cautious and scales[filled].any():
        typical = np.median(scales[filled & (scales > 0)])
        scales = np.minimum(scales, typical)
    if not filled.all():  # A typical count of a rare feature weighs as much as one deviation.
        rest = abs(X.data[~filled[X.indices] & (X.data != 0)])
        scales[~filled] = 1 / np.median(rest) if len(rest) else 0
    columns = ColumnMap(scales, centre=columns.centre, reach=columns.reach)
    is_table = 2 * filled.sum() > len(filled)
    return columns, SphereMap(constant=_typical_length(columns.transform(X)) if is_table else 0.0)


def distance_map(X: Matrix, scale: str | None) -> ColumnMap:
    """Centres and scales the columns so that two typical rows are at distance 1."""
    columns = standardiser(X)
    scales = columns.scales
    if scale is None:
        scales = np.full(len(scales), scales[scales > 0].min())
    points = ColumnMap(scales, centre=columns.centre, reach=columns.reach).transform(X)
    unit = np.sqrt(2) * _typical_length(points)
    return ColumnMap(scales / unit, centre=columns.centre, reach=columns.reach)


def differ_in_units(maps: Maps, others: Maps) -> bool:
    """Whether two fits of the same maps were to rows that differ in size ten times or more."""

    def layout(steps: Maps) -> list[tuple[type, bool]]:
        return [(type(step), bool(getattr(step, "constant", 0))) for step in steps]

    def unit(step: FeatureMap) -> float:
        if isinstance(step, ColumnMap):
            return 1 / float(np.median(step.scales[step.scales > 0]))
        return getattr(step, "unit", 1.0)

    are_alike = bool(maps) and layout(maps) == layout(others)
    return are_alike and not 0.1 < unit(maps[0]) / unit(others[0]) < 10


def behind(maps: Maps, metric: Metric) -> Metric:
    """A metric on the mapped rows, as one on the rows of X."""
    return Mapped(maps, metric) if maps else metric


def are_normalised(X: Matrix) -> bool:
    """Whether the rows that are not zero all have length 1, to the precision of a float16."""
    lengths = row_lengths(X)
    return bool(np.all((abs(lengths - 1) < 2e-3) | (lengths == 0)))


def require_different_rows(X: Matrix) -> None:
    highest, lowest = X.max(axis=0), X.min(axis=0)
    require_variation((highest != lowest).sum() > 0)


def _typical_length(points: Matrix) -> float:
    lengths = row_lengths(points)
    return float(np.median(lengths[lengths > 1e-13 * lengths.max()]))
