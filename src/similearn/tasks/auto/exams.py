"""For each kind of supervision: how to split it by item, and how to mark a metric on a fold."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from similearn._utils.items import take
from similearn._utils.labels import Labels, encode_labels, label_indicator
from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, Pairs, Triplets, TwoSided
from similearn.evaluation._rankings import places_of, rankings
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tasks._base import reference_rows
from similearn.tasks.neighbors import NeighborsClassifier

from .groups import copies, joined
from .scores import Marks, auc_marks

#: A sample of the rows takes those of a class this many at a time, so that each keeps neighbours.
_TOGETHER = 5
_GROUPS_TO_A_FOLD = 8
_MOST_TESTS, _MOST_CONSTRAINTS, _DEPTH = 4000, 40_000, 10


class Fold(NamedTuple):
    """`rows` of X to train on, with their supervision `y`; and the held-out rows."""

    rows: Array
    y: Any
    held: Array


class Exam(ABC):
    """Folds are numbered from 0 without end: after each `n_folds`, the items are dealt again."""

    #: The name of the score, of which more is better.
    measure: str

    def __init__(self, X: Items, y: Any, items: Array, n_folds: int, seed: int) -> None:
        """`items` are the rows that can be held out."""
        self.X, self.y, self.items, self._seed = X, y, items, seed
        self._copies = np.unique(copies(take(X, items)), return_inverse=True)[1]
        self._n_groups = int(self._copies.max(initial=-1)) + 1
        self.n_folds, self._deals = min(n_folds, self._n_groups), dict[int, Array]()
        if self.n_folds < 2:
            raise ValueError("There are too few items to hold any out. Give more supervision.")

    @property
    def n_held(self) -> int:
        """About how many items a fold tests."""
        return min(len(self.items) // self.n_folds, _MOST_TESTS)

    @property
    def most_folds(self) -> float:
        """When each fold holds one item, dealing again gives nothing new."""
        return self.n_folds if self.n_folds == self._n_groups else np.inf

    @property
    def n_train(self) -> int:
        """About how many items a fold trains on."""
        return len(self.items) - len(self.items) // self.n_folds

    def fold(self, number: int, size: int | None = None) -> Fold:
        """With `size`, it trains on a sample of about that many items."""
        deal, place = divmod(number, self.n_folds)
        if deal not in self._deals:
            self._deals[deal] = self._dealt(np.random.default_rng([self._seed, deal]))
        held = self.items[self._deals[deal] == place]
        rng = np.random.default_rng([self._seed, deal, place + 1])
        rows, y = self.training(held, size, rng)
        return Fold(rows, y, self._tested(held, rng))

    @abstractmethod
    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        """The rows that are left to train on, and their supervision."""

    @abstractmethod
    def marks(self, model: Any, fold: Fold) -> Marks:
        """Of a model that was fitted on the fold's rows."""

    def _dealt(self, rng: np.random.Generator) -> Array:
        """The fold of each item. The groups go round, stratum by stratum and the largest first."""
        _, first, inverse, sizes = np.unique(
            self._groups(rng), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.lexsort((rng.random(len(sizes)), -sizes, self._strata()[first]))
        return (np.argsort(order) % self.n_folds)[inverse]

    def _groups(self, rng: np.random.Generator) -> Array:
        return self._copies

    def _strata(self) -> Array:
        return np.zeros(len(self.items))

    def _tested(self, held: Array, rng: np.random.Generator) -> Array:
        return np.sort(rng.permutation(held)[:_MOST_TESTS])

    def _with_references(self, rows: Array) -> Array:
        return np.union1d(rows, self.X.reference_rows) if isinstance(self.X, TwoSided) else rows


def _ranking_marks(model: Any, held: Array, rows: Array, X: Items, y: Any) -> Marks:
    """X holds the given `rows`. Favouring popular references beats a random order, but is blind."""
    swapped, queries = np.arange(len(rows)), np.flatnonzero(np.isin(rows, held))
    swapped[queries] = np.random.default_rng(0).permutation(queries)
    found, blind = (
        np.reshape([(r.query, places_of(r).ndcg(_DEPTH)) for r in ranked], (-1, 2))
        for ranked in (rankings(model, own, y, gains="grades") for own in (X, take(X, swapped)))
    )
    return Marks(rows[found[:, 0].astype(int)], found[:, 1], np.ones(len(found)), blind[:, 1])


def _queries_among(X: Items, rows: Array) -> Array:
    return rows[X.is_query[rows]] if isinstance(X, TwoSided) else rows


class LabelExam(Exam):
    """The accuracy of k-NN among the training rows; of a classifier, its own."""

    def __init__(self, X: Items, y: Any, n_neighbors: int, n_folds: int, seed: int) -> None:
        self.labels: Labels = encode_labels(y)
        self.labels.require_contrast()
        self.n_neighbors, self.measure = n_neighbors, f"{n_neighbors}-NN accuracy"
        super().__init__(X, y, _queries_among(X, np.sort(self.labels.order)), n_folds, seed)

    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        rows = rng.permutation(np.setdiff1d(self.items, held))
        if size is not None and size < len(rows):
            rows = rows[np.argsort(self.labels.codes[rows], kind="stable")]
            codes = self.labels.codes[rows]
            groups = (np.arange(len(rows)) - codes.searchsorted(codes)) // _TOGETHER
            n_groups = np.ceil(np.bincount(codes) / _TOGETHER)
            turns = (groups + rng.random(len(n_groups))[codes]) / n_groups[codes]
            rows = rows[np.argsort(turns, kind="stable")[:size]]
        rows = self._with_references(np.sort(rows))
        return rows, take(self.y, rows)

    def marks(self, model: Any, fold: Fold) -> Marks:
        codes, classes = self.labels.codes, self.labels.classes
        X = take(self.X, fold.rows)
        known = codes[fold.rows][reference_rows(X)]
        held = fold.held[np.isin(codes[fold.held], known)]  # No metric can find an absent class.
        if not len(held):
            return Marks.none()
        if not (hasattr(model, "fit") and is_classifier(model)):
            metric, X, queries = resolve_metric(model, X, take(self.X, held))
            k = min(self.n_neighbors, int(np.count_nonzero(known >= 0)))
            voter = NeighborsClassifier(metric, n_neighbors=k, n_jobs=getattr(model, "n_jobs", -1))
            info = getattr(unwrap(model)[1], "reference_info_", None)
            predicted = voter.fit(X, fold.y, reference_info=info).predict(queries)
        else:
            predicted = model.predict(take(self.X, held))
        shares = np.bincount(known[known >= 0], minlength=len(classes)) / np.sum(known >= 0)
        blind = shares[pd.Index(classes).get_indexer(predicted)]
        return Marks(held, 1.0 * (predicted == classes[codes[held]]), np.ones(len(held)), blind)

    def _strata(self) -> Array:
        return self.labels.codes[self.items]


class TagExam(Exam):
    """Several labels to a row: the training rows that share one with a query are relevant."""

    measure = f"nDCG@{_DEPTH}"

    def __init__(self, X: Items, y: Any, n_folds: int, seed: int) -> None:
        tags = label_indicator(y)
        super().__init__(X, tags, _queries_among(X, np.flatnonzero(tags.sum(1))), n_folds, seed)

    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        rows = rng.permutation(np.setdiff1d(self.items, held))[:size]
        rows = self._with_references(np.sort(rows))
        return rows, self.y[rows]

    def marks(self, model: Any, fold: Fold) -> Marks:
        rows = np.r_[fold.held, fold.rows[reference_rows(take(self.X, fold.rows))]]
        X = take(self.X, rows)
        if not isinstance(X, TwoSided):
            X = TwoSided(take(self.X, fold.held), take(self.X, fold.rows))
        return _ranking_marks(model, fold.held, rows, X, self.y[rows])


class _ConstraintExam(Exam):
    """Training sees no constraint that mentions a held-out item."""

    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        y = self.y.select(~np.isin(self.y.indices, held).any(axis=1))
        if size is not None and size < len(self.items) - len(held):
            # By query, since triplets are made of the pairs that share one.
            queries = rng.permutation(np.unique(y.indices[:, 0]))
            kept = queries[: round(len(queries) * size / (len(self.items) - len(held)))]
            y = y.select(np.isin(y.indices[:, 0], kept))
        rows = self._with_references(np.unique(y.indices))
        return rows, y[rows]


class OrderExam(_ConstraintExam):
    """The AUC of pairs, or the share of triplets or quadruplets in order.

    A tuple is tested if its query is held out and, in one table, all its other items too: a learner
    that has seen one end of a pair can tell its sign from that end alone.
    """

    def __init__(self, X: Items, y: Constraints, n_folds: int, seed: int) -> None:
        self.measure = "AUC" if isinstance(y, Pairs) else f"share of {y.kind} in order"
        self._is_one_table = not isinstance(X, TwoSided)
        super().__init__(X, y, _queries_among(X, np.unique(y.indices)), n_folds, seed)

    def marks(self, model: Any, fold: Fold) -> Marks:
        y = self.tested(fold.held)
        if not y.n_constraints or (isinstance(y, Pairs) and len(set(y.similar)) < 2):
            return Marks.none()
        y = y.select(slice(None, None, -(-y.n_constraints // _MOST_CONSTRAINTS)))
        tuples, items, blind = y.indices, y.indices[:, 0], np.full(y.n_constraints, 0.5)
        metric, X = resolve_metric(model, self.X)
        near = closeness(metric, X, tuples[:, :2])
        if not isinstance(y, Pairs):
            far = closeness(metric, X, tuples[:, [0, 2] if isinstance(y, Triplets) else [2, 3]])
            return Marks(items, (near > far) + (near == far) / 2, y.weights, blind)
        return Marks(items, *auc_marks(near, y.similar, y.weights), blind)

    def tested(self, held: Array) -> Constraints:
        is_held = np.isin(self.y.indices, held)
        return self.y.select(is_held.all(axis=1) if self._is_one_table else is_held[:, 0])

    def _groups(self, rng: np.random.Generator) -> Array:
        """Items that share tuples, or few tuples would fall wholly within a fold."""
        if not self._is_one_table:
            return self._copies
        tuples = self.items.searchsorted(rng.permutation(self.y.indices)[:_MOST_CONSTRAINTS])
        most = max(self.y.arity, len(self.items) // (_GROUPS_TO_A_FOLD * self.n_folds))
        return joined(self._copies, tuples, most)

    def _tested(self, held: Array, rng: np.random.Generator) -> Array:
        return held if self._is_one_table else super()._tested(held, rng)


class SearchExam(_ConstraintExam):
    """Similar pairs alone: how high held-out queries rank their references among all."""

    measure = f"nDCG@{_DEPTH}"

    def __init__(self, X: Items, y: Pairs, n_folds: int, seed: int) -> None:
        super().__init__(X, y, np.unique(y.indices[y.similar, 0]), n_folds, seed)

    def tests(self, fold: Fold) -> tuple[Array, Items, Pairs]:
        """The held-out queries and every candidate: their rows, items and pairs."""
        queries, references = self.y.indices.T
        others = np.setdiff1d(reference_rows(self.X), np.setdiff1d(queries, references))
        rows = np.union1d(fold.held, others)
        return rows, take(self.X, rows), self.y.select(np.isin(queries, fold.held))[rows]

    def marks(self, model: Any, fold: Fold) -> Marks:
        return _ranking_marks(model, fold.held, *self.tests(fold))
