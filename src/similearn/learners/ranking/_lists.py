"""From labels or pairs to a list of relevant and irrelevant items for each query."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array
from similearn.constraints import Pairs, TwoSided
from similearn.constraints.checks import require_signs
from similearn.learners.similarity._relevance import grades_of_pairs

#: However rare relevant items are, a sampled list keeps this many of them.
_FEW = 10


@dataclass(frozen=True)
class Lists:
    """Query q is the row `queries[q]`. Its items are `items[offsets[q]:offsets[q + 1]]`, by
    falling grade, and those from `splits[q]` on are irrelevant. It has some of each kind.
    """

    queries: Array
    weights: Array
    offsets: Array
    splits: Array
    items: Array
    grades: Array

    @classmethod
    def of_entries(cls, queries: Array, items: Array, grades: Array, weights: Array) -> Self:
        """`weights` has an entry for each row of X."""
        n_relevant = np.bincount(queries, grades > 0, len(weights)).astype(np.intp)
        sizes = np.bincount(queries, minlength=len(weights))
        is_query = (n_relevant > 0) & (n_relevant < sizes)
        if not is_query.any():
            raise ValueError(
                "No query has both a relevant and an irrelevant item, so there is nothing to rank. "
                "A pair is (query, reference): give a query pairs of both signs."
            )
        order = np.lexsort((-grades, queries))
        order = order[is_query[queries[order]]]
        offsets = np.r_[0, np.cumsum(sizes[is_query])]
        return cls(
            np.flatnonzero(is_query).astype(np.int32), weights[is_query], offsets,
            offsets[:-1] + n_relevant[is_query], items[order].astype(np.int32), grades[order],
        )  # fmt: skip

    @cached_property
    def owners(self) -> Array:
        """The query of each entry, by its number."""
        return np.repeat(np.arange(len(self.queries)), np.diff(self.offsets))

    @cached_property
    def anchors(self) -> Array:
        """The query of each entry, by its row."""
        return self.queries[self.owners]


def from_labels(
    labels: Labels, is_query: Array | None, most: int | None, rng: np.random.Generator
) -> Lists:
    """Each row ranks the others; or with `is_query`, each query the references."""
    rows = np.arange(len(labels.codes))
    queries, candidates = (rows, rows) if is_query is None else (rows[is_query], rows[~is_query])
    candidates = rng.permutation(candidates)
    check_size(len(queries), len(candidates), most)
    parts = []
    for code in np.unique(labels.codes[queries]):
        ours, is_mate = queries[labels.codes[queries] == code], labels.codes[candidates] == code
        mates, others = candidates[is_mate], candidates[~is_mate]
        n_mates = len(mates) - (is_query is None)
        n_kept, n_others = _sample_sizes(n_mates, len(others), most)
        if is_query is None:  # Those that follow the query, round the circle.
            ours, starts = mates, 1 + np.arange(len(mates))
        else:
            starts = rng.integers(max(n_mates, 1), size=len(ours))
        near = _windows(mates, starts, n_kept)
        far = _windows(others, rng.integers(max(len(others), 1), size=len(ours)), n_others)
        grades = np.tile(np.arange(n_kept + n_others) < n_kept, len(ours))
        parts.append((np.repeat(ours, n_kept + n_others), np.c_[near, far].ravel(), 1.0 * grades))
    rows, items, grades = map(np.concatenate, zip(*parts, strict=True))
    return Lists.of_entries(rows, items, grades, np.ones(len(labels.codes)))


def from_pairs(
    pairs: Pairs, X: Any, name: str, most: int | None, rng: np.random.Generator
) -> Lists:
    """A query ranks what was judged for it, and any `unjudged_candidates` as irrelevant."""
    keys, grades, weights = judgements(pairs, name)
    queries, items = np.divmod(keys, n_rows := len(pairs))
    if len(candidates := rng.permutation(unjudged_candidates(pairs, X))):
        asking = np.unique(queries[grades > 0])
        check_size(len(asking), len(candidates), most)
        count = min(len(candidates), most or len(candidates))
        drawn = _windows(candidates, rng.integers(len(candidates), size=len(asking)), count)
        added = (asking[:, None] * n_rows + drawn)[drawn != asking[:, None]]
        more_queries, more_items = np.divmod(np.setdiff1d(added, keys), n_rows)
        queries, items = np.r_[queries, more_queries], np.r_[items, more_items]
        grades = np.r_[grades, np.zeros(len(more_items))]
    return Lists.of_entries(queries, items, grades, weights)


def judgements(pairs: Pairs, name: str) -> tuple[Array, Array, Array]:
    """The keys n · query + item, their grades, and for each of the n rows its weight as a query.

    A pair that is listed twice counts once, at its highest grade.
    """
    require_signs(pairs, name, signs=(True,))
    grades, n_rows = grades_of_pairs(pairs), len(pairs)
    order = np.argsort(-grades, kind="stable")
    keys, first = np.unique(pairs.indices[order] @ [n_rows, 1], return_index=True)
    counts = np.bincount(pairs.indices[:, 0], minlength=n_rows)
    weights = np.bincount(pairs.indices[:, 0], pairs.weights, n_rows) / np.maximum(counts, 1)
    return keys, grades[order[first]].astype(np.float64), weights


def unjudged_candidates(pairs: Pairs, X: Any) -> Array:
    """The references of a `TwoSided`; or with only similar pairs, the rows not only queries."""
    if isinstance(X, TwoSided):
        X.locate(pairs.indices[:, 0], query=True)
        X.locate(pairs.indices[:, 1], query=False)
        return X.reference_rows
    if not pairs.similar.all():
        return np.zeros(0, np.intp)
    return np.setdiff1d(np.arange(len(pairs)), np.setdiff1d(*pairs.indices.T))


def _sample_sizes(n_relevant: int, n_others: int, most: int | None) -> tuple[int, int]:
    if most is None or n_relevant + n_others <= most:
        return n_relevant, n_others
    in_proportion = round(most * n_relevant / (n_relevant + n_others))
    n_kept = min(n_relevant, max(in_proportion, min(_FEW, most // 2)), most - 1)
    return n_kept, min(n_others, most - n_kept)


def _windows(rows: Array, starts: Array, length: int) -> Array:
    """For each start, so many of the shuffled rows in a run."""
    return rows[(starts[:, None] + np.arange(length)) % max(len(rows), 1)]


def check_size(n_queries: int, n_candidates: int, most: int | None) -> None:
    n_entries = n_queries * min(n_candidates, most or n_candidates)
    check_memory(
        80 * n_entries,
        f"Ranking {n_entries} candidates in all",
        "Lower n_candidates, or use fewer queries",
    )
