"""From labels, pairs or triplets to which documents each query should rank above which."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Matrix
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.optim.graded_softmax import Judgements

from ._sides import Sides

#: Labels make pairs in the product of a class's queries and documents. About this many are kept.
_PAIRS_OF_ONE_MATRIX, _PAIRS_OF_TWO_SIDES = 30_000, 1_000_000
#: Triplets that go round in a circle would raise each other's grades for ever.
_LONGEST_CHAIN = 16


class Relevance(NamedTuple):
    """Judgements in no order: a query's and a document's place in the first two arrays."""

    query_rows: Array
    document_rows: Array
    #: Equal for copies of a query, and rising from zero.
    query_groups: Array
    queries: Array
    documents: Array
    grades: Array
    weights: Array

    def in_order(self, order: Array) -> Judgements:
        """With the queries in this order."""
        queries = np.argsort(order)[self.queries]
        rising = np.lexsort((self.documents, self.grades, queries))
        offsets = np.searchsorted(queries[rising], np.arange(len(order) + 1))
        return Judgements(
            offsets, self.documents[rising], self.grades[rising], self.weights[rising]
        )


def group_copies(X: Matrix) -> Array:
    """A number for each row, which equal rows share, whatever the order of the rows."""
    direction = np.random.default_rng(0).normal(size=X.shape[1]).astype(X.dtype)
    # Unlike BLAS, einsum rounds every row in the same way.
    keys = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    order = np.argsort(keys, kind="stable")
    is_new = np.r_[True, np.diff(keys[order]) != 0]
    tied = np.flatnonzero(~is_new)
    for part in row_blocks(len(tied), 1 if sparse.issparse(X) else X.shape[1]):
        places = tied[part]
        is_new[places] = (X[order[places]] != X[order[places - 1]]).sum(axis=1) > 0
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_new) - 1
    return groups


def from_constraints(sides: Sides, y: Any, name: str) -> Relevance:
    """Copies of a query or of a document are merged, so none hides a known positive."""
    if isinstance(y, Pairs):
        require_signs(y, name, signs=(True,))
    y = sides.usable(y)
    query_rows = sides.locate(y.indices[:, 0], query=True)
    document_rows = sides.locate(y.indices[:, 1:].ravel(), query=False).reshape(-1, y.arity - 1)
    of_query = group_copies(sides.queries)
    of_document = of_query if sides.layout is None else group_copies(sides.references)
    candidates = np.arange(len(of_document))
    if sides.layout is None:
        candidates = np.setdiff1d(candidates, np.setdiff1d(query_rows, document_rows))
    distinct, first = np.unique(of_document[candidates], return_index=True)
    n_documents = len(distinct)
    codes = of_query[query_rows, None] * n_documents
    codes = codes + np.searchsorted(distinct, of_document[document_rows])
    codes, entries = np.unique(codes.ravel(), return_inverse=True)
    entries = entries.reshape(document_rows.shape)

    if isinstance(y, Pairs):
        given, grades = grades_of_pairs(y), np.zeros(len(codes))
        np.maximum.at(grades, entries[:, 0], given)
        counts = ((given > 0) == (grades[entries[:, 0]] > 0))[:, None]
    else:
        grades = _grades_of_triplets(entries[:, 0], entries[:, 1], len(codes))
        counts = (grades[entries] > 0) == [True, False]
    weights = np.bincount(entries.ravel(), (y.weights[:, None] * counts).ravel(), len(codes))
    weights += grades == 0

    groups, documents = np.divmod(codes, n_documents)
    judged = np.unique(groups[grades > 0])
    kept = np.isin(groups, judged)
    a_row = np.empty(of_query.max() + 1, np.intp)
    a_row[of_query] = np.arange(len(of_query))
    relevance = Relevance(
        a_row[judged], candidates[first], np.arange(len(judged)),
        np.searchsorted(judged, groups[kept]), documents[kept], grades[kept], weights[kept],
    )  # fmt: skip
    return _checked(relevance if sides.layout else _without_selves(relevance, judged, distinct))


def grades_of_pairs(pairs: Pairs) -> Array:
    values = np.ones(pairs.n_constraints) if pairs.values is None else pairs.values
    if values.ndim != 1 or values.dtype.kind not in "biuf" or (values[pairs.similar] < 0).any():
        raise ValueError("Relevance grades (values=) must be non-negative numbers.")
    return np.where(pairs.similar, values, 0.0)


def _grades_of_triplets(near: Array, far: Array, n_entries: int) -> Array:
    """A document's grade is the length of the longest chain of triplets below it."""
    grades = np.zeros(n_entries)
    for _ in range(_LONGEST_CHAIN):
        np.maximum.at(grades, near, grades[far] + 1)
    return grades


