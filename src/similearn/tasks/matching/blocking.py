"""Candidates: for each record, the few of the other table that share the most rare tokens."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from similearn._kernels.overlaps import push_overlaps
from similearn._utils.memory import check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix

from .fields import Field
from .records import Records
from .tokens import N_HASHES, as_sets, squared_lengths

#: The most entries of the index that one record reads. Its commoner tokens say little more.
_BUDGET, _BLOCK = 30_000, 1000


class Blocker:
    """The tf-idf cosine of all the words, and of each field's triples, by an inverted index."""

    def __init__(self, records: Records, n_jobs: int | None) -> None:
        left = _tokens(records.sides[0], records.words[0])
        right = left if records.is_one_table else _tokens(records.sides[1], records.words[1])
        counts = np.bincount(right.indices, minlength=N_HASHES)
        order = np.argsort(counts, kind="stable")
        places = np.empty(N_HASHES, np.int32)
        places[order] = np.arange(N_HASHES)
        idf = (np.log((right.shape[0] + 1) / np.maximum(counts[order], 1)) + 0.1).astype(np.float32)
        for side in [left] if right is left else [left, right]:
            side.indices[:] = places[side.indices]
            side.data[:], side.has_sorted_indices = idf[side.indices], False
            side.sort_indices()
            side.data /= np.repeat(np.sqrt(squared_lengths(side)), np.diff(side.indptr))
        self.queries, self.index = left, right.tocsc()
        self.is_one_table, self.n_jobs = records.is_one_table, n_jobs

    def pairs(self, n_candidates: int, anchors: Array | None = None) -> Array:
        """Sorted pairs of the left rows `anchors`, or of all, with their candidates."""
        queries = self.queries if anchors is None else self.queries[anchors]
        anchors = np.arange(queries.shape[0]) if anchors is None else anchors
        index, n_right = self.index, self.index.shape[0]
        shape = len(anchors), min(n_candidates + self.is_one_table, n_right)
        check_memory(80 * shape[0] * shape[1], "The candidates", "Lower n_candidates")
        keys, rows = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)

        def search(block: slice) -> None:
            own = queries.indptr[block.start : block.stop + 1], queries.indices, queries.data
            scratch = np.zeros(n_right, np.float32), np.empty(n_right + 1, np.int32)
            postings = index.indptr, index.indices, index.data
            push_overlaps(*own, *postings, _BUDGET, *scratch, keys[block], rows[block])

        with Workers(self.n_jobs) as workers:
            workers.run(
                search, slices(len(anchors), _BLOCK), len(anchors) * min(_BUDGET, index.nnz)
            )
        found = np.column_stack([np.repeat(anchors, shape[1]), rows.ravel()])[rows.ravel() >= 0]
        return distinct_pairs(found, unordered=self.is_one_table)


def _tokens(fields: Sequence[Field], words: Matrix) -> Matrix:
    parts = [words]
    for number, field in enumerate(fields, start=1):
        sets = field.sets["triples"][field.codes]
        sets.indices ^= number * 40_503 % N_HASHES  # Other hashes for each field.
        parts.append(sets)
    joined = sparse.hstack(parts, format="csr")
    entries = (
        joined.data,
        (joined.indices % N_HASHES).astype(np.int32),
        joined.indptr.astype(np.int32),
    )
    return as_sets(sparse.csr_array(entries, shape=words.shape))


def pair_keys(pairs: Array) -> Array:
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


def distinct_pairs(pairs: Array, *, unordered: bool) -> Array:
    """Sorted. If `unordered`, the lower row is first, and no row is paired with itself."""
    if unordered:
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    keys = np.sort(pair_keys(pairs))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2**32))
