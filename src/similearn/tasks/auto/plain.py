"""The metric to beat: one that needs no supervision."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_features, check_option, check_vectors
from similearn.constraints import TwoSided
from similearn.evaluation import comparison_accuracy
from similearn.learners._scaling import standardise_dense
from similearn.metrics import (
    DTW,
    ClosestPair,
    Cosine,
    FlatMap,
    Levenshtein,
    Mahalanobis,
    Mapped,
    Metric,
    WeightedRMSD,
    ZhangShasha,
)
from similearn.metrics.graphs.edit_distance import plain_graph_distance
from similearn.metrics.maps import row_lengths
from similearn.metrics.multiview import check_views
from similearn.structures.graph import check_graphs
from similearn.tasks.auto.items import input_kind

_NAMES = {
    "standardised": "Euclidean, standardised",
    "euclidean": "Euclidean",
    "cosine": "cosine",
    "levenshtein": "Levenshtein",
    "tree_edit": "tree edit distance",
    "graph_edit": "graph edit distance",
    "dtw": "DTW",
    "closest_pair": "closest pair",
    "rmsd": "root mean square deviation",
}
#: For the kinds of item that have no coordinates.
_USUAL = {"string": "levenshtein", "tree": "tree_edit", "graph": "graph_edit", "series": "dtw"}
_USUAL |= {"bag": "closest_pair", "site": "rmsd"}
WITHOUT_COORDINATES = frozenset(_USUAL.values())
_FIXED: dict[str, type[Metric]] = {"levenshtein": Levenshtein, "tree_edit": ZhangShasha, "dtw": DTW}
_FIXED |= {"closest_pair": ClosestPair, "rmsd": WeightedRMSD}


def usual_kind(X: Items, kind: str | None = None) -> str:
    """What `kind="auto"` means for these items, which may be said to be of some input `kind`."""
    kind = kind or input_kind(X)
    if kind != "vector":
        return _USUAL.get(kind, "standardised")
    vectors = check_vectors(X.references if isinstance(X, TwoSided) else X)
    is_unit = vectors.shape[1] > 1 and np.allclose(row_lengths(vectors), 1, atol=1e-2)
    return "cosine" if sparse.issparse(vectors) or is_unit else "standardised"


class PlainMetric(TransformerMixin, BaseEstimator):
    """A fixed metric in a learner's place: the baseline of `AutoMetric`. It ignores y.

    Parameters
    ----------
    kind : str, default="auto"
        "standardised" is the Euclidean distance once each column has unit variance. "auto" is
        that for dense rows, and "cosine" for sparse rows and those of length 1; "euclidean" is
        never chosen. It is "levenshtein" for strings, "tree_edit" for `Tree` objects, "graph_edit"
        for graphs, with features in units of their spread, and "dtw" for series of unequal lengths.
        "closest_pair" is for bags of vectors, and "rmsd" for sites.

    Attributes
    ----------
    metric_ : metric object
    kind_ : str

    Examples
    --------
    >>> PlainMetric().fit([[0.0], [10.0]]).metric_([0.0], [5.0])
    1.0
    """

    def __init__(self, *, kind: str = "auto") -> None:
        self.kind = kind

    @all_or_nothing
    def fit(self, X: Items, y: Any = None) -> Self:
        """Look at the items: their kind, and the spread of their columns."""
        check_option(self.kind, "kind", ("auto", *_NAMES))
        self.kind_ = usual_kind(X) if self.kind == "auto" else self.kind
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if self.kind_ == "graph_edit":
            self.metric_: Metric = plain_graph_distance(check_graphs(X))
        elif self.kind_ in _FIXED:
            self.metric_ = _FIXED[self.kind_]()
            self.metric_._check_whole(X, "X")
        elif input_kind(X) == "views":
            flat = FlatMap(check_views(X).shape[1:])
            self.metric_ = Mapped([flat], self._on_vectors(flat.transform(X)))
        else:
            items = X.stacked() if isinstance(X, TwoSided) else X
            self.metric_ = self._on_vectors(check_features(self, items, reset=True))
        return self

    def transform(self, X: Items) -> Matrix:
        """Vectors whose Euclidean distances rank as the metric does."""
        check_is_fitted(self)
        if self.kind_ in WITHOUT_COORDINATES:
            raise TypeError(f"The metric ({_NAMES[self.kind_]}) has no coordinates.")
        metric = self.metric_
        if isinstance(metric, Mapped):
            X, metric = metric.features(X), metric.metric
        else:
            X = check_features(self, X, reset=False)
        if isinstance(metric, Mahalanobis):
            return metric.transform(X).astype(X.dtype, copy=False)
        return normalize(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns keep their places, and so their names."""
        check_is_fitted(self)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """The share of comparisons in y that the metric orders correctly."""
        return comparison_accuracy(self, X, y, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.kind != "standardised"
        return tags

    def _on_vectors(self, X: Matrix) -> Metric:
        if self.kind_ != "standardised":
            return Cosine() if self.kind_ == "cosine" else Mahalanobis(factor=np.ones(X.shape[1]))
        if sparse.issparse(X):
            raise TypeError("Standardising sparse columns magnifies the rarest. Use the cosine.")
        deviations = standardise_dense(X)[1]
        return Mahalanobis(factor=1 / np.where(deviations > 0, deviations, np.inf))


def name_of(estimator: Any) -> str:
    """A learner or metric on one line, with the parameters that matter and are not the defaults."""
    if isinstance(estimator, PlainMetric):
        return _NAMES.get(getattr(estimator, "kind_", estimator.kind), "plain")
    if not hasattr(estimator, "get_params"):
        return " ".join(repr(estimator).split())
    try:
        defaults = type(estimator)().get_params(deep=False)
    except TypeError:
        defaults = {}
    changed = [
        f"{name}={name_of(value)}"
        for name, value in estimator.get_params(deep=False).items()
        if name not in ("n_jobs", "random_state", "verbose")
        and repr(value) != repr(defaults.get(name))
    ]
    return type(estimator).__name__ + (f"({', '.join(changed)})" if changed else "")
