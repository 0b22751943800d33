"""A metric's matrix, by the names of the features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_vectors
from similearn.metrics import BallMap, ColumnMap, Mapped, SphereMap
from similearn.metrics.matrices import to_dense
from similearn.search.resolve import resolve_metric, unwrap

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
    M, names = _named_matrix(model, X, feature_names)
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
    M, names = _named_matrix(model, X, feature_names)
    weights = np.sign(np.diag(M)) * np.sqrt(abs(np.diag(M)))
    kept = np.argsort(-abs(weights), kind="stable")[: check_count(max_features, "max_features")]
    label = f"weight of one {'unit' if X is None else 'standard deviation'}"
    return bars(one_axes(ax, (6, 1 + len(kept) / 4)), names[kept].tolist(), weights[kept], label)


def _named_matrix(model: Any, X: Items, names: Sequence[Any] | Array | None) -> tuple[Array, Array]:
    metric, items = resolve_metric(model, X)
    inner, maps = (metric.metric, metric.maps) if isinstance(metric, Mapped) else (metric, ())
    if not hasattr(inner, "matrix") or not all(
        isinstance(step, BallMap | ColumnMap | SphereMap) for step in maps
    ):
        raise TypeError("This metric is not one matrix on the features. See embedding and scores.")
    M = inner.matrix()
    if M.shape[0] != M.shape[1]:
        raise TypeError(f"Queries and references have different features: M is {M.shape}.")
    if items is not None:
        vectors = to_dense(check_vectors(metric.features(items) if maps else items))
        if vectors.shape[1] != len(M):
            raise ValueError(f"X has {vectors.shape[1]} features, and the matrix {len(M)}.")
        M = M * np.outer(*[vectors.std(axis=0)] * 2)
    names = _known_names(model, items, len(M)) if names is None else names
    if len(names) != len(M):
        raise ValueError(f"There are {len(names)} feature_names for {len(M)} features.")
    return M, np.array(list(names), object)


def _known_names(model: Any, items: Items, width: int) -> Sequence[Any]:
    preparation, last = unwrap(model)
    if preparation and hasattr(preparation[-1][-1], "get_feature_names_out"):
        return preparation[-1].get_feature_names_out()
    numbered = [f"x{i}" for i in range(width)]
    return getattr(last, "feature_names_in_", getattr(items, "columns", numbered))
