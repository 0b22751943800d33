"""From example matches to the pairs that the weights are fitted on."""

from typing import Any, NamedTuple

import numpy as np

from similearn._utils.items import count
from similearn._utils.labels import encode_labels
from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.constraints.checks import check_supervision
from similearn.evaluation.splitters import linked_components

from .blocking import Blocker, distinct_pairs, pair_keys

_MOST_ANCHORS, _PAIRS, _LEAST_CANDIDATES, _STRANGERS = 2000, 60_000, 20, 3
_LEAST_WITH_GAPS = 60


class Sample(NamedTuple):
    pairs: Array
    is_match: Array
    #: False for a pair that only lacks an example, and so may be a match after all.
    is_known: Array


class Examples:
    """The entities of each table's rows; -1 for a row that nothing is said of.

    Rows of different labels do not match. The examples are complete if every row has a label.
    """

    def __init__(self, X: Items, y: Any, rng: np.random.RandomState) -> None:
        if y is None or (isinstance(y, Constraints) and not isinstance(y, Pairs)):
            raise ValueError("RecordMatcher needs y: Pairs of example matches, or entity labels.")
        check_supervision(X, y)
        self.is_one_table, self._has_labels = not isinstance(X, TwoSided), not isinstance(y, Pairs)
        self.rng, self.different = rng, np.zeros((0, 2), int)
        if isinstance(y, Pairs):
            y = y.select(y.weights > 0)
            links = y.indices[y.similar]
            entities = np.full(count(X), -1)
            entities[links] = linked_components(links, count(X))[0][links]
            self.different = self._located(X, y.indices[~y.similar])
            self._located(X, links)
        else:
            entities = encode_labels(y).codes
        self.is_complete = self._has_labels and bool((entities >= 0).all())
        rows = (slice(None),) * 2 if self.is_one_table else (X.query_rows, X.reference_rows)
        self.left, self.right = entities[rows[0]], entities[rows[1]]
        self.matches = self._some_matches()
        if len(self.matches) < 2:
            between = "rows" if self.is_one_table else "a row of each table"
            raise ValueError(
                f"There are {len(self.matches)} example matches of {between}. Give at least two; "
                "twenty or more are better."
            )

    def sample(self, blocker: Blocker) -> Sample:
        """Some rows that have an entity, each with its candidates, a match and a few strangers."""
        anchors = self.rng.permutation(np.flatnonzero(self.left >= 0))
        has_match = np.isin(anchors, self.matches[:, 0])
        if len(anchors) > _MOST_ANCHORS:  # Matches may be rare, so they come first.
            anchors = np.r_[anchors[has_match][: _MOST_ANCHORS // 2], anchors[~has_match]]
        anchors = anchors[:_MOST_ANCHORS]
        strangers = self.rng.randint(len(self.right), size=_STRANGERS * len(anchors))
        parts = [
            blocker.pairs(max(_LEAST_CANDIDATES, _PAIRS // len(anchors)), anchors),
            self.matches[np.isin(self.matches[:, 0], anchors)],
            np.column_stack([np.repeat(anchors, _STRANGERS), strangers]),
            self.different[:_PAIRS],
        ]
        pairs = distinct_pairs(np.vstack(parts), unordered=self.is_one_table)
        ours, theirs = self.left[pairs[:, 0]], self.right[pairs[:, 1]]
        refused = distinct_pairs(self.different, unordered=self.is_one_table)
        is_refused = np.isin(pair_keys(pairs), pair_keys(refused))
        is_match = (ours == theirs) & (ours >= 0) & ~is_refused
        labels_differ = self._has_labels & (ours >= 0) & (theirs >= 0) & ~is_match
        if is_match.all():
            raise ValueError("All the records match each other, so there is nothing to tell apart.")
        return Sample(pairs, is_match, is_refused | labels_differ | self.is_complete)

    def some_rows(self, *, known: bool) -> Array:
        """Left rows at random: among those that have an entity, or among all."""
        return self.rng.permutation(np.flatnonzero((self.left >= 0) | (not known)))[:_MOST_ANCHORS]

    def gaps(self, pairs: Array, n_fields: int) -> tuple[Array, Array]:
        """Masks: of the pairs to see again with gaps, and of the values each left row keeps."""
        rows = np.unique(pairs[:, 0])
        again = self.rng.permutation(rows)[: max(len(rows) // 3, _LEAST_WITH_GAPS)]
        shares = self.rng.random_sample((len(self.left), 1))
        kept: Array = self.rng.random_sample((len(self.left), n_fields)) < shares
        return np.isin(pairs[:, 0], again) & ~kept[pairs[:, 0]].all(axis=1), kept

    def halves(self, pairs: Array) -> Array:
        """0 or 1 for each pair, alike for the matches of one entity."""
        entities = np.unique(self.left[self.matches[:, 0]])
        return entities.searchsorted(self.left[pairs[:, 0]]) % 2

    def _located(self, X: Items, pairs: Array) -> Array:
        if self.is_one_table:
            return pairs
        return np.column_stack([X.locate(pairs[:, i], query=not i) for i in (0, 1)])

    def _some_matches(self) -> Array:
        """Each left row with one other row of its entity, in a random order."""
        order = self.rng.permutation(len(self.right))
        order = order[np.argsort(self.right[order], kind="stable")]
        first, last = (self.right[order].searchsorted(self.left, s) for s in ("left", "right"))
        rows = np.flatnonzero((self.left >= 0) & (last - first > self.is_one_table))
        first, sizes = first[rows], (last - first)[rows]
        steps = np.argsort(order)[rows] - first + 1 if self.is_one_table else rows
        pairs = np.column_stack([rows, order[first + steps % sizes]])
        return self.rng.permutation(distinct_pairs(pairs, unordered=self.is_one_table))
