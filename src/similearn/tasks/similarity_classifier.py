"""A sparse linear classifier on a metric's values."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from similearn._utils.fitting import all_or_nothing, plain_settings
from similearn._utils.items import count, take
from similearn._utils.labels import Labels, encode_labels, warn_of_minus_one
from similearn._utils.memory import check_memory
from similearn._utils.one_vs_rest import (
    OneVsRestMixin,
    as_decisions,
    class_signs,
    warn_of_one_class,
)
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option, check_real, is_auto
from similearn.constraints import Constraints, TwoSided
from similearn.constraints.checks import check_supervision
from similearn.metrics import Bounded, Metric
from similearn.metrics.bounded import bounded_like
from similearn.optim.hinge_lp import fit_separator
from similearn.search import ReferenceIndex
from similearn.search.landmarks import draw_landmarks

from ._base import MetricTask

_STRENGTH = 0.05


class SimilarityClassifier(OneVsRestMixin, MetricTask):
    """Classify items of any kind by their similarities to a few landmarks.

    Over the labelled items xᵢ of sign yᵢ, and landmarks uⱼ, it solves the book's (8.9),

        minimise  Σᵢ [1 - yᵢ Σⱼ coefⱼ S(xᵢ, uⱼ)]₊  +  α Σⱼ |coefⱼ|

    for each class against the rest. S need not be a kernel, or even symmetric. Most coefficients
    are zero, and predicting compares an item only with the landmarks of the others.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        A learner is cloned and fitted on the labelled items; a metric object is used as it is.
    landmarks : int or collection of items, default=300
        How many to draw from the unlabelled items, and from the labelled if those run out; or the
        landmarks themselves.
    alpha : float or "auto", default="auto"
        α; larger keeps fewer landmarks. "auto" follows the spread of S, or is 0 with a `margin`.
    margin : float, optional
        γ, for the constraint Σⱼ |coefⱼ| ≤ 1/γ of Balcan, Blum and Srebro's original program.
    scale : "auto" or None, default="auto"
        "auto" makes S of the metric by `metrics.Bounded`, with a unit that suits the sample. None
        takes a similarity as it is, and a distance d as 2 exp(-d) - 1.
    unlabeled_label : optional
        A label that marks unlabelled items, as None, NaN and `pd.NA` do.
    random_state : int, RandomState or None
        Draws the landmarks.

    Attributes
    ----------
    classes_ : array
    coef_ : array of shape (n_problems, n_landmarks)
        A row for each class, or one row for two classes.
    landmarks_ : collection of items
    similarity_ : metric object
        S.
    metric_ : metric object
    learner_ : the fitted learner, or None
    objective_ : float
        The mean over the problems.
    alpha_ : float
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What was taken from the labelled items that a guarantee needs to be independent of them.

    References
    ----------
    Balcan, Blum and Srebro, "Improved guarantees for learning via similarity functions", COLT 2008.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 8.3.1.
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        landmarks: Any = 300,
        alpha: float | str = "auto",
        margin: float | None = None,
        scale: str | None = "auto",
        unlabeled_label: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.metric = metric
        self.landmarks = landmarks
        self.alpha = alpha
        self.margin = margin
        self.scale = scale
        self.unlabeled_label = unlabeled_label
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Items,
        y: Any,
        *,
        query_info: Items = None,
        reference_info: Items = None,
        **params: Any,
    ) -> Self:
        """Fit the learner, passing it `params`; then choose the landmarks and weigh them.

        `query_info` has an entry for each row of X. `reference_info` has one for each given
        landmark, or else for each row of X.
        """
        labels = self._check_fit_input(X, y)
        rows = np.flatnonzero(labels.codes >= 0)
        self._fit_metric(X, _with_none_for_unlabelled(y, labels), params)
        fits = self._has_learner() and not isinstance(self.metric, FrozenEstimator)
        self.read_off_sample_: tuple[str, ...] = ("the metric",) if fits else ()
        index = self._choose_landmarks(X, labels, reference_info)

        check_memory(
            32 * len(rows) * len(index),
            f"Fitting {len(rows)} items to {len(index)} landmarks",
            "Use fewer landmarks",
        )
        blocks = index.blocks(take(self._check_items(X, query=True), rows), take(query_info, rows))
        values = self._as_similarities(np.vstack([values for _, values in blocks]))
        self._fit_separators(values, class_signs(labels.codes[rows], len(labels.classes)))
        self.classes_, self.landmarks_ = labels.classes, index.items
        self.settings_, used = plain_settings(self), self._used()
        self.index_ = ReferenceIndex(
            self.similarity_, take(index.items, used), take(index.info, used)
        )
        return self

    def decision_function(self, X: Items, *, query_info: Items = None) -> Array:
        """A column for each class; for two classes one value, positive for `classes_[1]`."""
        queries = self._check_items(X, query=True)
        decisions, coef = np.empty((count(queries), len(self.coef_))), self.coef_[:, self._used()]
        for block, values in self.index_.blocks(queries, query_info):
            decisions[block] = values @ coef.T
        return as_decisions(decisions)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _used(self) -> Array:
        """The landmarks that have a coefficient; one at least."""
        return np.flatnonzero(self.coef_.any(axis=0)) if self.coef_.any() else np.arange(1)

    def _check_fit_input(self, X: Items, y: Any) -> Labels:
        check_option(self.scale, "scale", ("auto", None))
        if y is None:
            raise ValueError(
                "SimilarityClassifier requires y to be passed, but the target y is None."
            )
        if isinstance(y, Constraints) or isinstance(X, TwoSided):
            raise TypeError(
                "SimilarityClassifier needs one collection of items and a label for each. Fit the "
                "learner on the constraints first, and pass its metric_."
            )
        check_supervision(X, y)
        labels = encode_labels(y, self.unlabeled_label)
        labels.require_contrast()
        warn_of_minus_one(labels)
        return labels

    def _choose_landmarks(self, X: Items, labels: Labels, info: Items) -> ReferenceIndex:
        if not np.isscalar(self.landmarks):
            return self._index_of_others(X, self.landmarks, info)
        rows = draw_landmarks(labels.codes, self.landmarks, self.random_state)
        if labels.codes[rows].max() >= 0:
            self.read_off_sample_ += ("the landmarks",)
        return self._index(X, rows, info)

    def _as_similarities(self, values: Array) -> Array:
        """Set `similarity_`, and convert the metric's values to its own."""
        self.similarity_: Metric = self.metric_
        if self.scale == "auto":
            bounded = bounded_like(self.metric_, values)
            self.read_off_sample_ += ("the similarity's unit",)
        elif self.metric_.greater_is_closer:
            return values
        else:
            bounded = Bounded(self.metric_)
        self.similarity_ = bounded
        return bounded.from_values(values)

    def _fit_separators(self, values: Array, signs: Array) -> None:
        n_rows, budget = len(values), np.inf
        if self.margin is not None:
            budget = 1 / check_real(self.margin, "margin", closed="neither")
        if not np.ptp(values, axis=0).any():
            raise ValueError(
                f"{self.similarity_!r} cannot tell the items apart: all the rows of X are equal "
                "to it. If they do differ, use scale='auto'."
            )
        if not is_auto(self.alpha, "alpha"):
            self.alpha_ = check_real(self.alpha, "alpha")
        elif self.margin is None:
            self.alpha_ = float(_STRENGTH * np.sqrt(n_rows) * _spread(values))
        else:
            self.alpha_ = 0.0
        self.coef_ = np.array(
            [
                fit_separator(values, row, penalty=self.alpha_ / n_rows, budget=budget)
                for row in signs
            ]
        )
        loss = np.maximum(1 - signs * (self.coef_ @ values.T), 0).sum()
        self.objective_ = float(loss + self.alpha_ * abs(self.coef_).sum()) / len(signs)
        warn_of_one_class(self, as_decisions(values @ self.coef_.T), "Lower alpha or margin")


def _spread(values: Array) -> float:
    """The columns' deviation, apart from the two main directions, which can dwarf what matters."""
    variances = linalg.svdvals(values - values.mean(axis=0)) ** 2 / values.size
    return float(np.sqrt(max(variances[2:].sum(), 1e-8 * variances[0])))


def _with_none_for_unlabelled(y: Any, labels: Labels) -> Any:
    """A learner may know nothing of `unlabeled_label`."""
    if labels.codes.min() >= 0:
        return y
    return np.array([*labels.classes, None], object)[labels.codes]
