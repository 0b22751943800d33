"""The estimator that picks a learner."""

import math
import time
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from similearn._catalog import catalog
from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import take
from similearn._utils.progress import Report, progress_bar
from similearn._utils.timing import OutOfTimeError, time_limit
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_features, check_option, check_real, warn
from similearn.constraints import Pairs, TwoSided
from similearn.evaluation import comparison_accuracy
from similearn.search.resolve import whole_metric
from similearn.tasks._base import CHECKS

from .candidates import Needs, configured, first_learners, from_catalogue
from .exams import Exam
from .items import input_kind
from .plain import WITHOUT_COORDINATES, PlainMetric, usual_kind
from .race import GROWTH, Entry, Race
from .scores import Marks
from .supervision import DECLARABLE, exam_for, supervision_kind

DEFAULT_BUDGET = 60.0
_N_FOLDS = 5
#: The share of the budget that is kept for the winner's fit on all the items.
_REFIT_SHARE = 0.15
#: Standard errors: of a clear gain over the baseline (5 %, one-sided), and over chance.
_CLEAR_GAIN, _CLEAR_SIGNAL = 1.645, 3.0
#: With a smaller budget, importing PyTorch would take too much of it.
_DEEP_BUDGET = 20.0


class AutoMetric(TransformerMixin, BaseEstimator):
    """Race the learners that suit the data, and keep the best if it clearly beats no learning.

    The race is successive halving on folds by item. Each round keeps the best third, and gives
    them three times the training items or, once they have all, more folds. The winner is fitted
    on everything. It replaces the baseline, `PlainMetric()`, only if it gains 1.645 paired standard
    errors on it and is three above chance. Equal rows are held out together, and in one table a
    pair or triplet is tested only if all its items are held out.

    | y                                   | the held-out score                            |
    | ----------------------------------- | --------------------------------------------- |
    | labels                              | the accuracy of k-NN                          |
    | real values                         | the R² of k-NN                                |
    | pairs of both signs                 | the AUC                                       |
    | triplets, quadruplets               | the share in the right order                  |
    | similar pairs; several labels a row | nDCG@10                                       |
    | measured distances                  | 1 - STRESS²                                   |
    | alignments                          | 1 - their error, as a share of a query's length |

    The winner's score is the best of many, so it is somewhat high. Use `certify` on other items.

    Parameters
    ----------
    learners : sequence of learners, optional
        The candidates, in the order to try them. By default those of `catalog()` that take these
        items and this supervision, by their `priority`, each with its `settings`.
    time_budget : float, optional
        Seconds for the whole fit; 60 unless `max_candidates` is given. Candidates that do not fit
        in it are stopped or not tried, so the result depends on the machine.
    max_candidates : int, optional
        The most learners, each setting counted. Without a `time_budget`, the run is repeatable.
    forms : sequence of str, optional
        Only learners of these forms in the catalogue, such as `["mahalanobis"]` for a matrix.
    input_kind : str, default="auto"
        What an item is, in the catalogue's words. Name "series", "bag" or "site" for arrays that
        could be several of these, and "tree" for bracket notation.
    supervision : {"auto", "values", "distances"}, default="auto"
        "values" says that whole numbers in y are real targets, and not classes. "distances" says
        that the `values` of `Pairs` are measured distances, and not grades.
    n_neighbors : int, default=3
        The k of k-NN.
    n_jobs : int, default=-1
        Threads for each fit.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    best_estimator_ : fitted learner or PlainMetric
        If time is short, it has seen only a sample of the items, with a warning.
    metric_ : metric object
    kept_baseline_ : bool
    measure_ : str
        What the scores are.
    leaderboard_ : data frame
        A row for each `method`: the chosen one, then the others by their `last_round` and their
        `score` in it. `gain` is over the baseline on the same folds, with `gain_standard_error`.
        `n_train` is the items that each fit saw, and `seconds` the time of all its fits and tests.
        `status` is "chosen", "beaten", "failed", "out of time" or "not tried"; `reason` says why.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, n_redundant=0, class_sep=2, random_state=0)
    >>> auto = AutoMetric(max_candidates=2).fit(X, y)
    >>> auto.kept_baseline_, auto.leaderboard_.status[0]
    (False, 'chosen')
    """

    def __init__(
        self,
        learners: Sequence[Any] | None = None,
        *,
        time_budget: float | None = None,
        max_candidates: int | None = None,
        forms: Sequence[str] | None = None,
        input_kind: str = "auto",
        supervision: str = "auto",
        n_neighbors: int = 3,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.learners = learners
        self.time_budget = time_budget
        self.max_candidates = max_candidates
        self.forms = forms
        self.input_kind = input_kind
        self.supervision = supervision
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Items, y: Any) -> Self:
        """Choose and fit a learner, from any supervision."""
        return self._fit(X, y, needs_transform=False)

    def fit_transform(self, X: Items, y: Any = None) -> Matrix:
        """`fit` among the learners that have a `transform`, and apply it."""
        return self._fit(X, y, needs_transform=True).transform(X)

    def transform(self, X: Items) -> Matrix:
        """The winner's `transform`. Not every metric has coordinates: see `fit_transform`."""
        check_is_fitted(self, "metric_")
        if not hasattr(self.best_estimator_, "transform"):
            raise TypeError(
                f"The best learner, {type(self.best_estimator_).__name__}, has no coordinates. "
                "Use metric_, or fit_transform, which races only the learners that have."
            )
        if hasattr(self, "n_features_in_"):
            check_features(self, X, reset=False)
        return self.best_estimator_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        check_is_fitted(self, "metric_")
        return self.best_estimator_.get_feature_names_out(input_features)

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """The share of comparisons in y that the metric orders correctly."""
        return comparison_accuracy(self, X, y, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @all_or_nothing
    def _fit(self, X: Items, y: Any, *, needs_transform: bool) -> Self:
        began, budget = time.perf_counter(), self._check_parameters()
        if y is None:
            raise ValueError("AutoMetric requires y to be passed, but the target y is None.")
        kind = self._kind_of(X, y)
        X = self._check_items(X, kind)
        seed = int(check_random_state(self.random_state).randint(2**31))
        exam = exam_for(X, y, self.n_neighbors, _N_FOLDS, seed, self.supervision)
        with progress_bar("AutoMetric", 100, show=self.verbose) as report:
            end = began + (1 - _REFIT_SHARE) * budget
            race = Race(exam, PlainMetric(kind=usual_kind(X, kind)), end, report)
            learners = self._learners(race, kind, budget)
            learners = [one for one in learners if hasattr(one, "transform") or not needs_transform]
            learners = first_learners(learners, self.max_candidates)
            entries = [Entry(configured(one, seed, self.n_jobs)) for one in learners]
            leaders = race.run(entries)
            if needs_transform and race.baseline.learner.kind in WITHOUT_COORDINATES:
                race.baseline.status, race.baseline.reason = "failed", "It has no coordinates."
            for leader in [*leaders, None]:
                chosen = _choose(leader, race.baseline, entries)
                if (best := _refit(chosen, exam, y, began + budget, report)) is not None:
                    break
        self.best_estimator_, self.metric_, self.measure_ = best, whole_metric(best), exam.measure
        self.kept_baseline_ = chosen is race.baseline
        self.leaderboard_ = _leaderboard([race.baseline, *entries])
        return self

    def _check_parameters(self) -> float:
        """Also the budget."""
        check_count(self.n_neighbors, "n_neighbors")
        check_option(self.input_kind, "input_kind", ("auto", *CHECKS))
        check_option(self.supervision, "supervision", DECLARABLE)
        if isinstance(self.forms, str):
            raise TypeError(f"forms is a list: pass [{self.forms!r}].")
        for form in self.forms or ():
            check_option(form, "Each of forms", sorted({record.form for record in catalog()}))
        if self.learners is not None and not (
            isinstance(self.learners, list | tuple)
            and all(hasattr(one, "fit") and not isinstance(one, type) for one in self.learners)
        ):
            raise TypeError(f"learners must be a list such as [LMNN()]; got {self.learners!r}.")
        if self.max_candidates is not None:
            check_count(self.max_candidates, "max_candidates")
        if self.time_budget is None:
            return DEFAULT_BUDGET if self.max_candidates is None else math.inf
        return check_real(self.time_budget, "time_budget", closed="right")

    def _kind_of(self, X: Items, y: Any) -> str:
        if self.input_kind != "auto":
            return self.input_kind
        is_aligned = isinstance(y, Pairs) and supervision_kind(y) == "alignments"
        return "series" if is_aligned else input_kind(X)

    def _check_items(self, X: Items, kind: str) -> Items:
        """Whole, so that an error names the row of X. Data frames keep their names."""
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if isinstance(X, TwoSided):
            CHECKS[input_kind(X.queries) if self.input_kind == "auto" else kind](
                X.queries, "queries"
            )
            CHECKS[kind](X.references, "references")
            return X
        _refuse_words(X)
        checked = check_features(self, X, reset=True) if kind == "vector" else CHECKS[kind](X)
        return X if hasattr(X, "iloc") else checked

    def _learners(self, race: Race, kind: str, budget: float) -> Sequence[Any]:
        if self.learners is not None:
            return self.learners
        share_units = race.baseline.learner.kind == "cosine" and not hasattr(race.exam.X, "tocsr")
        if race.baseline.learner.kind == "standardised":
            race.try_first(raw := Entry(PlainMetric(kind="euclidean")))
            share_units = raw.gain.value > raw.gain.standard_error
        return from_catalogue(
            Needs.of(race.exam.X, race.exam.y, kind, self.supervision),
            forms=self.forms,
            share_units=share_units,
            with_deep=budget >= _DEEP_BUDGET,
        )


def _refuse_words(X: Items) -> None:
    for name, column in X.items() if isinstance(X, pd.DataFrame) else ():
        if not is_numeric_dtype(column) and pd.to_numeric(column, errors="coerce").isna().any():
            raise ValueError(
                f"The column {name!r} is not all numbers. Put TableEncoder() before AutoMetric, "
                "in a Pipeline."
            )


def _choose(leader: Entry | None, baseline: Entry, entries: list[Entry]) -> Entry:
    if leader is None:
        failed = next((entry for entry in entries if entry.status == "failed"), None)
        why = f"{failed.name}: {failed.reason}" if failed else "There was no time, or none suits."
        if baseline.status == "failed":
            raise ValueError(f"No candidate could be scored. The baseline: {baseline.reason} {why}")
        warn(f"No learner finished, so AutoMetric kept its baseline. {why}")
        chosen = baseline
    elif baseline.status == "failed":
        chosen = leader
    else:
        # The best of many beats an unlucky baseline even on noise, but seldom beats chance so far.
        signal = Marks.joined(leader.marks).gain_over_chance()
        is_clear = leader.gain.value > _CLEAR_GAIN * leader.gain.standard_error and (
            signal.value > _CLEAR_SIGNAL * signal.standard_error
        )
        chosen = leader if is_clear else baseline
        if not is_clear:
            leader.status, leader.reason = "beaten", "not clearly better than the baseline"
    chosen.status, chosen.reason = "chosen", ""
    return chosen


def _refit(entry: Entry, exam: Exam, y: Any, deadline: float, report: Report) -> Any:
    """The winner on as many items as there is time for, or else its last fold's model.

    None if it fails.
    """
    report(f"fitting {entry.name}")
    model, n_items = clone(entry.learner), len(exam.items)
    if isinstance(model, PlainMetric):
        return model.fit(exam.X)
    affordable = max(deadline - time.perf_counter(), 0) / max(entry.fit_seconds, 1e-9)
    size = int(min(n_items, entry.size * affordable ** (1 / GROWTH)))
    try:
        # A little over the budget is better than a winner that has seen too little.
        with time_limit(deadline=deadline + 0.5 * max(deadline - time.perf_counter(), 0)):
            if size == n_items:
                return model.fit(exam.X, y)
            rows, part = exam.training(exam.items[:0], size, np.random.default_rng(0))
            if size > entry.size or entry.model is None:
                entry.model, entry.size = model.fit(take(exam.X, rows), part), size
    except OutOfTimeError:
        if entry.model is None:
            entry.status, entry.reason = "out of time", "too slow for the final fit"
            return None
    except Exception as error:  # As in the race, the next candidate takes its place.
        entry.fail(error)
        return None
    warn(
        f"There was time to fit {entry.name} on only {entry.size} of {n_items} items. "
        "Raise time_budget, or fit it yourself."
    )
    vars(entry.model).pop("reference_info_", None)  # Its entries are those of other rows.
    return entry.model


def _leaderboard(entries: list[Entry]) -> pd.DataFrame:
    def place(entry: Entry) -> tuple[bool, int, float]:
        return entry.status != "chosen", -entry.n_rounds, -np.nan_to_num(entry.score.value)

    columns = "method", "status", "last_round", "n_train", "score", "gain", "gain_standard_error"
    rows = [
        (e.name, e.status, e.n_rounds, e.size, e.score.value, *e.gain, e.spent, e.reason)
        for e in sorted(entries, key=place)
    ]
    return pd.DataFrame(rows, columns=[*columns, "seconds", "reason"])
