"""`transform` and its kin, for a learner whose metric is a distance in an embedding."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_features
from similearn.metrics import Mahalanobis, Mapped, Metric
from similearn.metrics.matrices import squared_column_norms, to_dense


def fix_signs(factor: Array) -> Array:
    """Make the largest entry of each row positive, which leaves the metric as it is."""
    largest = factor[np.arange(len(factor)), abs(factor).argmax(axis=1)]
    return factor * np.where(largest < 0, -1.0, 1.0)[:, None]


def unmapped(metric: Metric) -> Any:
    return metric.metric if isinstance(metric, Mapped) else metric


class Coordinates(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """For a `metric_` that is a Euclidean or `Mahalanobis` distance, which may come after maps."""

    metric_: Metric

    def transform(self, X: Items) -> Array:
        """The space in which the learned metric is the Euclidean distance."""
        check_is_fitted(self)
        dtype = None
        if self.metric_.input_kind == "vector":
            X = check_features(self, X, reset=False)
            dtype = X.dtype
        return self._coordinates_of(X).astype(dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _coordinates_of(self, X: Items) -> Array:
        """Of items that have been checked."""
        metric = self.metric_
        return self._final_map(metric.features(X) if isinstance(metric, Mapped) else X)

    def _final_map(self, features: Matrix) -> Array:
        """From what the maps give."""
        return features

    @property
    def _n_features_out(self) -> int:
        return int(self.metric_.maps[-1].n_outputs)  # type: ignore[attr-defined]


class Embedding(Coordinates):
    """Coordinates that end in a linear map, X Lᵀ."""

    @property
    def components_(self) -> Array:
        """L as a dense array, with M = LᵀL. It acts on the features of X, or of a kernel."""
        return to_dense(self._distance.factor)

    @property
    def feature_weights_(self) -> Array:
        """The diagonal of M, which is zero for a feature that the metric ignores."""
        if getattr(self, "kernel", None) is not None:
            raise AttributeError("Under a kernel, M has no weight for each feature of X.")
        return squared_column_norms(self._distance.factor)

    def _final_map(self, features: Matrix) -> Array:
        return self._distance.transform(features)

    @property
    def _n_features_out(self) -> int:
        return int(self._distance.factor.shape[0])

    @property
    def _distance(self) -> Mahalanobis:
        if not isinstance(metric := unmapped(self.metric_), Mahalanobis):
            raise AttributeError(f"{metric!r} is not a distance in an embedding.")
        return metric


class OnlyForDistances:
    """Hides the methods of `Embedding`, which it must precede, unless `_is_distance`.

    It is a class apart because scikit-learn's wrapper for `set_output` discards `available_if`.
    """

    form: str

    def _is_distance(self) -> bool:
        return self.form == "mahalanobis"

    @available_if(lambda self: self._is_distance())
    def transform(self, X: Items) -> Array:
        """The space in which the learned metric is the Euclidean distance."""
        return super().transform(X)  # type: ignore[misc]

    @available_if(lambda self: self._is_distance())
    def fit_transform(self, X: Items, y: Any = None, **fit_params: Any) -> Array:
        """`fit`, then `transform`."""
        return super().fit_transform(X, y, **fit_params)  # type: ignore[misc]
