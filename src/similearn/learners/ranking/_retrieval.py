"""Each query's first results under the Euclidean distance, as a list to learn from."""

from typing import Any

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array
from similearn.constraints import Pairs, TwoSided
from similearn.learners._supervision import squared_lengths, usable, warn_of_copies
from similearn.metrics import Euclidean
from similearn.search import top_k

from ._lists import Lists, check_size, judgements, unjudged_candidates


def retrieved(
    points: Array, y: Any, sides: TwoSided | None, depth: int | None, n_jobs: int | None
) -> Lists:
    """The `depth` closest items, and the closest of each kind, relevant and not."""
    depth = depth or len(points)
    # On a grid, equal distances tie in the same way whatever the units of X.
    points = (points / np.sqrt(np.mean(points**2))).round(12)
    if isinstance(y, Labels):
        queries, items, grades, weights = _close_by_class(points, y, sides, depth, n_jobs)
    else:
        pairs = usable(y, points, keep=(True,))
        queries, items, grades, weights = _close_by_pairs(points, pairs, sides, depth, n_jobs)
    squares = squared_lengths(points, np.c_[queries, items])
    order = np.lexsort((np.sum(points**2, axis=1)[items], squares.round(9), queries))
    queries, items, grades, squares = (part[order] for part in (queries, items, grades, squares))
    is_kept = np.arange(len(queries)) - np.searchsorted(queries, queries) < depth
    is_kept[np.unique(2 * queries + (grades > 0), return_index=True)[1]] = True
    if np.mean(squares[is_kept] == 0) > 0.5:
        warn_of_copies("RankBasedMetric", "n_candidates")
    return Lists.of_entries(queries[is_kept], items[is_kept], grades[is_kept], weights)


def _closest(
    points: Array, queries: Array, candidates: Array, depth: int, n_jobs: int | None
) -> tuple[Array, Array]:
    """As pairs of rows, none of a query with itself."""
    if not (depth := min(depth, len(candidates))):
        return queries[:0], queries[:0]
    check_size(len(queries), depth, None)
    found = top_k(Euclidean(), points[queries], points[candidates], depth, n_jobs=n_jobs)[1]
    queries, items = np.repeat(queries, depth), candidates[found.ravel()]
    return queries[queries != items], items[queries != items]


def _close_by_class(
    points: Array, labels: Labels, sides: TwoSided | None, depth: int, n_jobs: int | None
) -> tuple[Array, Array, Array, Array]:
    is_query = np.ones(len(points), bool) if sides is None else sides.is_query
    is_candidate, parts = is_query if sides is None else ~is_query, []
    for code in np.unique(labels.codes[is_query]):
        queries = np.flatnonzero(is_query & (labels.codes == code))
        for is_relevant in (True, False):
            candidates = np.flatnonzero(is_candidate & ((labels.codes == code) == is_relevant))
            rows, items = _closest(points, queries, candidates, depth + 1, n_jobs)
            parts.append((rows, items, np.full(len(rows), float(is_relevant))))
    queries, items, grades = map(np.concatenate, zip(*parts, strict=True))
    return queries, items, grades, np.ones(len(points))


def _close_by_pairs(
    points: Array, pairs: Pairs, sides: TwoSided | None, depth: int, n_jobs: int | None
) -> tuple[Array, Array, Array, Array]:
    keys, grades, weights = judgements(pairs, "RankBasedMetric")
    asking, n_judged = np.unique(keys // len(points), return_counts=True)
    candidates = unjudged_candidates(pairs, sides)
    rows, items = _closest(points, asking, candidates, max(depth, n_judged.max() + 1) + 1, n_jobs)
    unjudged = np.setdiff1d(rows * len(points) + items, keys)
    queries, items = np.divmod(np.r_[keys, unjudged], len(points))
    return queries, items, np.r_[grades, np.zeros(len(unjudged))], weights
