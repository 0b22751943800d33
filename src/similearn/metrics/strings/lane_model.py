"""Running the kernels that put a reference in each SIMD lane."""

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings.lane_rows import LANES, LARGEST_COST
from similearn._kernels.strings.scan import scan
from similearn._kernels.strings.tree_search import CHUNK, search
from similearn._utils.frozen import read_only_view
from similearn._utils.memory import CELLS_PER_CALL, cut_by_work
from similearn._utils.typing import Array

from .alphabet import Strings
from .operations import Operations
from .prefix_tree import Candidates, Tree
from .weights import Weights

#: The most floats in a query's profile, or in the rows that its search holds.
_WORKSPACE = 2**24


class LaneModel:
    """A lattice as `_kernels.strings.lane_rows` takes it. What is too long is left undone."""

    def __init__(
        self, summing: bool, per_symbol: bool, operations: Operations, weights: Weights
    ) -> None:
        operating, start, moves = map(read_only_view, weights)
        self._model = summing, per_symbol, operations.lookup, (operating, start, moves)
        self._summing, self._per_symbol, self._n_states = summing, per_symbol, len(start)

    def scan(self, queries: Strings, candidates: Candidates) -> Array:
        """Every cost, or infinity where it was left."""
        references, lengths = candidates.references, candidates.lengths
        out = np.full((len(queries), len(lengths)), np.inf)
        sizes = (queries.lengths + 1) * self._n_states
        chosen = np.flatnonzero(sizes * len(candidates.symbols) <= _WORKSPACE)
        if not (len(chosen) and len(lengths)):
            return out
        starts, contexts = references.strings.starts, references.contexts.codes
        texts = candidates.symbols, candidates.numbers, starts, contexts
        buffers, blocks = self._buffers(sizes[chosen].max(), candidates, 2), candidates.blocks
        rows, most = lengths[blocks[:, 0]] + 1, 4 * CELLS_PER_CALL // self._n_states
        for some in cut_by_work(rows * sizes[chosen].max(), most):
            for part in cut_by_work(sizes[chosen] * rows[some].sum(), most):
                scan(*self._model, queries.arrays, chosen[part], texts, blocks[some], buffers, out)
        return out

    def search(
        self, queries: Strings, candidates: Candidates, tree: Tree, keys: Array, rows: Array
    ) -> Array:
        """Fill the queries' heaps, and return those of the queries that were left."""
        lengths, depth, n_nodes = queries.lengths, tree[0][-1, 0] + 1, len(tree[1])
        sizes = (lengths + 1) * self._n_states
        fits = sizes * max(CHUNK * depth, len(candidates.symbols)) <= _WORKSPACE
        fits &= sizes * n_nodes <= 100 * CELLS_PER_CALL  # Else Ctrl-C could wait for long.
        if len(chosen := np.flatnonzero(fits)):
            size, levels = sizes[chosen].max(), (depth + 1, CHUNK)
            buffers = self._buffers(size, candidates, depth * CHUNK // LANES)
            ahead, fined = np.empty((2, depth, size))
            bounds = ahead, fined, np.empty(size), np.empty(size, np.intp)
            stack = np.zeros((*levels, 3), np.intp), np.empty(levels), np.empty(levels, np.intp)
            best, promise = np.empty((depth + 2) * size), np.empty(len(tree[0]))
            for part in cut_by_work(sizes[chosen] * n_nodes, 20 * CELLS_PER_CALL):
                task = queries.arrays, chosen[part], candidates.symbols, tree
                search(*self._model, *task, buffers, bounds, stack, best, promise, keys, rows)
        worst = keys[:, 0] * (lengths + depth if self._per_symbol else 1)
        return np.flatnonzero(~(worst < (LARGEST_COST - 1 if self._summing else np.inf)))

    def _buffers(
        self, size: int, candidates: Candidates, n_rows: int
    ) -> tuple[Array, Array, Array, Array]:
        """The profile, `n_rows` rows of a lattice, and scratch for weights and for offsets."""
        n_weights = LANES * self._n_states * (self._n_states + 4) + CHUNK
        rows, scratch = (
            aligned_zeros(1, length, np.float64)[0] for length in (LANES * size * n_rows, n_weights)
        )
        profile = np.empty(size * len(candidates.symbols))
        return profile, rows, scratch, np.zeros((4, CHUNK), np.intp)
