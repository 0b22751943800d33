"""What tasks share: getting a metric, and keeping references."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.frozen import read_only_copy
from similearn._utils.items import column_names, count, plain, take
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_features, check_vectors
from similearn.constraints import TwoSided
from similearn.metrics import Euclidean, Metric
from similearn.metrics.multiview import check_views
from similearn.metrics.strings.alphabet import check_strings
from similearn.search import ReferenceIndex
from similearn.search.listed import take_side
from similearn.search.resolve import unwrap, whole_metric
from similearn.structures.bags import check_bags, check_sites
from similearn.structures.graph import check_graphs
from similearn.structures.kinds import structure_kind
from similearn.structures.series import check_series
from similearn.structures.tree import check_trees

#: For each input kind, the check of a whole collection.
CHECKS: dict[str, Any] = {
    "vector": check_vectors,
    "views": check_views,
    "string": check_strings,
    "tree": check_trees,
    "graph": check_graphs,
    "series": check_series,
    "bag": check_bags,
    "site": check_sites,
}


class MetricTask(BaseEstimator):
    """`metric` is a learner, which is cloned and fitted, or a metric object, used as it is."""

    metric: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._has_learner():
            inner = get_tags(self.metric)
            tags.input_tags = inner.input_tags
            tags.target_tags.required |= inner.target_tags.required
        else:
            tags.input_tags.sparse = True
        return tags

    def _has_learner(self) -> bool:
        return hasattr(self.metric, "fit") and not isinstance(self.metric, type)

    def _fit_metric(self, X: Items, y: Any, params: dict[str, Any]) -> None:
        """Set `learner_` (None for a metric object) and `metric_`."""
        if self._has_learner():
            model = self.learner_ = clone(self.metric).fit(X, y, **params)
        elif params:
            raise TypeError(f"A metric object is not fitted, so it cannot take {sorted(params)}.")
        elif self.metric is None and (kind := structure_kind(X)):
            usual = {"tree": "ZhangShasha", "graph": "GraphEditDistance", "series": "DTW"}[kind]
            raise TypeError(
                f"The default metric is Euclidean, and takes no {kind}. Give metrics.{usual}(), "
                "or a learner."
            )
        else:
            model, self.learner_ = Euclidean() if self.metric is None else self.metric, None
        # A frozen learner has not seen this X, so its columns are checked here.
        self.metric_: Metric = whole_metric(model, X)

    def _record_items(self, X: Items) -> Items:
        """Check the training items, and note their columns."""
        for stale in ("n_features_in_", "feature_names_in_", "side_columns_"):
            self.__dict__.pop(stale, None)
        if isinstance(X, TwoSided):
            self.side_columns_ = [column_names(X.queries), column_names(X.references)]
        elif self.metric_.input_kind == "vector":
            return check_features(self, X, reset=True)
        else:
            self.side_columns_ = [column_names(X)] * 2
        return X

    def _check_items(self, X: Items, *, query: bool) -> Items:
        """Check new items against the training columns of their side."""
        check_is_fitted(self, "metric_")
        if isinstance(X, TwoSided):
            X = X.queries if query else X.references
        if not hasattr(self, "side_columns_"):
            if query and self.metric_._is_two_sided and not self._has_learner():
                return X  # Only references were seen, and the metric checks its queries.
            return check_features(self, X, reset=False)
        expected, found = self.side_columns_[0 if query else 1], column_names(X)
        if expected and found and expected != found:
            raise ValueError(
                f"The columns must be those of fit, in the same order: {expected}; got {found}."
            )
        return X

    def _index(self, X: Items, rows: Array, reference_info: Items) -> ReferenceIndex:
        """An index of the given rows of the training items, on a copy of them."""
        # A frozen learner's entries are those of other rows.
        if reference_info is None and not isinstance(self.metric, FrozenEstimator):
            reference_info = getattr(unwrap(self.learner_)[1], "reference_info_", None)
        if reference_info is not None and count(reference_info) != count(X):
            raise ValueError(
                f"reference_info has {count(reference_info)} entries for {count(X)} items."
            )
        items = take_side(self._record_items(X), rows, query=False)
        return ReferenceIndex(self.metric_, self._keep(items), plain(take(reference_info, rows)))

    def _index_of_others(self, X: Items, items: Items, reference_info: Items) -> ReferenceIndex:
        """An index of a copy of `items`, which must be like the training items X."""
        self._record_items(X)
        items = self._check_items(items, query=False)
        return ReferenceIndex(self.metric_, self._keep(items), plain(reference_info))

    def _keep(self, items: Items) -> Items:
        """A copy that the caller cannot change, and that a model file can hold."""
        if self.metric_.input_kind == "vector":
            return read_only_copy(check_vectors(items))
        if self.metric_.input_kind in ("tree", "graph", "series", "bag", "site"):
            return CHECKS[self.metric_.input_kind](items)
        return plain(items)


def reference_rows(X: Items) -> Array:
    return X.reference_rows if isinstance(X, TwoSided) else np.arange(count(X))
