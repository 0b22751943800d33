"""True alignments, and how far another path is from one."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs
from similearn.constraints.checks import check_supervision
from similearn.search.resolve import resolve_metric
from similearn.structures.series import check_series


def as_path(points: Any, n: int, m: int) -> Array:
    """The warping path through corresponding times, which straight lines join to both corners."""
    try:
        times = np.asarray(points, np.float64)
    except (TypeError, ValueError):
        times = np.empty(0)
    if times.ndim != 2 or times.shape[1] != 2 or not len(times):
        raise ValueError(
            "An alignment has the shape (k, 2): times in the query, and those in the reference "
            "that correspond."
        )
    corner = np.array([n - 1, m - 1])
    if len(bad := np.argwhere(~((times > -1) & (times < corner + 1)))):
        raise ValueError(
            f"Point {bad[0, 0]} of the alignment is {times[bad[0, 0]].tolist()}, outside series of "
            f"{n} and {m} steps, which count from 0."
        )
    if len(bad := np.argwhere(np.diff(times, axis=0) < 0)):
        raise ValueError(f"The alignment goes back in time at point {bad[0, 0] + 1}.")
    cells = np.vstack([[0, 0], np.clip(times.round(), 0, corner), corner])
    along = np.r_[0, np.diff(cells, axis=0).max(axis=1).cumsum()]
    path = [np.interp(np.arange(along[-1] + 1), along, side) for side in cells.T]
    return (np.column_stack(path) + 0.5 + 1e-9).astype(np.intp)


def column_ranges(path: Array) -> Array:
    """The first row of a path in each column, and the last."""
    changes = np.flatnonzero(np.diff(path[:, 1]))
    return path[[np.r_[0, changes + 1], np.r_[changes, len(path) - 1]], 0]


def hamming_loss(ours: Array, theirs: Array) -> float:
    """The cells on just one of two paths, from their `column_ranges`."""
    shared = np.maximum(np.minimum(ours[1], theirs[1]) - np.maximum(ours[0], theirs[0]) + 1, 0)
    return float(np.sum(ours[1] - ours[0] + theirs[1] - theirs[0] + 2 - 2 * shared))


def area_loss(ours: Array, theirs: Array) -> float:
    """The area between two paths, from their `column_ranges`."""
    return float(abs(ours - theirs).sum() / 2)


def path_error(found: Array, truth: Array) -> float:
    """How many steps of the query one path is off another, on average over the reference."""
    ours, theirs = column_ranges(found), column_ranges(truth)
    return area_loss(ours, theirs) / ours.shape[1]


def true_paths(series: list[Array], y: Any) -> tuple[Pairs, list[Array]]:
    """The similar pairs of y that have weight, and the path that each one's `values` describe."""
    if not isinstance(y, Pairs) or y.values is None:
        raise ValueError("y must be Pairs whose values are the true alignments.")
    check_supervision(series, y)
    numbers, paths = np.flatnonzero(y.similar & (y.weights > 0)), []
    if not len(numbers):
        raise ValueError("y has no similar pairs, and only those have a true alignment.")
    for number in numbers:
        try:
            paths.append(as_path(y.values[number], *(len(series[i]) for i in y.indices[number])))
        except ValueError as error:
            raise ValueError(f"Pair {number}: {error}") from None
    return y.select(numbers), paths


def alignment_error(model: Any, X: Items, y: Pairs) -> float:
    """How many steps of the query a warping path is off the true one, on average. Lower is better.

    It is the area between the two paths over the reference's length, averaged over the pairs.

    Parameters
    ----------
    model : `DTW`, or a fitted learner of one
    X : list of series
    y : Pairs
        Their `values` are the true alignments, as for `MLTSA`.
    """
    metric, X = resolve_metric(model, X)
    if metric.input_kind != "series" or not hasattr(metric, "align"):
        raise TypeError(f"alignment_error needs a warping distance, such as DTW; got {metric!r}.")
    series = check_series(X)
    pairs, paths = true_paths(series, y)
    errors = [
        path_error(metric.align(series[a], series[b]), path)
        for (a, b), path in zip(pairs.indices, paths, strict=True)
    ]
    return float(np.average(errors, weights=pairs.weights))
