"""What the learners that rank share."""

from typing import Any

import numpy as np

from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count
from similearn.constraints import TwoSided
from similearn.learners._supervision import squared_lengths, usable
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.search.sampling import make_generator

from ._lists import Lists, from_labels, from_pairs

EXEMPTIONS = {
    "sparse": "it rotates and whitens the data, which makes every row dense",
    "only dissimilar pairs": "a query needs a relevant item",
}


class RankingLearner(MahalanobisLearner):
    """Learns from class labels, or from the relevance of references to queries."""

    n_candidates: int | None
    random_state: Seed

    def _rows_and_supervision(self, X: Items, y: Any) -> tuple[Array, Any, TwoSided | None]:
        """The rows to use, their `Labels` or `Pairs`, and their sides if X has two."""
        if self.n_candidates is not None:
            check_count(self.n_candidates, "n_candidates", minimum=2)
        vectors, kind = self._check_fit_input(X, y)
        sides = X if isinstance(X, TwoSided) else None
        if kind == "pairs":
            return vectors, y, sides
        rows, labels = self._labels_by_class(y, needed=2 if sides is None else 0)
        if sides is not None and len(set(sides.is_query[rows])) < 2:
            raise ValueError("y has no labelled queries or no labelled references.")
        return vectors[rows], encode_labels(labels.codes), None if sides is None else sides[rows]

    def _lists(self, points: Array, y: Any, sides: TwoSided | None, most: int | None) -> Lists:
        rng = make_generator(self.random_state)
        if isinstance(y, Labels):
            return from_labels(y, None if sides is None else sides.is_query, most, rng)
        return from_pairs(usable(y, points, keep=(True,)), sides, type(self).__name__, most, rng)


def relevant_square(points: Array, lists: Lists) -> float:
    """The median d² of the relevant items that differ from their query; failing that, of any."""
    for entries in (np.flatnonzero(lists.grades > 0), np.arange(len(lists.items))):
        entries = entries[:: 1 + len(entries) // 50_000]
        squares = squared_lengths(points, np.c_[lists.anchors[entries], lists.items[entries]])
        if squares.any():
            return float(np.median(squares[squares > 0]))
    raise ValueError("Every query equals all its items. Drop the duplicate rows.")
