"""k-nearest-neighbour prediction under any metric."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import take
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option
from similearn.constraints import Constraints, TwoSided
from similearn.constraints.checks import check_supervision

from ._base import MetricTask, reference_rows
from ._energy import energies, target_squares


class _Neighbors(MetricTask):
    n_neighbors: int
    weights: str
    n_jobs: int | None

    def _check_fit_input(self, X: Items, y: Any) -> None:
        check_count(self.n_neighbors, "n_neighbors")
        check_option(self.weights, "weights", ("uniform", "distance"))
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if isinstance(y, Constraints):
            raise TypeError(
                f"{name} needs a target for each row, not {y.kind}. Fit the learner on those "
                f"first, and give its metric_ to {name}."
            )
        check_supervision(X, y)

    def _fit_references(self, X: Items, rows: Array, reference_info: Items) -> None:
        if self.weights == "distance" and (
            self.metric_.greater_is_closer or not self.metric_.non_negative
        ):
            raise ValueError(
                f"weights='distance' needs a non-negative distance, which {self.metric_!r} is "
                "not. Use weights='uniform'."
            )
        self.index_ = self._index(X, rows, reference_info)

    def _neighbours(self, X: Items, query_info: Items) -> tuple[Array, Array]:
        """Each query's neighbours, best first, and their weights, which sum to one."""
        queries = self._check_items(X, query=True)
        values, rows = self.index_.best(queries, self.n_neighbors, query_info, self.n_jobs)
        weights = np.ones_like(values)
        if self.weights == "distance":
            # Relative to the nearest, so that at distance zero only exact matches count.
            np.divide(values[:, :1], values, out=weights, where=values > 0)
        return rows, weights / weights.sum(axis=1, keepdims=True)


def _queries_only(X: Items, y: Any, sample_weight: Any) -> tuple[Items, Any, Any]:
    if isinstance(X, TwoSided):
        return X.queries, take(y, X.query_rows), take(sample_weight, X.query_rows)
    return X, y, sample_weight


class NeighborsClassifier(ClassifierMixin, _Neighbors):
    """Classify by the vote of the closest training items. A tie goes to the nearest tied class.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        A learner is cloned and fitted; a metric object is used as it is.
    n_neighbors : int, default=3
    weights : {"uniform", "distance"}, default="uniform"
        "distance" weighs each vote by one over its distance.
    rule : {"vote", "energy"}, default="vote"
        "energy" is Weinberger and Saul's rule for `LMNN`: take the label with which the query
        would add least to the objective. It uses the learner's `n_neighbors` and `push_weight`,
        and picks all targets under the learned metric. It is often more accurate than the vote,
        and slower, and it gives no probabilities.
    n_jobs : int, default=-1

    Attributes
    ----------
    classes_ : array
    metric_ : metric object
    learner_ : the fitted learner, or None
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        n_neighbors: int = 3,
        weights: str = "uniform",
        rule: str = "vote",
        n_jobs: int | None = -1,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.rule = rule
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, reference_info: Items = None, **params: Any) -> Self:
        """Fit the learner, passing it `params`, and keep the labelled items."""
        self._check_fit_input(X, y)
        check_option(self.rule, "rule", ("vote", "energy"))
        if self.rule == "energy" and not hasattr(self.metric, "push_weight"):
            raise ValueError(
                "rule='energy' needs an LMNN learner. To reuse a fitted one, wrap it in "
                "sklearn.frozen.FrozenEstimator."
            )
        labels = encode_labels(y)
        rows = reference_rows(X)
        if not len(rows := rows[labels.codes[rows] >= 0]):
            raise ValueError("y has no labelled row (all are NaN or None).")
        self._fit_metric(X, y, params)
        self._fit_references(X, rows, reference_info)
        self.classes_, self.codes_ = labels.classes, labels.codes[rows]
        if self.rule == "energy":
            self.target_squares_ = target_squares(
                self.index_, self._labels(), self.learner_.n_neighbors, self.n_jobs
            )
        return self

    def predict(self, X: Items, *, query_info: Items = None) -> Array:
        """The class of each item."""
        if self.rule == "energy":
            check_is_fitted(self, "target_squares_")
            queries = self._check_items(X, query=True)
            scores = -energies(
                self.index_.blocks(queries, query_info),
                self._labels(),
                self.target_squares_,
                self.learner_.push_weight,
            )
            return self.classes_[scores.argmax(axis=1)]
        winners = self._vote(X, query_info)[2]
        return self.classes_[winners]

    @available_if(lambda self: self.rule != "energy")
    def predict_proba(self, X: Items, *, query_info: Items = None) -> Array:
        """Each class's share of the vote. The winner of a tie is given 1e-12 more."""
        codes, weights, winners = self._vote(X, query_info)
        queries = np.arange(len(codes))
        shares = np.zeros((len(codes), len(self.classes_)))
        np.add.at(shares, (queries[:, None], codes), weights)
        shares[queries, winners] += 1e-12 * (shares.argmax(axis=1) != winners)
        return shares

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """The accuracy; for a `TwoSided` X, on its queries."""
        return super().score(*_queries_only(X, y, sample_weight))

    def _vote(self, X: Items, query_info: Items) -> tuple[Array, Array, Array]:
        """The neighbours' classes and weights, and the winning class."""
        rows, weights = self._neighbours(X, query_info)
        codes, queries = self.codes_[rows], np.arange(len(rows))
        ballots = np.unique(queries[:, None] * len(self.classes_) + codes, return_inverse=True)[1]
        support = np.bincount(ballots.ravel(), weights.ravel())[ballots].reshape(codes.shape)
        return codes, weights, codes[queries, support.argmax(axis=1)]

    def _labels(self) -> Labels:
        return Labels(self.classes_, self.codes_)


class NeighborsRegressor(RegressorMixin, _Neighbors):
    """Predict the mean target of the closest training items.

    The parameters are those of `NeighborsClassifier`, without `rule`. To use a metric learned
    from other supervision than the targets, fit the learner first and pass its `metric_`.
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        n_neighbors: int = 3,
        weights: str = "uniform",
        n_jobs: int | None = -1,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, reference_info: Items = None, **params: Any) -> Self:
        """Fit the learner, passing it `params`, and keep the items. y may have several columns."""
        self._check_fit_input(X, y)
        rows = reference_rows(X)
        targets = take(y, rows) if isinstance(X, TwoSided) else y
        self.targets_ = check_array(
            targets, ensure_2d=False, dtype=np.float64, copy=True, input_name="y"
        )
        self._fit_metric(X, y, params)
        self._fit_references(X, rows, reference_info)
        return self

    def predict(self, X: Items, *, query_info: Items = None) -> Array:
        """The weighted mean of each item's neighbours' targets."""
        rows, weights = self._neighbours(X, query_info)
        return np.einsum("qk,qk...->q...", weights, self.targets_[rows])

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """R²; for a `TwoSided` X, on its queries."""
        return super().score(*_queries_only(X, y, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
