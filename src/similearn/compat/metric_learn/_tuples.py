"""Estimators that are fitted on tuples, and judge them."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.typing import Array
from similearn._utils.validation import check_option
from similearn.constraints import Pairs
from similearn.tasks._calibration import choose_threshold

from ._util import check_signs, unstacked
from .base_metric import MahalanobisMixin


class TupleLearner(MahalanobisMixin):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class PairLearner(ClassifierMixin, TupleLearner):
    """Says +1 of a pair whose distance is at most `threshold_`, and -1 of any other."""

    classes_ = np.array([-1, 1])

    def decision_function(self, pairs: Any) -> Array:
        """Minus the distance of each pair."""
        return self.pair_score(pairs)

    def predict(self, pairs: Any) -> Array:
        """+1 or -1 for each pair."""
        return np.where(self.pair_distance(pairs) <= self.threshold_, 1, -1)

    def score(self, pairs: Any, y: Any, sample_weight: Any = None) -> float:
        """The area under the ROC curve."""
        scores = self.decision_function(pairs)
        return np.float64(roc_auc_score(y, scores, sample_weight=sample_weight))

    def set_threshold(self, threshold: Any) -> Self:
        """Set the distance up to which a pair is similar."""
        check_is_fitted(self, "components_")
        try:
            self.threshold_ = float(threshold)
        except TypeError:
            raise ValueError(f"threshold must be a number; got {threshold!r}.") from None
        return self

    def calibrate_threshold(
        self,
        pairs_valid: Any,
        y_valid: Any,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Set the best threshold for these pairs, midway between two of their distances.

        `strategy` is "accuracy"; "f_beta"; "max_tpr", with a true negative rate of `min_rate` at
        least; or "max_tnr", with such a true positive rate.
        """
        aim = _aim(strategy, min_rate, beta)
        distances = self.pair_distance(pairs_valid)
        similar = check_signs(y_valid, distances)
        if similar.all() or not similar.any():
            threshold = np.inf if similar.all() else -np.inf
        else:
            threshold = -choose_threshold(-distances, similar, np.ones(len(similar)), *aim)
        self.threshold_ = np.clip(threshold, distances.min() - 1, distances.max())
        return self

    def _pairs_to_fit(self, pairs: Any, y: Any, calibration: Any) -> tuple[Array, Pairs]:
        _aim(**calibration or {})  # Not after a long fit.
        pairs = self._tuples_to_fit(pairs, 2)
        X, rows = unstacked(pairs)
        return X, Pairs(rows, check_signs(y, pairs), n_samples=len(X))

    def _calibrate(self, X: Array, pairs: Pairs, calibration: Any) -> Self:
        return self.calibrate_threshold(
            X[pairs.indices], 2 * pairs.similar - 1, **calibration or {}
        )


def _aim(
    strategy: str = "accuracy", min_rate: Any = None, beta: Any = 1.0
) -> tuple[str, float, float]:
    """The last arguments of `choose_threshold`."""
    check_option(strategy, "strategy", ("accuracy", "f_beta", "max_tpr", "max_tnr"))
    if strategy == "f_beta" and not isinstance(beta, Real):
        raise ValueError(f"beta must be a number; got {beta!r}.")
    if strategy in ("accuracy", "f_beta"):
        return strategy, beta, 0.0
    if not (isinstance(min_rate, Real) and 0 <= (rate := float(min_rate)) <= 1):
        raise ValueError(f"{strategy!r} needs a min_rate from 0 to 1; got {min_rate!r}.")
    return ("fpr", 1.0, 1 - rate) if strategy == "max_tpr" else ("tpr", 1.0, rate)


class TripletLearner(TupleLearner):
    """Says +1 of (a, b, c) if a is nearer b than c, and -1 otherwise."""

    def decision_function(self, triplets: Any) -> Array:
        """d(a, c) - d(a, b)."""
        near, far = self._distances(triplets, [(0, 1), (0, 2)])
        return far - near

    def predict(self, triplets: Any) -> Array:
        """+1 or -1 for each triplet."""
        return np.where(self.decision_function(triplets) > 0, 1, -1)

    def score(self, triplets: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share in the right order. y is ignored."""
        return np.average(self.predict(triplets) > 0, weights=sample_weight)


class QuadrupletLearner(TupleLearner):
    """Says +1 of (a, b, c, d) if a is nearer b than c is to d, 0 of a tie, and -1 otherwise."""

    def decision_function(self, quadruplets: Any) -> Array:
        """d(c, d) - d(a, b)."""
        near, far = self._distances(quadruplets, [(0, 1), (2, 3)])
        return far - near

    def predict(self, quadruplets: Any) -> Array:
        """+1, 0 or -1 for each quadruplet."""
        return np.sign(self.decision_function(quadruplets))

    def score(self, quadruplets: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share in the right order, in which a tie counts as half. y is ignored."""
        return np.average((self.predict(quadruplets) + 1) / 2, weights=sample_weight)
