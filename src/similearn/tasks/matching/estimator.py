"""The estimator that links and deduplicates records."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import take
from similearn._utils.memory import slices
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_flag, check_real
from similearn.constraints import Pairs, TwoSided
from similearn.tables.cells import MISSING, spellings
from similearn.tables.names import as_frame

from . import linking
from .blocking import Blocker, distinct_pairs, pair_keys
from .comparisons import COMPARISONS, describe, learn_edits
from .examples import Examples
from .fields import choose_fields, kind_of
from .records import Evidence, Records
from .weighing import features_of, fit_weights, neutral_values, prior_shift

#: The most comparisons that are held at once.
_BLOCK = 5_000_000


class RecordMatcher(BaseEstimator):
    """Link the records of two tables, or find the duplicates in one, from example matches.

    Each field is compared in several ways: equality, shared words and letter triples by their
    rarity, edit distances, the gap between numbers or dates, and a `BilenkoMooney` distance that is
    learned from how the examples differ. A logistic regression with no negative weight turns these
    into a probability. Some examples are also seen with values blanked, to learn what a missing
    one costs. Case, accents and punctuation are ignored.

    Only candidates are compared: for each left record, those that share the most rare tokens with
    it. In one table, so are all records that a chain of matches joins, in groups of up to 300.

    Non-matches need not be given: they are taken from the candidates of the examples' records. As
    some of those may be matches too, the share of matches that are examples is estimated; and
    so is the share of the other records that have a match at all. The probabilities suit tables of
    about the size and overlap of those in `fit`.

    Parameters
    ----------
    fields : sequence or mapping, optional
        The columns to compare, or a mapping from their names in the left table to those in the
        right. By default, all that both have, except ids, row numbers and the labels.
    threshold : float, default=0.5
        The least probability of a match.
    one_to_one : bool, default=False
        In `match` of two tables, use no record twice: keep the pairs whose log-odds exceed the
        threshold's by the most in total.
    n_candidates : int, default=20
        For each left record. It limits the matches that one can have in another table.
    alpha : float, default=0.1
        The weight of the ridge penalty, against the summed log loss.
    missing, not_missing : sequence of str
        As for `TableEncoder`.
    n_jobs : int, default=-1
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    fields_ : dict
        The left name and the right name of each field.
    kinds_ : dict
        "text", "number" or "date" for each field.
    weights_ : data frame
        The log-odds that full agreement adds, by field and comparison.
    record_weight_, intercept_ : float
        The weight of the cosine of all a record's words; the log-odds with no evidence.
    missing_weights_ : series
        The log-odds that a missing value takes away, from halfway between agreeing and not.
    neutral_ : array
        Those halfway values of the comparisons, in the order of the weights.
    states_, record_state_ : list of dict, dict
        For each field and for whole records: counts of hashed tokens, notations and typical gaps.
    edit_metrics_ : dict
        Each field's learned edit distance, or None if fewer than five examples differ in it.

    Examples
    --------
    >>> people = pd.DataFrame(
    ...     {
    ...         "name": ["Ann Lee", "Anne Lee", "Bo Li", "Bo Li", "Cy Roy", "Cy Roye", "Di Fox"],
    ...         "born": [1970, 1970, 1988, 1988, 1955, 1955, 1991],
    ...     }
    ... )
    >>> matcher = RecordMatcher().fit(people[:4], ["a", "a", "b", "b"])
    >>> matcher.cluster(people).tolist()
    [0, 0, 1, 1, 2, 2, 3]
    """

    def __init__(
        self,
        *,
        fields: Sequence[Any] | Mapping[Any, Any] | None = None,
        threshold: float = 0.5,
        one_to_one: bool = False,
        n_candidates: int = 20,
        alpha: float = 0.1,
        missing: Sequence[str] = (),
        not_missing: Sequence[str] = (),
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.fields = fields
        self.threshold = threshold
        self.one_to_one = one_to_one
        self.n_candidates = n_candidates
        self.alpha = alpha
        self.missing = missing
        self.not_missing = not_missing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from one table, or from `TwoSided(left, right)`.

        y is `Pairs` of some matches, with or without non-matches. Or it has a label for each row,
        equal for the records of one entity, and None where that is not known.
        """
        self._check_parameters()
        is_one_table = not isinstance(X, TwoSided)
        left, right = map(as_frame, (X, X) if is_one_table else (X.queries, X.references))
        examples = Examples(left if is_one_table else X, y, check_random_state(self.random_state))
        matches = examples.matches
        left_rows = slice(None) if is_one_table else X.query_rows
        labels = None if isinstance(y, Pairs) else take(list(y), left_rows)
        self.fields_ = choose_fields(self.fields, left, right, matches, labels)
        self.kinds_ = {
            name: kind_of([left[name], right[other]], self._missing)
            for name, other in self.fields_.items()
        }
        with progress_bar("Learning to match", 4, show=self.verbose) as report:
            records = self._records(left, None if is_one_table else right, is_new=False)
            report("finding non-matches")
            pairs, is_match, is_known = examples.sample(blocker := Blocker(records, self.n_jobs))
            self.states_ = [describe(*sides, matches) for sides in records.fields()]
            self.record_state_ = records.describe()
            report("comparing")
            compare = self._evidence(records)
            evidence, edits = self._held_out_evidence(compare, records, examples, pairs)
            report("weighing")
            self.neutral_ = neutral_values(evidence, is_match)
            again, kept = examples.gaps(pairs, len(edits))
            evidence = np.r_[evidence, compare.with_gaps(pairs[again], evidence[again], kept)]
            marks = (np.r_[mark, mark[again]] for mark in (is_match, is_known))
            self._weigh(features_of(evidence, self.neutral_), *marks)
            self.edit_metrics_ = dict(zip(self.fields_, edits, strict=True))
            if not examples.is_complete:
                self.intercept_ += self._prior_shift(compare, blocker, examples)
        return self

    def candidates(self, left: Items, right: Items = None) -> Array:
        """The pairs of row numbers that blocking keeps, of shape (m, 2)."""
        self._check_fitted()
        return Blocker(self._records(left, right), self.n_jobs).pairs(self.n_candidates)

    def match(self, left: Items, right: Items = None) -> pd.DataFrame:
        """The matches: their row numbers `left` and `right`, and their `probability`.

        Without `right`, the pairs of duplicates in one table, the lower row first.
        """
        self._check_fitted()
        if self.one_to_one and right is None and not isinstance(left, TwoSided):
            raise ValueError("one_to_one needs two tables. For the entities of one, use cluster.")
        pairs, scores = self._scored(self._records(left, right))
        kept = np.flatnonzero(expit(scores) >= self.threshold)
        if self.one_to_one:
            least = np.clip(logit(self.threshold), -50, 50)
            kept = kept[linking.one_to_one(pairs[kept], np.maximum(scores[kept] - least, 0))]
        columns = *pairs[kept].T, expit(scores[kept])
        return pd.DataFrame(dict(zip(("left", "right", "probability"), columns, strict=True)))

    def cluster(self, X: Items) -> Array:
        """An entity number for each row of one table, by average linkage at the threshold."""
        self._check_fitted()
        pairs, scores = self._scored(records := self._records(as_frame(X), None))
        return linking.clusters(pairs, expit(scores), self.threshold, records.shape[0])

    def decision_function(self, A: Items, B: Items, /) -> Array:
        """The log-odds that row i of A matches row i of B."""
        self._check_fitted()
        records = self._records(A, B)
        if records.shape[0] != records.shape[1]:
            raise ValueError(f"A and B need as many rows, and have {records.shape}. See match.")
        return self._scores(self._evidence(records), np.c_[: records.shape[0], : records.shape[0]])

    def predict_proba(self, A: Items, B: Items, /) -> Array:
        """Two columns: the probabilities that (`A[i]`, `B[i]`) is no match, and that it is."""
        return expit(self.decision_function(A, B)[:, None] * [-1, 1])

    def predict(self, A: Items, B: Items, /) -> Array:
        """True where (`A[i]`, `B[i]`) is a match."""
        return self.predict_proba(A, B)[:, 1] >= self.threshold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    @property
    def _missing(self) -> frozenset[str]:
        return spellings(MISSING, self.missing, self.not_missing)

    def _check_parameters(self) -> None:
        check_real(self.threshold, "threshold", 0, 1, closed="both")
        check_real(self.alpha, "alpha", closed="neither")
        check_count(self.n_candidates, "n_candidates")
        check_flag(self.one_to_one, "one_to_one")

    def _check_fitted(self) -> None:
        check_is_fitted(self, "weights_")
        self._check_parameters()

    def _records(self, left: Items, right: Items, *, is_new: bool = True) -> Records:
        if isinstance(left, TwoSided) and right is None:
            left, right = left.queries, left.references
        tables = as_frame(left), None if right is None else as_frame(right)
        notations = [state["notations"] for state in self.states_] if is_new else None
        return Records(*tables, self.fields_, list(self.kinds_.values()), self._missing, notations)

    def _evidence(self, records: Records) -> Evidence:
        return Evidence(records, self.states_, self.record_state_, self.n_jobs)

    def _held_out_evidence(
        self, compare: Evidence, records: Records, examples: Examples, pairs: Array
    ) -> tuple[Array, list[Any]]:
        """No match is compared by an edit model that learned from it. Also the models of all."""

        def learn(matches: Array) -> list[Any]:
            return [learn_edits(*sides, matches, self.n_jobs) for sides in records.fields()]

        matches = examples.matches
        models = [learn(matches[examples.halves(matches) != half]) for half in (0, 1)]
        models.append(learn(matches))
        is_learned = [None not in own for own in zip(*models, strict=True)]
        models = [
            [m if ok else None for m, ok in zip(own, is_learned, strict=True)] for own in models
        ]
        evidence, halves = np.empty((len(pairs), compare.width), np.float32), examples.halves(pairs)
        for half in np.unique(halves):
            evidence[halves == half] = compare(pairs[halves == half], models[half])
        return evidence, models[-1]

    def _weigh(self, features: Array, is_match: Array, is_known: Array) -> None:
        weights, self.intercept_ = fit_weights(features, is_match, is_known, self.alpha)
        fields, n = list(self.fields_), len(self.fields_)
        self.weights_ = pd.DataFrame(weights[: -n - 1].reshape(n, -1), fields, list(COMPARISONS))
        self.record_weight_ = float(weights[-n - 1])
        self.missing_weights_ = pd.Series(weights[-n:], fields)

    def _prior_shift(self, compare: Evidence, blocker: Blocker, examples: Examples) -> float:
        rows = [examples.some_rows(known=known) for known in (True, False)]
        known, usual = (self._scores(compare, blocker.pairs(self.n_candidates, r)) for r in rows)
        return prior_shift(known, len(rows[0]), usual, len(rows[1]))

    def _scored(self, records: Records) -> tuple[Array, Array]:
        """Sorted candidates, and their log-odds."""
        pairs = Blocker(records, self.n_jobs).pairs(self.n_candidates)
        scores = self._scores(compare := self._evidence(records), pairs)
        if not records.is_one_table:
            return pairs, scores
        chains = linking.components(pairs[expit(scores) >= self.threshold], records.shape[0])
        more = np.vstack([pairs[:0], *(inside for _, inside in linking.groups(chains))])
        more = distinct_pairs(more[~np.isin(pair_keys(more), pair_keys(pairs))], unordered=True)
        pairs, scores = np.r_[pairs, more], np.r_[scores, self._scores(compare, more)]
        order = np.argsort(pair_keys(pairs))
        return pairs[order], scores[order]

    def _scores(self, compare: Evidence, pairs: Array) -> Array:
        weights = np.r_[self.weights_.to_numpy().ravel(), self.record_weight_]
        every_weight = np.r_[weights, self.missing_weights_]
        scores, blocks = np.empty(len(pairs)), list(slices(len(pairs), _BLOCK // compare.width))
        with progress_bar("Matching", len(blocks), show=self.verbose and len(blocks) > 1) as report:
            for block in blocks:
                evidence = compare(pairs[block], list(self.edit_metrics_.values()), weights)
                has_none = np.isnan(evidence[:, :-1]).all(axis=1) & (evidence[:, -1] == 0)
                found = features_of(evidence, self.neutral_) @ every_weight + self.intercept_
                scores[block] = np.where(has_none, -np.inf, found)
                report(f"{block.stop} of {len(pairs)} pairs")
        return scores
