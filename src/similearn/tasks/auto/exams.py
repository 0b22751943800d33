"""For each kind of supervision: how to split it by item, and how to mark a metric on a fold."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from similearn._utils.items import take
from similearn._utils.labels import Labels, encode_labels, is_indicator, label_indicator
from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, Pairs, Triplets, TwoSided
from similearn.constraints.checks import check_supervision, require_signs
from similearn.evaluation._rankings import places_of, rankings
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tasks._base import reference_rows
from similearn.tasks.neighbors import NeighborsClassifier

from .scores import Marks, auc_marks

#: A sample of the rows takes those of a class this many at a time, so that each keeps neighbours.
_TOGETHER = 5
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
    #: The score of a metric that knows nothing.
    chance = 0.0

    def __init__(self, X: Items, y: Any, items: Array, n_folds: int, seed: int) -> None:
        """`items` are the rows that can be held out."""
        self.X, self.y, self.items, self._seed = X, y, items, seed
        self.n_folds = min(n_folds, len(items))
        if self.n_folds < 2:
            raise ValueError("There are too few items to hold any out. Give more supervision.")

    @property
    def n_held(self) -> int:
        """About how many items a fold tests."""
        return min(len(self.items) // self.n_folds, _MOST_TESTS)

    @property
    def n_train(self) -> int:
        """About how many items a fold trains on."""
        return len(self.items) - len(self.items) // self.n_folds

    def fold(self, number: int, size: int | None = None) -> Fold:
        """With `size`, it trains on a sample of about that many items."""
        deal, place = divmod(number, self.n_folds)
        rng = np.random.default_rng([self._seed, deal])
        held = self._dealing_order(rng)[place :: self.n_folds]
        rows, y = self.training(held, size, rng)
        return Fold(rows, y, np.sort(rng.permutation(held)[:_MOST_TESTS]))

    @abstractmethod
    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        """The rows that are left to train on, and their supervision."""

    @abstractmethod
    def marks(self, model: Any, fold: Fold) -> Marks:
        """Of a model that was fitted on the fold's rows."""

    def _dealing_order(self, rng: np.random.Generator) -> Array:
        return rng.permutation(self.items)

    def _with_references(self, rows: Array) -> Array:
        return np.union1d(rows, self.X.reference_rows) if isinstance(self.X, TwoSided) else rows

    def _ranking_marks(self, model: Any, rows: Array, X: Items, y: Any) -> Marks:
        found = rankings(model, X, y, gains="grades")
        marks = [(rows[ranking.query], places_of(ranking).ndcg(_DEPTH), 1) for ranking in found]
        return Marks._make(np.reshape(marks, (-1, 3)).T)


def _queries_among(X: Items, rows: Array) -> Array:
    return rows[X.is_query[rows]] if isinstance(X, TwoSided) else rows


class LabelExam(Exam):
    """The accuracy of k-NN among the training rows; of a classifier, its own."""

    def __init__(self, X: Items, y: Any, n_neighbors: int, n_folds: int, seed: int) -> None:
        self.labels: Labels = encode_labels(y)
        self.labels.require_contrast()
        self.n_neighbors, self.measure = n_neighbors, f"{n_neighbors}-NN accuracy"
        self.chance = float(np.sum((self.labels.sizes / self.labels.sizes.sum()) ** 2))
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
            return Marks(held, np.zeros(0), np.zeros(0))
        if not is_classifier(model):
            metric, X, queries = resolve_metric(model, X, take(self.X, held))
            k = min(self.n_neighbors, int(np.count_nonzero(known >= 0)))
            voter = NeighborsClassifier(metric, n_neighbors=k, n_jobs=getattr(model, "n_jobs", -1))
            info = getattr(unwrap(model)[1], "reference_info_", None)
            predicted = voter.fit(X, fold.y, reference_info=info).predict(queries)
        else:
            predicted = model.predict(take(self.X, held))
        return Marks(held, 1.0 * (predicted == classes[codes[held]]), np.ones(len(held)))

    def _dealing_order(self, rng: np.random.Generator) -> Array:
        rows = rng.permutation(self.items)
        return rows[np.argsort(self.labels.codes[rows], kind="stable")]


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
        return self._ranking_marks(model, rows, X, self.y[rows])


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
    """The AUC of pairs, or the share of triplets or quadruplets in order."""

    chance = 0.5

    def __init__(self, X: Items, y: Constraints, n_folds: int, seed: int) -> None:
        self.measure = "AUC" if isinstance(y, Pairs) else f"share of {y.kind} in order"
        # Each item takes all its constraints along, so fewer items make up a fold's share.
        n_folds *= 1 if isinstance(X, TwoSided) else y.arity
        super().__init__(X, y, _queries_among(X, np.unique(y.indices)), n_folds, seed)

    def marks(self, model: Any, fold: Fold) -> Marks:
        y = self.y.select(np.isin(self.y.indices, fold.held).any(axis=1))
        y = y.select(slice(None, None, -(-y.n_constraints // _MOST_CONSTRAINTS)))
        tuples = y.indices
        items = tuples[np.arange(len(tuples)), np.isin(tuples, fold.held).argmax(axis=1)]
        metric, X = resolve_metric(model, self.X)
        near = closeness(metric, X, tuples[:, :2])
        if not isinstance(y, Pairs):
            far = closeness(metric, X, tuples[:, [0, 2] if isinstance(y, Triplets) else [2, 3]])
            return Marks(items, (near > far) + (near == far) / 2, y.weights)
        if len(set(y.similar)) < 2:
            return Marks(items[:0], np.zeros(0), np.zeros(0))
        return Marks(items, *auc_marks(near, y.similar, y.weights))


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
        return self._ranking_marks(model, *self.tests(fold))


def exam_for(X: Items, y: Any, n_neighbors: int, n_folds: int, seed: int) -> Exam:
    """A fold holds about one in `n_folds` of the labelled rows, the queries or the constraints."""
    check_supervision(X, y)
    if not isinstance(y, Constraints):
        y = y if hasattr(y, "__getitem__") else np.asarray(y)
        if is_indicator(y):
            return TagExam(X, y, n_folds, seed)
        return LabelExam(X, y, n_neighbors, n_folds, seed)
    y = y.select(y.weights > 0)
    if isinstance(y, Pairs):
        require_signs(y, "Comparing metrics", signs=(True,))
        if y.similar.all():
            return SearchExam(X, y, n_folds, seed)
    return OrderExam(X, y, n_folds, seed)
