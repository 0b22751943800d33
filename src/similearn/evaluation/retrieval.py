"""Scores of rankings, averaged over the queries that have a relevant candidate.

With labels, each row queries the others, and those that share a label are relevant. With `Pairs`,
a query's similar references are relevant; the candidates are all the references of a `TwoSided`
X, or else every row that is not only a query. Mark a pair of grade 0 as dissimilar.

Where candidates tie, a score is its mean over all orders of them, so the order of the rows cannot
help or hurt. `sample_info` is side information for each item, for metrics that need it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count

from ._rankings import Ranking, rankings


class _Places(NamedTuple):
    """For each relevant candidate, best first: how many are ahead of it, and level with it."""

    ahead: Array
    level: Array
    relevant_ahead: Array
    relevant_level: Array
    gains: Array

    def chance_in_top(self, k: int) -> Array:
        return np.clip((k - self.ahead) / self.level, 0, 1)

    def first_hit_chances(self) -> Array:
        """The chance that the first relevant candidate is at each place of the best tie."""
        left = self.level[0] - np.arange(self.level[0] - self.relevant_level[0] + 1)
        hit = self.relevant_level[0] / left
        return hit * np.r_[1, np.cumprod(1 - hit[:-1])]


def _places(ranking: Ranking) -> _Places:
    relevant = np.flatnonzero(ranking.gains)
    relevant = relevant[np.argsort(-ranking.closeness[relevant])]
    keys, counts = -ranking.closeness[relevant], []
    for among in (np.sort(-ranking.closeness), keys):
        ahead = np.searchsorted(among, keys, "left")
        counts += [ahead, np.searchsorted(among, keys, "right") - ahead]
    return _Places._make([*counts, ranking.gains[relevant]])


def _mean(
    score: Callable[[_Places], Any],
    model: Any,
    X: Items,
    y: Any,
    info: Items,
    gains: str = "binary",
) -> float:
    scores = [score(_places(ranking)) for ranking in rankings(model, X, y, info, gains=gains)]
    if not scores:
        raise ValueError("No query has a relevant candidate, so there is no ranking to score.")
    return float(np.mean(scores))


def recall_at_k(model: Any, X: Items, y: Any, k: int = 10, *, sample_info: Items = None) -> float:
    """The share of a query's relevant candidates that are among its k closest."""
    check_count(k, "k")
    return _mean(lambda places: places.chance_in_top(k).mean(), model, X, y, sample_info)


def precision_at_k(
    model: Any, X: Items, y: Any, k: int = 10, *, sample_info: Items = None
) -> float:
    """The number of relevant candidates among a query's k closest, over k."""
    check_count(k, "k")
    return _mean(lambda places: places.chance_in_top(k).sum() / k, model, X, y, sample_info)


def hit_rate_at_k(model: Any, X: Items, y: Any, k: int = 1, *, sample_info: Items = None) -> float:
    """Whether any of the k closest is relevant. Papers on deep metric learning call it Recall@K."""
    check_count(k, "k")

    def hit(places: _Places) -> Any:
        return places.first_hit_chances()[: max(0, k - places.ahead[0])].sum()

    return _mean(hit, model, X, y, sample_info)


def mean_reciprocal_rank(model: Any, X: Items, y: Any, *, sample_info: Items = None) -> float:
    """One over the rank of the first relevant candidate."""

    def reciprocal_rank(places: _Places) -> Any:
        chances = places.first_hit_chances()
        return np.sum(chances / (places.ahead[0] + 1 + np.arange(len(chances))))

    return _mean(reciprocal_rank, model, X, y, sample_info)


def mean_average_precision(model: Any, X: Items, y: Any, *, sample_info: Items = None) -> float:
    """The precision at the rank of each relevant candidate, averaged."""

    def average_precision(places: _Places) -> Any:
        # At place p of its tie, a candidate expects (p - 1)·density relevant ones before it there.
        density = (places.relevant_level - 1) / np.maximum(places.level - 1, 1)
        harmonic = digamma(places.ahead + places.level + 1) - digamma(places.ahead + 1)
        surplus = places.relevant_ahead + 1 - density * (places.ahead + 1)
        return np.mean(density + surplus * harmonic / places.level)

    return _mean(average_precision, model, X, y, sample_info)


def ndcg(model: Any, X: Items, y: Any, k: int | None = 10, *, sample_info: Items = None) -> float:
    """Σ gain / log₂(rank + 1) over the k closest (None: all), over the best possible sum.

    A similar pair's gain is its entry of `values`, or 1.
    """
    depth = np.inf if k is None else check_count(k, "k")

    def normalised_gain(places: _Places) -> Any:
        n_ranks = int(min(depth, places.ahead[-1] + places.level[-1]))
        discounts = 1 / np.log2(np.arange(n_ranks) + 2)
        sums = np.r_[0, np.cumsum(discounts)]
        first, stop = np.minimum([places.ahead, places.ahead + places.level], n_ranks)
        best = np.sort(places.gains)[::-1][:n_ranks]
        achieved = places.gains @ ((sums[stop] - sums[first]) / places.level)
        return achieved / (best @ discounts[: len(best)])

    return _mean(normalised_gain, model, X, y, sample_info, gains="grades")
