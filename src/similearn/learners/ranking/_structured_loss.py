"""The structural SVM's loss on rankings."""

import numpy as np

from similearn._kernels.rankings import worst_rankings
from similearn._utils.memory import check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.optim.forms import PairForm
from similearn.optim.terms import Tangent, Term

from ._lists import Lists

MEASURES = ("auc", "precision", "map", "mrr", "ndcg", "knn")


def gains_and_discounts(measure: str, k: int, lists: Lists) -> tuple[Array, Array]:
    """The a-th relevant item of a ranking, at rank r, scores its entry's gain times discount r."""
    n_relevant = (lists.splits - lists.offsets[:-1])[lists.owners]
    n_others = (lists.offsets[1:] - lists.splits)[lists.owners]
    place = 1 + np.arange(len(lists.items)) - lists.offsets[lists.owners]
    ranks = 1.0 + np.arange(np.diff(lists.offsets).max())
    in_top = 1.0 * (ranks <= k)
    if measure == "auc":
        return 1 / (n_relevant * n_others), -ranks
    if measure == "precision":
        return np.full(len(place), 1 / k), in_top
    if measure == "map":
        return place / n_relevant, 1 / ranks
    if measure == "mrr":
        return 1.0 * (place == 1), 1 / ranks
    if measure == "ndcg":
        discounts = in_top / np.log2(1 + ranks)
        return 1 / np.cumsum(discounts)[n_relevant - 1], discounts
    return 1.0 * (place == k // 2 + 1), in_top


class RankingLoss(Term):
    """The weighted mean over the queries of the largest Δ + ⟨M, ψ - ψ*⟩, for a factor of M."""

    def __init__(
        self, form: PairForm, lists: Lists, measure: str, k: int, workers: Workers
    ) -> None:
        self.form, self.ends = form, (lists.anchors, lists.items)
        self._lists, self._workers = lists, workers
        self._scoring = gains_and_discounts(measure, k, lists)
        self._shares = lists.weights / lists.weights.sum()
        self._entry_shares = self._shares[lists.owners]
        self._order = np.arange(len(lists.items))
        cells = (lists.splits - lists.offsets[:-1]) * (lists.offsets[1:] - lists.splits + 1)
        self._n_cells, self._work = int(cells.max()), 8 * float(cells.sum())
        check_memory(
            8 * self._n_cells * workers.n_threads, "Searching the rankings", "Lower n_candidates"
        )

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, slopes = self._worst(point)
        return value, self.form.gradient(*self.ends, slopes)

    def exact(self, point: Array) -> tuple[float, float]:
        return self._worst(point)[0], 0.0

    def tangent(self, point: Array) -> Tangent:
        value, slopes = self._worst(point)
        return Tangent(value, self.form.scatter(*self.ends, slopes))

    def _worst(self, factor: Array) -> tuple[float, Array]:
        """The loss, and its derivatives in the squared distances."""
        lists = self._lists
        self.form.embed(factor)
        values = self.form.values(*self.ends).astype(np.float64, copy=False)
        shortfalls, slopes = np.empty(len(lists.queries)), np.empty(len(values))
        self._workers.run(
            lambda part: worst_rankings(
                values, lists.offsets, lists.splits, *self._scoring, part.start, part.stop,
                self._order, np.empty(self._n_cells), np.empty(len(self._scoring[1])),
                shortfalls, slopes,
            ),
            slices(len(shortfalls), 1 + 2**22 // self._n_cells),
            self._work,
        )  # fmt: skip
        slopes *= self._entry_shares
        return float(self._shares @ shortfalls + slopes @ values), slopes
