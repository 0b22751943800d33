"""Weighted edit lattices with states, in which the stochastic edit models are all written."""

from functools import cached_property

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings import forward_backward
from similearn._kernels.strings.cheapest import trace_rows
from similearn._utils.frozen import read_only_view
from similearn._utils.memory import CELLS_PER_CALL, check_memory, cut_by_work, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .affine_lattice import AffineWeights, counts_in_lanes, kinds_of, totals_in_lanes
from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY
from .alphabet import Strings
from .operations import Operations
from .references import PairBatch, References
from .weights import Weights

MAX_STATES = 64
#: A forward table of more cells than this is kept in stretches.
_CELLS_KEPT = 2**18


class Lattice:
    """Sums over the edit scripts of pairs of strings. See `_kernels.strings.forward_backward`."""

    def __init__(self, operations: Operations, weights: Weights) -> None:
        self.operations = operations
        self.weights = Weights(*(read_only_view(part, np.float64) for part in weights))
        self.n_states = n = self.weights.start.size
        shapes = [part.shape for part in self.weights]
        expected = [(len(operations), n), (n,), (*shapes[2][:1], n, n)]
        if not 1 <= n <= MAX_STATES or shapes != expected:
            raise ValueError(f"Weights of shapes {shapes} do not fit {len(operations)} operations.")
        if not all(part.size and ((part >= 0) & (part < np.inf)).all() for part in self.weights):
            raise ValueError("The weights must be finite and not negative.")

    def log_totals(self, batch: PairBatch, workers: Workers | None = None) -> Array:
        """For each pair, the log of the total weight of its scripts."""
        if self._affine is None:
            return self._scaled_totals(batch, workers)
        out = totals_in_lanes(self.operations, self._affine, batch, workers)
        if (left := np.isnan(out)).any():
            out[left] = self._scaled_totals(batch[left], workers)
        return out

    def expected_counts(
        self, batch: PairBatch, shares: Array, workers: Workers
    ) -> tuple[Array, Weights]:
        """`log_totals`, and the gradient of `shares @ log_totals` in the logs of the weights."""
        if self._affine is None or not len(batch):
            return self._scaled_counts(batch, shares, workers)
        size = abs(shares).max() or 1.0  # The lanes have no range to spare for the shares.
        scaled = read_only_view(shares / size, np.float64)
        out, found = counts_in_lanes(self.operations, self._affine, batch, scaled, workers)
        counts = found.in_one_state() if self.n_states == 1 else found.by_state(self._kinds)
        flat = size * counts.flat()
        if (left := np.isnan(out)).any():
            out[left], others = self._scaled_counts(batch[left], shares[left], workers)
            flat += others.flat()
        return out, counts.like(flat)

    def _scaled_totals(self, batch: PairBatch, workers: Workers | None) -> Array:
        out, work = np.empty(len(batch)), self._work(batch)
        model = self.operations.lookup, self._padded, _arrays(batch)

        def fill(part: slice) -> None:
            buffers = self._tables(2 * (batch.m[part].max() + 2))
            forward_backward.log_totals(*model, batch.pairs[part], *buffers, out[part])

        parts = cut_by_work(work, CELLS_PER_CALL / 5)
        list(workers.map(fill, parts, 30 * work.sum()) if workers else map(fill, parts))
        return out

    def _scaled_counts(
        self, batch: PairBatch, shares: Array, workers: Workers
    ) -> tuple[Array, Weights]:
        shares, out = read_only_view(shares, np.float64), np.empty(len(batch))
        reversed_moves = _pad(self.weights.moves.transpose(0, 2, 1))
        model = self.operations.lookup, self._padded, reversed_moves, _arrays(batch)

        def count(part: slice) -> list[Array]:
            m, n = batch.m[part] + 2, batch.n[part] + 2
            rows = np.minimum(n, np.maximum(_CELLS_KEPT // m, np.sqrt(n).astype(int) + 2))
            saved, _, saved_scales = self._tables(((n // rows + 1) * m).max())
            tables = self._tables((rows * m).max()), self._tables(2 * m.max())
            counts = _padded(Weights(*map(np.zeros_like, self.weights)))
            pairs = batch.pairs[part], shares[part]
            forward_backward.add_counts(
                *model, *pairs, *tables, (saved, saved_scales), counts, out[part]
            )
            return [part[..., : self.n_states] for part in counts]

        work, totals = self._work(batch), Weights(*map(np.zeros_like, self.weights))
        # Each part has counts of its own, so a large model takes large parts.
        size = max(CELLS_PER_CALL / 50, 4 * sum(part.size for part in self._padded))
        for counts in workers.map(count, cut_by_work(work, size), 30 * work.sum()):
            for total, part in zip(totals, counts, strict=True):
                total += part
        return out, totals._replace(moves=totals.moves * self.weights.moves)

    @cached_property
    def _kinds(self) -> Array:
        return kinds_of(self.operations)

    @cached_property
    def _affine(self) -> AffineWeights | None:
        return AffineWeights.of(self._kinds, self.weights)

    @cached_property
    def costs(self) -> Weights:
        with np.errstate(divide="ignore"):
            return Weights(*(0.0 - np.log(part) for part in self.weights))

    @cached_property
    def _padded(self) -> forward_backward.Model:
        return _padded(self.weights)

    def _work(self, batch: PairBatch) -> Array:
        return batch.cells * (1 + self.n_states**2 // 32)

    def _tables(self, n_cells: int) -> tuple[Array, Array, Array]:
        size = int(n_cells) * self._padded[1].size
        check_memory(16 * size, "The lattice of the longest strings", "Cut them into pieces")
        first, second = aligned_zeros(2, size, np.float64)
        return first, second, np.zeros(n_cells, np.int32)


def _arrays(batch: PairBatch) -> tuple[Array, Array, Array, Array, Array]:
    return *batch.texts, batch.references.contexts.codes


def _padded(weights: Weights) -> forward_backward.Model:
    return _pad(weights.operations), _pad(weights.start), _pad(weights.moves)


def _pad(array: Array) -> Array:
    """With the states in whole SIMD vectors."""
    padded = aligned_zeros(array.size // array.shape[-1], array.shape[-1], np.float64)
    padded = padded.reshape(*array.shape[:-1], -1)
    padded[..., : array.shape[-1]] = array
    return padded


def cheapest_path(
    operations: Operations, costs: Weights, query: Strings, reference: References
) -> tuple[list[int], list[float], float]:
    """For one pair: the steps, the cost of each with the move after it, and the total cost."""
    x, y, contexts = query.codes, reference.strings.codes, reference.contexts.codes
    shape = len(y) + 1, len(x) + 1, len(costs.start)
    check_memory(np.prod(shape, dtype=float), "Aligning these strings", "Cut them into pieces")
    rows, choices = np.empty((2, *shape[1:])), np.zeros(shape, np.uint8)
    model = tuple(read_only_view(part, np.float64) for part in costs)
    for part in slices(shape[0], CELLS_PER_CALL // (shape[1] * shape[2] ** 2)):
        trace_rows(operations.lookup, model, x, y, contexts, part.start, part.stop, rows, choices)
    totals = rows[len(y) % 2, -1] + costs.operations[0]
    if totals.min() == np.inf:
        raise ValueError("No edit script turns this query into this reference under the model.")
    i, j, following, path = len(y), len(x), int(totals.argmin()), []
    while i or j:
        state, step = divmod(int(choices[i, j, following]), 3)
        u, v = x[j - 1] if step != REFERENCE_ONLY else 0, y[i - 1] if step != QUERY_ONLY else 0
        path.append((step, u, v, state, contexts[i], following))
        i, j = i - (step in (BOTH, REFERENCE_ONLY)), j - (step in (BOTH, QUERY_ONLY))
        following = state
    steps, us, vs, states, places, nexts = np.array(path[::-1], np.intp).reshape(-1, 6).T
    values = costs.operations[operations.slots(us, vs), states] + costs.moves[places, states, nexts]
    return steps.tolist(), values.tolist(), float(totals.min())
