"""A metric's matrix, by the names of the features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_vectors
from similearn.metrics import BallMap, ColumnMap, Mapped, SphereMap
from similearn.metrics.matrices import squared_column_norms
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tasks._base import MetricTask

from ._drawing import Axes, bars, heat_map, one_axes


def matrix(
    model: Any,
    X: Items = None,
    *,
    feature_names: Sequence[Any] | Array | None = None,
    max_features: int = 30,
    ax: Axes = None,
) -> Axes:
    """The matrix M as a heat map; of a wide one, the features of the largest rows and columns.

    With X, it is in standard deviations of each column, so that entries can be compared.
    """
    metric, units, names = _features(model, X, feature_names)
    M = metric.matrix() * np.outer(units, units)
    sizes = np.square(M).sum(axis=0) + np.square(M).sum(axis=1)
    kept = np.sort(np.argsort(-sizes, kind="stable")[: check_count(max_features, "max_features")])
    M, names = M[np.ix_(kept, kept)], names[kept].tolist()
    limit, label = abs(M).max() or 1, "M" if X is None else "M, for standardised columns"
    ax = one_axes(ax, (7, 6))
    return heat_map(ax, M, names, names, label, cmap="RdBu_r", vmin=-limit, vmax=limit)


def feature_weights(
    model: Any,
    X: Items = None,
    *,
    feature_names: Sequence[Any] | Array | None = None,
    max_features: int = 20,
    ax: Axes = None,
) -> Axes:
    """√Mᵢᵢ, largest first: how far a step of one unit in feature i moves an item.

    With X, the step is the column's standard deviation. A similarity's weight keeps Mᵢᵢ's sign.
    """
    metric, units, names = _features(model, X, feature_names)
    weights = np.sign(diagonal := _diagonal(metric)) * np.sqrt(abs(diagonal)) * units
    kept = np.argsort(-abs(weights), kind="stable")[: check_count(max_features, "max_features")]
    label = f"weight of one {'unit' if X is None else 'standard deviation'}"
    return bars(one_axes(ax, (6, 1 + len(kept) / 4)), names[kept].tolist(), weights[kept], label)


def _diagonal(metric: Any) -> Array:
    """From the factor if there is one, as M may be too wide to hold."""
    if (factor := getattr(metric, "factor", None)) is not None:
        return squared_column_norms(factor)
    if (M := metric.matrix()).shape[0] != M.shape[1]:
        raise TypeError(f"Queries and references have different features: M is {M.shape}.")
    return np.diag(M)


def _features(
    model: Any, X: Items, names: Sequence[Any] | Array | None
) -> tuple[Any, Array, Array]:
    """The metric that has the matrix; and the unit and the name of each of its features."""
    metric, items = resolve_metric(model, X)
    if isinstance(task := unwrap(model)[1], MetricTask) and unwrap(task.learner_)[0]:
        return _features(task.learner_, items, names)
    inner, maps = (metric.metric, metric.maps) if isinstance(metric, Mapped) else (metric, ())
    if not hasattr(inner, "matrix") or not all(
        isinstance(step, BallMap | ColumnMap | SphereMap) for step in maps
    ):
        raise TypeError("This metric is not one matrix on the features. See embedding and scores.")
    units = np.ones(len(_diagonal(inner)))
    n_constants = sum(bool(getattr(step, "constant", 0)) for step in maps)
    width = len(units) - n_constants
    if items is not None:
        vectors = check_vectors(metric.features(items) if maps else items)
        if vectors.shape[1] != len(units):
            raise ValueError(f"X has {vectors.shape[1]} features, and the matrix {len(units)}.")
        units = np.sqrt(StandardScaler(with_mean=False).fit(vectors).var_)
    names = _known_names(model, items, width) if names is None else names
    if len(names) != width:
        raise ValueError(f"There are {len(names)} feature_names for {width} features.")
    return inner, units, np.array([*names, *["(constant)"] * n_constants], object)


def _known_names(model: Any, items: Items, width: int) -> Sequence[Any]:
    preparation, last = unwrap(model)
    if preparation and hasattr(preparation[-1][-1], "get_feature_names_out"):
        return preparation[-1].get_feature_names_out()
    numbered = [f"x{i}" for i in range(width)]
    return getattr(last, "feature_names_in_", getattr(items, "columns", numbered))
