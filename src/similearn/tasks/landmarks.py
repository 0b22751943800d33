"""A metric's values as features."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import count
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count

from ._base import MetricTask, reference_rows


class LandmarkTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MetricTask):
    """Describe each item by the metric's values against landmarks.

    With the training items as landmarks, the output is what `metric="precomputed"` (for a
    distance) or `kernel="precomputed"` (for a kernel) expects of the next step of a pipeline.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        A learner is cloned and fitted; a metric object is used as it is.
    landmarks : int or collection of items, optional
        By default all the training items; or at most this many of them, at random; or these.
    random_state : int, RandomState or None

    Attributes
    ----------
    landmarks_ : collection of items
    metric_ : metric object
    learner_ : the fitted learner, or None
    """

    def __init__(
        self, metric: Any = None, *, landmarks: Any = None, random_state: Seed = None
    ) -> None:
        self.metric = metric
        self.landmarks = landmarks
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Items, y: Any = None, *, reference_info: Items = None, **params: Any) -> Self:
        """Fit the learner on X, y and `params`, and choose the landmarks.

        `reference_info` has an entry for each given landmark, or else for each row of X.
        """
        self._fit_metric(X, y, params)
        if self.landmarks is None or isinstance(self.landmarks, Integral):
            rows = reference_rows(X)
            if self.landmarks is not None and check_count(self.landmarks, "landmarks") < len(rows):
                rng = check_random_state(self.random_state)
                rows = np.sort(rng.choice(rows, self.landmarks, replace=False))
            self.index_ = self._index(X, rows, reference_info)
        else:
            self.index_ = self._index_of_others(X, self.landmarks, reference_info)
        return self

    @property
    def landmarks_(self) -> Items:
        return self.index_.items

    @property
    def _n_features_out(self) -> int:
        return len(self.index_)

    def transform(self, X: Items, *, query_info: Items = None) -> Array:
        """The values of each item, as the query, against each landmark."""
        queries = self._check_items(X, query=True)
        shape = count(queries), len(self.index_)
        dtype = np.dtype(np.float32 if getattr(queries, "dtype", None) == np.float32 else float)
        check_memory(
            dtype.itemsize * shape[0] * shape[1],
            f"A {shape[0]} x {shape[1]} matrix of values",
            "Use fewer landmarks (landmarks=1000, say)",
        )
        features = np.empty(shape, dtype)
        for block, values in self.index_.blocks(queries, query_info):
            features[block] = values
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
