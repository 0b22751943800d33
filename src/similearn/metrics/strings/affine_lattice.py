"""The fast path for lattices that remember only the kind of the last step."""

from typing import NamedTuple, Self

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings.pair_lanes import LANES, sum_scripts
from similearn._utils.frozen import read_only_view
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY
from .base import CELLS_PER_CALL, cut_by_work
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


def sum_in_lanes(
    operations: Operations,
    weights: AffineWeights,
    batch: PairBatch,
    shares: Array,
    workers: Workers | None,
) -> tuple[Array, AffineWeights]:
    """The log totals, NaN for pairs that do not fit; and with `shares`, the others' counts."""
    out, order = np.full(len(batch), np.nan), batch.in_lanes
    model = operations.lookup, read_only_view(weights.emits), read_only_view(weights.follows)
    m, n = batch.m[order] + 1, batch.n[order] + 1

    def count(part: slice) -> tuple[Array, Array]:
        width = LANES * m[part].max()
        size = width * (n[part].max() if len(shares) else 2)
        cells, table, rows, totals = (
            aligned_zeros(1, length, np.float64)[0] for length in (3 * size, size, 5 * width, LANES)
        )
        buffers = cells, np.zeros(size, np.int32), table, rows, np.zeros((4, LANES), np.intp)
        counts = np.zeros(len(operations) if len(shares) else 0), np.zeros((4, 4))
        chosen = order[part]
        sum_scripts(*model, batch.texts, batch.pairs, chosen, shares, buffers, totals, counts, out)
        return counts

    # Each part has tables and counts of its own, which it must be long enough to repay.
    work = m * n
    size = max(CELLS_PER_CALL / 50, 100 * work.max(initial=0), 10 * len(operations))
    parts = cut_by_work(work, size if len(shares) else CELLS_PER_CALL)
    uses, turns = np.zeros(len(operations) if len(shares) else 0), np.zeros((4, 4))
    for own in workers.map(count, parts, 10 * work.sum()) if workers else map(count, parts):
        uses += own[0]
        turns += own[1]
    turns *= weights.follows
    uses[:1] = turns[:, EDGE].sum()
    return out, AffineWeights(uses, turns)
