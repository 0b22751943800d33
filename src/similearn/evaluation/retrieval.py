"""Scores of rankings, averaged over the queries that have a relevant candidate.

With labels, each row queries the others, and those that share a label are relevant. With `Pairs`,
a query's similar references are relevant; the candidates are all the references of a `TwoSided`
X, or else every row that is not only a query. Mark a pair of grade 0 as dissimilar.

Where candidates tie, a score is its mean over all orders of them, so the order of the rows cannot
help or hurt. `sample_info` is side information for each item, for metrics that need it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import digamma

from similearn._utils.typing import Items
from similearn._utils.validation import check_count

from ._rankings import Places, places_of, rankings


def _mean(
    score: Callable[[Places], Any],
    model: Any,
    X: Items,
    y: Any,
    info: Items,
    gains: str = "binary",
) -> float:
    scores = [score(places_of(ranking)) for ranking in rankings(model, X, y, info, gains=gains)]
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

    def hit(places: Places) -> Any:
        return places.first_hit_chances()[: max(0, k - places.ahead[0])].sum()

    return _mean(hit, model, X, y, sample_info)


def mean_reciprocal_rank(model: Any, X: Items, y: Any, *, sample_info: Items = None) -> float:
    """One over the rank of the first relevant candidate."""

    def reciprocal_rank(places: Places) -> Any:
        chances = places.first_hit_chances()
        return np.sum(chances / (places.ahead[0] + 1 + np.arange(len(chances))))

    return _mean(reciprocal_rank, model, X, y, sample_info)


def mean_average_precision(model: Any, X: Items, y: Any, *, sample_info: Items = None) -> float:
    """The precision at the rank of each relevant candidate, averaged."""

    def average_precision(places: Places) -> Any:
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
    return _mean(lambda places: places.ndcg(depth), model, X, y, sample_info, gains="grades")
