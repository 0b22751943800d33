"""For each query, how close every candidate is and how relevant."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from similearn._utils.items import take
from similearn._utils.labels import label_indicator
from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.constraints.checks import check_supervision, require_signs
from similearn.search import ReferenceIndex
from similearn.search.listed import check_items, take_side
from similearn.search.resolve import resolve_metric


class Ranking(NamedTuple):
    """One query's candidates, by row of X. A gain of zero means irrelevant."""

    query: int
    candidates: Array
    closeness: Array
    gains: Array


class Places(NamedTuple):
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

    def ndcg(self, depth: float) -> Any:
        n_ranks = int(min(depth, self.ahead[-1] + self.level[-1]))
        discounts = 1 / np.log2(np.arange(n_ranks) + 2)
        sums = np.r_[0, np.cumsum(discounts)]
        first, stop = np.minimum([self.ahead, self.ahead + self.level], n_ranks)
        best = np.sort(self.gains)[::-1][:n_ranks]
        achieved = self.gains @ ((sums[stop] - sums[first]) / self.level)
        return achieved / (best @ discounts[: len(best)])


def places_of(ranking: Ranking) -> Places:
    relevant = np.flatnonzero(ranking.gains)
    relevant = relevant[np.argsort(-ranking.closeness[relevant])]
    keys, counts = -ranking.closeness[relevant], []
    for among in (np.sort(-ranking.closeness), keys):
        ahead = np.searchsorted(among, keys, "left")
        counts += [ahead, np.searchsorted(among, keys, "right") - ahead]
    return Places._make([*counts, ranking.gains[relevant]])


#: The rows that are queries, the rows that are candidates, and the gains of a slice of queries.
_Relevance = tuple[Array, Array, Callable[[Array], Array]]


def rankings(
    model: Any,
    X: Items,
    y: Any,
    sample_info: Items = None,
    *,
    gains: str = "binary",
    max_queries: int | None = None,
) -> Iterator[Ranking]:
    """The queries that have a relevant candidate. `gains` is "binary", "grades" or "weights"."""
    metric, X = resolve_metric(model, X)
    check_supervision(X, y)
    if isinstance(y, Pairs):
        queries, candidates, gains_of = _relevance_from_pairs(X, y, gains)
    elif isinstance(y, Constraints):
        raise TypeError(f"{y.kind.capitalize()} do not say what is relevant. Pass labels or Pairs.")
    else:
        queries, candidates, gains_of = _relevance_from_labels(X, y)
    if max_queries is not None and len(queries) > max_queries:
        queries = np.random.default_rng(0).choice(queries, max_queries, replace=False)

    X = check_items(metric, X)
    index = ReferenceIndex(
        metric, take_side(X, candidates, query=False), take(sample_info, candidates)
    )
    sign = 1 if metric.greater_is_closer else -1
    blocks = index.blocks(take_side(X, queries, query=True), take(sample_info, queries))
    for block, values in blocks:
        rows = queries[block]
        for query, row, gain in zip(rows, sign * values, gains_of(rows), strict=True):
            # An item is its own candidate only where a pair says so.
            keep = candidates != query
            if isinstance(y, Pairs):
                keep |= gain > 0
            if gain[keep].any():
                yield Ranking(query, candidates[keep], row[keep], gain[keep])


def _relevance_from_labels(X: Items, y: Any) -> _Relevance:
    indicator = label_indicator(y)
    queries = candidates = np.flatnonzero(np.diff(indicator.indptr))
    if isinstance(X, TwoSided):
        queries, candidates = queries[X.is_query[queries]], queries[~X.is_query[queries]]
    if not (len(queries) and len(candidates)):
        raise ValueError("y has no labelled queries or no labelled references.")
    by_label = indicator[candidates].T.tocsr()
    return queries, candidates, lambda rows: ((indicator[rows] @ by_label).toarray() > 0) * 1.0


def _relevance_from_pairs(X: Items, pairs: Pairs, gains: str) -> _Relevance:
    require_signs(pairs, "Ranking", signs=(True,))
    if isinstance(X, TwoSided):
        candidates = X.reference_rows
    else:
        only_queries = np.setdiff1d(pairs.indices[:, 0], pairs.indices[:, 1])
        candidates = np.setdiff1d(np.arange(len(pairs)), only_queries)
    relevant = pairs.select(pairs.similar & (pairs.weights > 0))
    if isinstance(X, TwoSided):
        X.locate(relevant.indices[:, 1], query=False)
    values = relevant.weights if gains == "weights" else np.ones(relevant.n_constraints)
    if gains == "grades" and relevant.values is not None:
        values = relevant.values
        if values.ndim != 1 or values.dtype.kind not in "biuf" or (values < 0).any():
            raise ValueError("Relevance grades (values=) must be non-negative numbers.")
    # A pair that is listed twice counts once, at its highest gain.
    order = np.argsort(-values.astype(float), kind="stable")
    distinct, first = np.unique(relevant.indices[order], axis=0, return_index=True)
    table = sparse.csr_array(
        (values[order][first], (distinct[:, 0], np.searchsorted(candidates, distinct[:, 1]))),
        shape=(pairs.n_samples, len(candidates)),
        dtype=np.float64,
    )
    return np.unique(distinct[:, 0]), candidates, lambda rows: table[rows].toarray()
