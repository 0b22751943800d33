"""A distance between items that are each described by several vectors."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors, check_weights

from .mahalanobis import Euclidean
from .matrices import check_matrix, to_dense

_LAYOUT = "(n_samples, n_views, n_features)"


class MultiviewMahalanobis(Euclidean):
    """√(Σₚ βₚ ‖L Sₚ (xᵖ - zᵖ)‖²), where xᵖ is view p of the item x.

    An item is an (n_views, n_features) array. Items come as a list, or as one array of shape
    (n_samples, n_views, n_features).

    Parameters
    ----------
    factor : array of shape (r, n_features)
        L, which the views share.
    view_weights : array of shape (n_views,)
        β, not negative.
    scales : array of shape (n_views, n_features), optional
        The diagonal of each Sₚ, which brings the views to the same units; ones by default.

    Examples
    --------
    >>> MultiviewMahalanobis([[1, 0]], [9, 16])([[0, 0], [0, 0]], [[1, 7], [1, 7]])
    5.0
    """

    input_kind = "views"

    def __init__(self, factor: Any, view_weights: Any, scales: Any = None) -> None:
        self.factor = read_only_copy(to_dense(check_matrix(factor, "factor")))
        weights = check_weights(view_weights, max(1, np.size(view_weights)), "view_weights")
        self.view_weights = read_only_copy(weights)
        shape = len(weights), self.factor.shape[1]
        scales = np.ones(shape) if scales is None else to_dense(check_vectors(scales, "scales"))
        if scales.shape != shape:
            raise ValueError(
                f"scales must have shape (n_views, n_features) = {shape}; got {scales.shape}."
            )
        self.scales = read_only_copy(scales.astype(np.float64))

    def transform(self, X: Items) -> Array:
        """The space in which this metric is the Euclidean distance: r columns for each view."""
        return self._embed(self._check_whole(X, "X"))

    def _check_whole(self, items: Items, name: str) -> Array:
        return check_views(items, name, allow_empty=True)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        return self._embed(self._check_whole(items, "queries" if query else "references"))

    def _embed(self, views: Array) -> Array:
        if views.shape[1:] != self.scales.shape:
            raise ValueError(
                f"The items have (n_views, n_features) = {views.shape[1:]}, but {self!r} expects "
                f"{self.scales.shape}."
            )
        scales = self.scales * np.sqrt(self.view_weights)[:, None]
        return np.hstack([views[:, p] @ (self.factor * row).T for p, row in enumerate(scales)])


def check_views(X: Items, name: str = "X", *, allow_empty: bool = False) -> Array:
    """A finite float array of shape (n_samples, n_views, n_features); float32 is kept."""
    if sparse.issparse(X):
        raise TypeError(f"{name} is sparse, and views must be a dense array of shape {_LAYOUT}.")
    if getattr(X, "ndim", 1) == 1:
        X = list(X)
        _require_equal_shapes(X, name)
    views = check_array(
        X,
        dtype=[np.float64, np.float32],
        ensure_2d=False,
        allow_nd=True,
        ensure_all_finite=False,
        ensure_min_samples=0 if allow_empty else 1,
        input_name=name,
    )
    if views.ndim != 3 or 0 in views.shape[1:]:
        raise ValueError(
            f"{name} must have shape {_LAYOUT}; got {views.shape}. Join a matrix for each view "
            "with np.stack(matrices, axis=1), or give a single view as X[:, None]."
        )
    if not (finite := np.isfinite(views)).all():
        row, view, column = place = np.unravel_index(finite.argmin(), views.shape)
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(views[place]) else 'infinity'} at row {row}, "
            f"view {view}, column {column} (counting from 0). Drop the row or impute the value."
        )
    return views


def _require_equal_shapes(items: list[Any], name: str) -> None:
    shapes = []
    for row, item in enumerate(items):
        try:
            shapes.append(np.shape(item))
        except ValueError:
            raise ValueError(
                f"The views in row {row} of {name} differ in width: {list(map(np.size, item))}. "
                "Reduce them to one width, for instance with a PCA for each view."
            ) from None
        if shapes[row] != shapes[0]:
            raise ValueError(
                f"Row {row} of {name} has shape {shapes[row]}, and row 0 has {shapes[0]}. Every "
                f"item needs the same views, all of one width, so that {name} is {_LAYOUT}."
            )