def from_labels(sides: Sides, labels: Labels) -> Relevance:
    """A query's relevant documents are those of its class, and share a weight of 1."""
    ours, theirs = sides.codes(labels)
    of_query = group_copies(sides.queries)
    of_document = of_query if sides.layout is None else group_copies(sides.references)
    budget = _PAIRS_OF_TWO_SIDES if sides.layout else _PAIRS_OF_ONE_MATRIX
    most = max(budget // int(np.sum(ours >= 0)), 8, min(32, 400 // len(labels.classes)))
    by_class = np.lexsort((of_document, theirs))
    starts = np.searchsorted(theirs[by_class], np.arange(len(labels.classes) + 1))
    whole = np.diff(starts)
    sizes = np.minimum(whole, most)
    owners, ranks = _ranges(sizes)
    spread = (2 * ranks + 1) * whole[owners] // (2 * sizes[owners])
    document_rows = by_class[starts[owners] + spread]
    if sides.layout:  # Unlabelled references are candidates too, unless they copy a labelled one.
        unlabelled = by_class[: starts[0]]
        is_copy = np.isin(of_document[unlabelled], of_document[theirs >= 0])
        document_rows = np.r_[document_rows, unlabelled[~is_copy]]

    query_rows = np.argsort(of_query, kind="stable")
    query_rows = query_rows[
        (ours[query_rows] >= 0) & (sizes[ours[query_rows]] > (not sides.layout))
    ]
    classes = ours[query_rows]
    n_pairs = sizes[classes].sum()
    check_memory(100 * n_pairs, f"Fitting {n_pairs} pairs", "Use fewer queries")
    queries, ranks = _ranges(sizes[classes])
    documents = (np.cumsum(sizes) - sizes)[classes[queries]] + ranks
    grades = np.ones(len(queries))
    if sides.layout is None:
        grades[query_rows[queries] == document_rows[documents]] = 0
    weights = grades / np.bincount(queries, grades)[queries]
    groups = np.unique(of_query[query_rows], return_inverse=True)[1]
    return _checked(
        Relevance(query_rows, document_rows, groups, queries, documents, grades, weights)
    )


def _ranges(sizes: Array) -> tuple[Array, Array]:
    """For ranges of these sizes laid end to end, each entry's range and its place in it."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]


def _without_selves(relevance: Relevance, of_query: Array, of_document: Array) -> Relevance:
    """In one matrix, a query that is also a document counts as zero documents for itself."""
    _, queries, documents = np.intersect1d(of_query, of_document, return_indices=True)
    added = queries, documents, np.zeros(len(queries)), np.zeros(len(queries))
    joined = (np.r_[old, new] for old, new in zip(relevance[3:], added, strict=True))
    return Relevance._make([*relevance[:3], *joined])


def _checked(relevance: Relevance) -> Relevance:
    queries, _, grades, weights = relevance[3:]
    top = np.zeros(len(relevance.query_rows))
    np.maximum.at(top, queries, grades)
    never_below = np.bincount(queries, (grades == top[queries]) | (weights == 0))
    if not (never_below < len(relevance.document_rows)).any():
        raise ValueError(
            "No query has both a relevant document and a less relevant candidate, so there is "
            "nothing to rank. Add similar pairs of grade above zero, or other documents; "
            "duplicate rows count as one."
        )
    return relevance
