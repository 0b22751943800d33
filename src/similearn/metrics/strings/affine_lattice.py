"""The fast path for lattices that remember only the kind of the last step."""

from typing import Any, NamedTuple, Self

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings.pair_lanes import LANES, Buffers, sum_scripts, wide_sums
from similearn._utils.frozen import read_only_view
from similearn._utils.memory import CELLS_PER_CALL, cut_by_work
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY
from .operations import Operations
from .references import PairBatch
from .weights import Weights

#: After the three kinds of step: as the last kind it is the start, and as the next it is the end.
EDGE = 3


def kinds_of(operations: Operations) -> Array:
    """Each slot's kind of step."""
    is_paired = operations.is_match | operations.is_substitution
    kinds = is_paired, operations.is_deletion, operations.is_insertion
    return np.select(kinds, [BOTH, QUERY_ONLY, REFERENCE_ONLY], EDGE)


class AffineWeights(NamedTuple):
    """A weight, or a count, for each slot and for each kind of step after each other kind."""

    emits: Array
    follows: Array

    @classmethod
    def of(cls, kinds: Array, weights: Weights) -> Self | None:
        """Where there is one state, or one for each kind of step; else None."""
        operations, start, moves = weights
        if len(moves) > 1 or len(start) not in (1, 4):
            return None
        if len(start) == 4 and operations[kinds[:, None] != np.arange(4)].any():
            return None
        follows = np.empty((4, 4))
        follows[:EDGE], follows[EDGE] = moves[0, :EDGE], start
        follows[:, EDGE] *= operations[0].sum()
        return cls(operations.sum(axis=1), follows)

    def by_state(self, kinds: Array) -> Weights:
        """With a state for each kind of step."""
        moves = np.vstack([self.follows[:EDGE], np.zeros(4)])[None]
        return Weights(self.emits[:, None] * np.eye(4)[kinds], self.follows[EDGE], moves)

    def in_one_state(self) -> Weights:
        """Of counts."""
        moves = np.full((1, 1, 1), self.follows[:EDGE].sum())
        return Weights(self.emits[:, None], self.follows[EDGE].sum(keepdims=True), moves)


def totals_in_lanes(
    operations: Operations, weights: AffineWeights, batch: PairBatch, workers: Workers | None
) -> Array:
    """The log totals; NaN for two empty strings, and for a total of zero."""
    out, task = np.full(len(batch), np.nan), _task(operations, weights, batch)
    no_shares, no_counts = read_only_view(np.empty(0)), (np.empty(0), np.empty((4, 4)))

    def plain(chosen: Array) -> None:
        buffers = _buffers(batch.m[chosen].max(), 2)
        sum_scripts(*task, chosen, no_shares, buffers, np.empty(LANES), no_counts, out)

    def wide(chosen: Array) -> None:
        wide_sums(*task, chosen, _buffers(batch.m[chosen].max(), 2), out)

    for fill in (plain, wide):
        order = batch.in_lanes if fill is plain else batch.by_shape(np.flatnonzero(np.isnan(out)))
        work = batch.cells[order]
        parts = [order[part] for part in cut_by_work(work, CELLS_PER_CALL / (4 if workers else 1))]
        list(workers.map(fill, parts, 10 * work.sum()) if workers else map(fill, parts))
    return out


def counts_in_lanes(
    operations: Operations,
    weights: AffineWeights,
    batch: PairBatch,
    shares: Array,
    workers: Workers,
) -> tuple[Array, AffineWeights]:
    """The log totals, NaN for the pairs that do not fit; and the others' expected counts."""
    out, task = np.full(len(batch), np.nan), _task(operations, weights, batch)
    order, uses, turns = batch.in_lanes, np.zeros(len(operations)), np.zeros((4, 4))

    def count(part: slice) -> tuple[Array, Array]:
        chosen, counts = order[part], (np.zeros_like(uses), np.zeros_like(turns))
        buffers = _buffers(batch.m[chosen].max(), batch.n[chosen].max() + 1)
        sum_scripts(*task, chosen, shares, buffers, np.empty(LANES), counts, out)
        return counts

    # Each part has tables and counts of its own, which it must be long enough to repay.
    work = batch.cells[order]
    size = max(CELLS_PER_CALL / 50, 100 * work.max(initial=0), 10 * len(operations))
    for own in workers.map(count, cut_by_work(work, size), 10 * work.sum()):
        uses += own[0]
        turns += own[1]
    turns *= weights.follows
    uses[0] = turns[:, EDGE].sum()
    return out, AffineWeights(uses, turns)


def _task(
    operations: Operations, weights: AffineWeights, batch: PairBatch
) -> tuple[Any, Array, Array, Any, Array]:
    emits, follows = map(read_only_view, weights)
    return operations.lookup, emits, follows, batch.texts, batch.pairs


def _buffers(longest_query: int, n_rows: int) -> Buffers:
    width = LANES * (longest_query + 1)
    size = width * n_rows
    cells, table, rows = (aligned_zeros(1, n, np.float64)[0] for n in (3 * size, size, 5 * width))
    return cells, np.zeros(size, np.int32), table, rows, np.zeros((4, LANES), np.intp)
