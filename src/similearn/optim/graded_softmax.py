"""The softmax loss of a block of queries, over every document or over a mined pool of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from similearn._kernels.graded_softmax import graded_softmax
from similearn._kernels.nearest import push_block
from similearn._kernels.simd import aligned_zeros
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Matrix

#: Rows for the queries of a block and for all the documents, whose inner products are scores.
Product = tuple[Matrix, Matrix]
_SCAN = 4096
#: A pool remembers the impostors of this many scans, or old ones would keep coming back.
_SCANS_KEPT = 4


class Judgements(NamedTuple):
    """Query i's are at `offsets[i]:offsets[i + 1]`, by rising grade; the last is above zero.

    The weight of a relevant document multiplies its loss. That of a document of grade 0 is how
    many documents it counts as, where one that is not listed counts as one.
    """

    offsets: Array
    documents: Array
    grades: Array
    weights: Array

    def of(self, queries: slice) -> "Judgements":
        offsets = self.offsets[queries.start : queries.stop + 1]
        return Judgements(offsets - offsets[0], *(a[offsets[0] : offsets[-1]] for a in self[1:]))


def products(left: Matrix, right: Matrix) -> Array:
    return np.ascontiguousarray(safe_sparse_dot(left, right.T, dense_output=True))


class QueryBlock:
    """Queries that are scored against the same `pool` of documents: all, until `mine` is called."""

    def __init__(self, rows: slice, judgements: Judgements, n_documents: int) -> None:
        self.rows, self.judgements, self._n_documents = rows, judgements.of(rows), n_documents
        self.pool: Any = slice(None)
        #: Of each judgement, its document's place in the pool, and its query's in the block.
        self.columns = self.judgements.documents
        sizes = np.diff(self.judgements.offsets)
        self.owners, self._longest = np.repeat(np.arange(len(sizes)), sizes), sizes.max()
        self._impostors: list[Array] = []
        #: The pool ends in a sample, of which each document counts as many for each query.
        self.n_sampled = 0
        self.log_counts = np.zeros((rows.stop - rows.start, 1))

    def losses(self, scores: Array) -> Array:
        """Each query's loss. Its `scores` against the pool are overwritten with the slopes."""
        offsets, _, grades, weights = self.judgements
        if self.n_sampled:
            scores[:, -self.n_sampled :] += self.log_counts.astype(scores.dtype)
        losses, notes = np.empty(len(scores)), np.empty((3, self._longest))
        row, spare = aligned_zeros(2, scores.shape[1], scores.dtype)
        graded_softmax(scores, offsets, self.columns, grades, weights, losses, row, spare, notes)
        return losses

    def ndcg(self, scores: Array, depth: int) -> Array:
        """Each query's, of its `depth` highest `scores` against the pool, with grades as gains."""
        gains, places = np.zeros(scores.shape), (self.owners, self.columns)
        gains[places] = self.judgements.grades
        costs = -scores
        costs[places] = np.where(self.judgements.weights > 0, costs[places], np.inf)
        depth = min(depth, scores.shape[1])
        top = np.argpartition(costs, depth - 1)[:, :depth]
        top = np.take_along_axis(top, np.argsort(np.take_along_axis(costs, top, 1)), 1)
        discounts = 1 / np.log2(np.arange(depth) + 2)
        ideal = -np.sort(-gains)[:, :depth] @ discounts
        return np.take_along_axis(gains, top, 1) @ discounts / ideal

    def mine(
        self, parts: Sequence[Product], impostors: Array, log_unjudged: Array, n_sampled: int
    ) -> None:
        """Pool the judged documents, each query's best unjudged ones, and a sample of the rest.

        For each query, the sample is weighted to stand for exactly the rest's share of the
        softmax. So at these scores, the sum of `parts`, the loss is that over all the documents.
        `impostors` and `log_unjudged` are the result of a scan at them.
        """
        documents, owners = self.judgements.documents, self.owners
        self._impostors = [impostors[impostors >= 0], *self._impostors][:_SCANS_KEPT]
        listed = np.unique(np.concatenate([documents, *self._impostors]))
        # The same draws each time, so that the pool can settle.
        size = min(self._n_documents, n_sampled + len(listed))
        draws = np.random.default_rng(self.rows.start).random(2 * size) * self._n_documents
        draws = draws.astype(np.intp)
        sample = np.unique(draws[~np.isin(draws, listed)][:n_sampled])
        self.pool, self.columns = np.r_[listed, sample], np.searchsorted(listed, documents)
        self.n_sampled = len(sample)
        if len(sample):
            scores = _add_up(parts, self.pool).astype(np.float64)
            scores[owners, self.columns] = -np.inf
            shares = np.exp(np.clip(scores - log_unjudged[:, None], -600, 0))
            rest = np.maximum(1 - shares[:, : len(listed)].sum(axis=1), 1e-300)
            counts = rest / shares[:, len(listed) :].sum(axis=1)
            # Where the pool holds nearly everything, `rest` is rounding, and must not be magnified.
            most = np.where(rest > 1e-4, np.inf, self._n_documents)
            self.log_counts = np.log(np.clip(counts, 1, most))[:, None]


class Scorer:
    """The dense work on a block, done on the CPU."""

    def pulls(
        self, block: QueryBlock, left: Array, right: Array, fixed: Array | None = None, *,
        both: bool = False,
    ) -> tuple[float, Array, Array | None]:  # fmt: skip
        """The loss of the scores `left` @ `right[pool]`ᵀ + `fixed`, and its gradient in `left`.

        With `both`, also its gradient in the pool's rows of `right`.
        """
        pool = right[block.pool]
        slopes = left @ pool.T
        if fixed is not None:
            slopes += fixed
        value = block.losses(slopes).sum()
        return value, slopes @ pool, slopes.T @ left if both else None

    def scan(self, block: QueryBlock, parts: Sequence[Product], k: int) -> tuple[Array, Array]:
        """Of each query's unjudged documents, the k of highest score, and log Σ exp over all."""
        documents, owners, n_queries = (
            block.judgements.documents,
            block.owners,
            len(block.log_counts),
        )
        keys, best = np.full((n_queries, k), np.inf), np.full((n_queries, k), -1, np.intp)
        log_sums = np.full(n_queries, -np.inf)
        negated = [(-left, right) for left, right in parts]
        for chunk in slices(parts[0][1].shape[0], _SCAN):
            costs = _add_up(negated, chunk)
            here = (documents >= chunk.start) & (documents < chunk.stop)
            costs[owners[here], documents[here] - chunk.start] = np.inf
            push_block(costs, chunk.start, keys, best)
            least = np.minimum(costs.min(axis=1, keepdims=True), 1e30)
            np.maximum(np.subtract(least, costs, out=costs), -60, out=costs)
            sums = np.exp(costs, out=costs).sum(axis=1).astype(np.float64)
            log_sums = np.logaddexp(log_sums, np.log(sums) - least[:, 0])
        return best, log_sums


def _add_up(parts: Sequence[Product], documents: Any) -> Array:
    first, *others = (products(left, right[documents]) for left, right in parts)
    for scores in others:
        first += scores
    return first
