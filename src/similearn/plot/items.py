"""Items in a plane."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.utils import check_random_state

from similearn._utils.items import count, take
from similearn._utils.labels import encode_labels, is_indicator
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_vectors
from similearn.constraints import Constraints, TwoSided
from similearn.constraints.checks import check_supervision
from similearn.metrics import Mahalanobis, Metric
from similearn.metrics.matrices import to_dense
from similearn.search.resolve import resolve_metric
from similearn.tasks.auto.plain import PlainMetric, name_of

from ._drawing import GREY, Axes, fitted_baseline, literal, matplotlib, one_axes, two_axes

_MARKERS, _MOST_IN_LEGEND = "o^sDvP", 12
#: Axes whose ranges differ by more are taken to have different units.
_MOST_STRETCH = 4


def embedding(
    model: Any,
    X: Items,
    y: Any = None,
    *,
    baseline: Any = None,
    max_items: int = 1000,
    random_state: Seed = 0,
    axes: Axes = None,
) -> Array:
    """The items before and after learning, on two axes, coloured by y if it is labels.

    Each panel is the classical scaling of the metric's values, which for a Mahalanobis metric is
    the PCA of `transform`. `baseline` is a metric for the same items; by default `PlainMetric()`.
    """
    X = X.stacked() if isinstance(X, TwoSided) else X
    rows = _sample(X, y, check_count(max_items, "max_items", minimum=3), random_state)
    metric, items = resolve_metric(model, take(X, rows))
    plain_items = items if baseline is None else take(X, rows)
    plain = fitted_baseline(PlainMetric() if baseline is None else baseline, plain_items)
    panels: Any = (
        (f"Before: {name_of(plain)}", *resolve_metric(plain, plain_items)),
        ("After", metric, items),
    )
    axes = two_axes(axes)
    for ax, (title, own, own_items) in zip(axes, panels, strict=True):
        points, share = _scaling(own, own_items)
        _scatter(ax, points, _classes(y, rows), legend=ax is axes[1])
        ax.set(title=literal(title, 50), xlabel=f"these two axes hold {share:.0%} of the spread")
        ax.set(xticks=[], yticks=[])
    return axes


def local_ellipses(
    model: Any,
    X: Items,
    y: Any = None,
    *,
    n_ellipses: int = 20,
    random_state: Seed = 0,
    ax: Axes = None,
) -> Axes:
    """Around some items, the points at one distance from them, under a local Mahalanobis metric.

    With more than two features, the picture is the plane of the standardised X's first two
    principal components.
    """
    rows = _sample(X, y, 1000, random_state)
    metric, items = resolve_metric(model, take(X, rows))
    if not (hasattr(metric, "matrices") or isinstance(metric, Mahalanobis)):
        raise TypeError(f"{type(metric).__name__} has no matrix at each item. See embedding.")
    vectors = to_dense(check_vectors(items))
    if vectors.shape[1] < 2:
        raise ValueError("An ellipse needs two features, and X has one.")
    units, is_planar = (
        np.where(vectors.std(axis=0) > 0, vectors.std(axis=0), 1),
        vectors.shape[1] == 2,
    )
    standard = (vectors - vectors.mean(axis=0)) / units
    directions = np.eye(2) if is_planar else np.linalg.svd(standard, full_matrices=False)[2][:2]
    points, plane = standard @ directions.T, directions * units
    centres = _spread_out(points, check_count(n_ellipses, "n_ellipses"))
    matrices = (
        metric.matrices(vectors[centres]) if hasattr(metric, "matrices") else [metric.matrix()]
    )
    values, turns = np.linalg.eigh(
        np.broadcast_to(plane @ matrices @ plane.T, (len(centres), 2, 2))
    )
    # A direction that the metric ignores would make an ellipse endless.
    radii = np.maximum(values, np.maximum(values[:, 1:] / 400, 1e-300)) ** -0.5
    spacing = np.sqrt(np.ptp(points, axis=0).prod() / len(centres))
    radii *= 0.35 * spacing / np.median(radii[:, 0])
    shapes = turns * radii[:, None]
    if is_planar:
        points, shapes = vectors, units[:, None] * shapes
    turns, radii, _ = np.linalg.svd(shapes)
    ax = one_axes(ax, (6, 5))
    _scatter(ax, points, _classes(y, rows), legend=True)
    if np.ptp(points, axis=0).max() > _MOST_STRETCH * np.ptp(points, axis=0).min():
        ax.set_aspect("auto")
    for centre, sizes, turn in zip(points[centres], radii, turns, strict=True):
        angle = np.degrees(np.arctan2(turn[1, 0], turn[0, 0]))
        ax.add_artist(matplotlib("patches").Ellipse(centre, *2 * sizes, angle=angle, fill=False))
    names = getattr(items, "columns", ("x0", "x1")) if is_planar else ("PC 1", "PC 2")
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    return ax


def _sample(X: Items, y: Any, most: int, random_state: Seed) -> Array:
    if y is not None:
        check_supervision(X, y)
    if count(X) < 3:
        raise ValueError(f"The picture needs three items at least, and X has {count(X)}.")
    return np.sort(check_random_state(random_state).permutation(count(X))[:most])


def _classes(y: Any, rows: Array) -> Any:
    return None if y is None or isinstance(y, Constraints) or is_indicator(y) else take(y, rows)


def _scaling(metric: Metric, items: Items) -> tuple[Array, float]:
    """Two coordinates, and their share of the sum of the positive eigenvalues."""
    values = metric.pairwise(items)
    values = (values + values.T) / 2
    if not metric.greater_is_closer:
        # Edit models give an item a distance from itself.
        own = np.diag(values)
        values = -np.square(np.maximum(values - (own[:, None] + own) / 2, 0)) / 2
    values -= values.mean(axis=0)
    spreads, directions = eigh(values - values.mean(axis=1, keepdims=True))
    spreads = np.maximum(spreads[::-1], 0)
    points = directions[:, :-3:-1] * np.sqrt(spreads[:2])
    return points, float(spreads[:2].sum() / (spreads.sum() or 1))


def _spread_out(points: Array, n_chosen: int) -> list[int]:
    """Each the farthest from those before it."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    while len(chosen) < min(n_chosen, len(points)):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return chosen


def _scatter(ax: Axes, points: Array, y: Any, *, legend: bool) -> None:
    labels = encode_labels([None] * len(points) if y is None else y)
    style = {"s": 16, "alpha": 0.8, "linewidths": 0}
    ax.scatter(*points[labels.codes < 0].T, color=GREY, **style)
    handles = [
        ax.scatter(
            *points[labels.codes == code].T,
            color=f"C{code % 10}",
            marker=_MARKERS[(code + code // 10) % len(_MARKERS)],
            **style,
        )
        for code in range(len(labels.classes))
    ]
    if legend and 0 < len(handles) <= _MOST_IN_LEGEND:
        names = [" " + literal(name, 20) for name in labels.classes]  # "_" first would hide one.
        ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_aspect("equal", adjustable="datalim")
