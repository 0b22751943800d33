"""Same-or-not decisions."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import count, take
from similearn._utils.labels import encode_labels
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option, check_real
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.constraints.checks import check_supervision, require_signs
from similearn.evaluation import split_constraints
from similearn.learners.base import MetricLearner
from similearn.search import sample_pairs
from similearn.search.listed import closeness
from similearn.structures.kinds import structure_kind

from ._base import CHECKS, MetricTask
from ._calibration import STRATEGIES, choose_threshold, fit_isotonic, fit_sigmoid
from ._holdout import hold_out_items

_PAIRS_FROM_LABELS = 20_000


class PairVerifier(MetricTask):
    """Decide whether two items are the same, and say how likely that is.

    A learner is fitted on one part of the data, and the threshold and probabilities are set on
    the rest, since a metric flatters the pairs that it was fitted on. It is not then refitted,
    which would change its scale. A metric object or a frozen learner is calibrated on all pairs.

    From labels, pairs are drawn and the two signs count equally. With `Pairs`, probabilities
    assume the share of similar pairs that y has.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        For preprocessing, give a pipeline that ends in the learner; it is applied to both sides.
    strategy : {"accuracy", "f_beta", "tpr", "fpr"}, default="accuracy"
        The threshold has the best accuracy; the best F-beta; the fewest false positives at a true
        positive rate of at least `rate`; or the most true positives at a false positive rate of
        at most `rate`. Rates hold on the calibration pairs, and up to sampling error on new ones.
    beta : float, default=1.0
        Above 1 favours recall.
    rate : float, optional
        Required by "tpr" and "fpr".
    calibration : {"sigmoid", "isotonic"}, default="sigmoid"
        How values become probabilities. "isotonic" assumes less, and needs thousands of pairs.
    holdout : {"items", "pairs"}, default="items"
        What to keep from the learner. "items" takes whole entities where there are many small
        ones, and whole queries of a `TwoSided`. "pairs" suits decisions among known items.
    validation_fraction : float, default=0.3
        The share that is held out.
    random_state : int, RandomState or None

    Attributes
    ----------
    threshold_ : float
        "Same" is a distance of at most this, or a similarity of at least this.
    metric_ : metric object
    learner_ : the fitted learner, or None
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        strategy: str = "accuracy",
        beta: float = 1.0,
        rate: float | None = None,
        calibration: str = "sigmoid",
        holdout: str = "items",
        validation_fraction: float = 0.3,
        random_state: Seed = None,
    ) -> None:
        self.metric = metric
        self.strategy = strategy
        self.beta = beta
        self.rate = rate
        self.calibration = calibration
        self.holdout = holdout
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_info: Items = None, **params: Any) -> Self:
        """Fit and calibrate, from `Pairs` of both signs or from labels.

        `sample_info` is side information for each item, for metrics that need it. `params` go to
        the learner; those with an entry for each item are split with X.
        """
        self._check_parameters()
        rng = check_random_state(self.random_state)
        pairs = self._as_pairs(X, y, rng)
        if not self._has_learner() or isinstance(self.metric, FrozenEstimator):
            self._fit_metric(X, y, params)
        elif self.holdout == "pairs":
            if not isinstance(y, Pairs):
                raise ValueError("holdout='pairs' needs Pairs as y. Draw them with sample_pairs.")
            train, pairs = split_constraints(pairs, self.validation_fraction, random_state=rng)
            self._fit_metric(X, train, params)
        else:
            pairs = self._fit_on_other_items(X, y, pairs, rng, params)
        return self._calibrate(self._record_items(X), pairs, sample_info)

    def calibrate(self, X: Items, y: Any, *, sample_info: Items = None) -> Self:
        """Set the threshold and probabilities again, on other data, keeping the metric."""
        self._check_parameters()
        X = self._check_sides(X)
        return self._calibrate(X, self._as_pairs(X, y, self.random_state), sample_info)

    def decision_function(self, A: Items, B: Items, /, **info: Items) -> Array:
        """For each (`A[i]`, `B[i]`), a score that is at least zero where the answer is "same".

        `info` is `query_info` and `reference_info`, for metrics that need them.
        """
        values = self._closeness(A, B, info)
        # An infinite threshold gives one answer to all; the scores still rank the pairs.
        if np.isinf(cut := self._sign * self.threshold_):
            return values / (1 + abs(values)) - 2 * np.sign(cut)
        return values - cut

    def predict(self, A: Items, B: Items, /, **info: Items) -> Array:
        """True where (`A[i]`, `B[i]`) are judged the same."""
        return self.decision_function(A, B, **info) >= 0

    def predict_proba(self, A: Items, B: Items, /, **info: Items) -> Array:
        """Two columns: the probabilities of "different" and of "same". No threshold is involved."""
        values = self._closeness(A, B, info)
        if self.curve_.ndim == 2:
            same = np.interp(values, *self.curve_)
        else:
            centre, slope, intercept = self.curve_
            same = expit(slope * (values - centre) + intercept)
        return np.column_stack([1 - same, same])

    def score(
        self, X: Items, y: Any, sample_weight: Any = None, *, sample_info: Items = None
    ) -> float:
        """The weighted accuracy on `Pairs`, or on a fixed, balanced draw of pairs from labels."""
        X = self._check_sides(X)
        pairs = y if isinstance(y, Pairs) else self._as_pairs(X, y, random_state=0)
        pairs = pairs._weighted_by_items(sample_weight)
        check_supervision(X, pairs)
        values = closeness(self.metric_, X, pairs.indices, sample_info)
        right = (values >= self._sign * self.threshold_) == pairs.similar
        return float(np.average(right, weights=pairs.weights))

    @property
    def _sign(self) -> int:
        return 1 if self.metric_.greater_is_closer else -1

    def _closeness(self, A: Items, B: Items, info: dict[str, Items]) -> Array:
        A, B = self._check_items(A, query=True), self._check_items(B, query=False)
        return self._sign * self.metric_.paired(A, B, **info)

    def _check_sides(self, X: Items) -> Items:
        check_is_fitted(self, "threshold_")
        return X if isinstance(X, TwoSided) else self._check_items(X, query=True)

    def _check_parameters(self) -> None:
        check_option(self.strategy, "strategy", STRATEGIES)
        check_option(self.calibration, "calibration", ("sigmoid", "isotonic"))
        check_option(self.holdout, "holdout", ("items", "pairs"))
        check_real(self.beta, "beta", closed="neither")
        check_real(self.validation_fraction, "validation_fraction", 0, 1, closed="neither")
        if (self.rate is None) == (self.strategy in ("tpr", "fpr")):
            raise ValueError("Give rate with strategy='tpr' or 'fpr', and only with those.")
        if self.rate is not None:
            check_real(self.rate, "rate", 0, 1, closed="both")

    def _as_pairs(self, X: Items, y: Any, random_state: Seed) -> Pairs:
        if y is None or (isinstance(y, Constraints) and not isinstance(y, Pairs)):
            raise ValueError("PairVerifier needs Pairs or labels, which say what is the same.")
        check_supervision(X, y)
        if isinstance(y, Pairs):
            require_signs(y, "Calibration")
            return y
        if isinstance(X, TwoSided):
            raise ValueError("With a TwoSided X, PairVerifier needs Pairs, not labels.")
        drawn = sample_pairs(y, _PAIRS_FROM_LABELS, random_state=random_state)
        return _with_similar_share(drawn, 0.5)

    def _fit_on_other_items(
        self, X: Items, y: Any, pairs: Pairs, rng: np.random.RandomState, params: dict[str, Any]
    ) -> Pairs:
        """Fit the learner on some items; return pairs among the others, as rows of X."""
        kind = self.metric._input_kind if isinstance(self.metric, MetricLearner) else ""
        if kind and structure_kind(X) in self.metric.description.also_takes:
            kind = structure_kind(X) or kind
        if kind in CHECKS and not isinstance(X, TwoSided):
            CHECKS[kind](X)  # Whole, so that an error names the row of X.
        supervision = y if isinstance(y, Pairs) else encode_labels(y)
        train, held = hold_out_items(X, supervision, self.validation_fraction, rng)
        try:
            inside = self._as_pairs(take(X, held), take(y, held), rng)
        except ValueError as error:
            raise ValueError(
                "The held-out items lack similar or dissimilar pairs to calibrate on. Give more "
                "data, a larger validation_fraction, or Pairs with holdout='pairs'."
            ) from error
        params = {
            name: take(value, train) if np.shape(value)[:1] == (count(X),) else value
            for name, value in params.items()
        }
        self._fit_metric(take(X, train), take(y, train), params)
        # A split by entity keeps more of the similar pairs than of the dissimilar ones.
        inside = _with_similar_share(inside, np.average(pairs.similar, weights=pairs.weights))
        return inside._replace(indices=held[inside.indices], n_samples=count(X))

    def _calibrate(self, X: Items, pairs: Pairs, sample_info: Items) -> Self:
        require_signs(pairs, "Calibration")
        pairs = pairs.select(pairs.weights > 0)
        data = closeness(self.metric_, X, pairs.indices, sample_info), pairs.similar, pairs.weights
        cut = choose_threshold(*data, self.strategy, self.beta, self.rate or 0.0)
        self.threshold_ = self._sign * cut
        self.curve_ = (fit_sigmoid if self.calibration == "sigmoid" else fit_isotonic)(*data)
        return self


def _with_similar_share(pairs: Pairs, share: float) -> Pairs:
    present = np.average(pairs.similar, weights=pairs.weights)
    factors = np.where(pairs.similar, share / present, (1 - share) / (1 - present))
    return pairs._replace(weights=pairs.weights * factors)
