"""Weighted edit lattices with states, in which the stochastic edit models are all written."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings import forward_backward
from similearn._kernels.strings.cheapest import trace_rows
from similearn._utils.frozen import read_only_view
from similearn._utils.memory import check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY
from .alphabet import Strings
from .base import CELLS_PER_CALL, cut_by_work
from .operations import Operations

MAX_STATES = 64
#: A forward table of more cells than this is kept in stretches.
_CELLS_KEPT = 2**18


class References:
    """Encoded references, with a context for each position from 0 to the length."""

    def __init__(self, strings: Strings, contexts: Strings | None = None) -> None:
        if contexts is None:
            size = len(strings.codes) + len(strings)
            contexts = Strings(
                np.zeros(size, np.int32), strings.starts + np.arange(len(strings) + 1)
            )
        self.strings, self.contexts, self.shape = strings, contexts, strings.shape

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.strings[rows], self.contexts[rows])

    def _stack_with(self, parts: Sequence[Self]) -> Self:
        strings = self.strings._stack_with([part.strings for part in parts])
        return type(self)(strings, strings._stack_with([part.contexts for part in parts]))


class Weights(NamedTuple):
    """The weights of a lattice; or anything with an entry for each, such as expected counts.

    Attributes
    ----------
    operations : array of shape (n_slots, n_states)
        Slot 0 is for ending in that state.
    start : array of shape (n_states,)
    moves : array of shape (n_contexts, n_states, n_states)
    """

    operations: Array
    start: Array
    moves: Array

    @classmethod
    def memoryless(cls, values: Array, unit: float = 1.0) -> Self:
        return cls(values[:, None], np.full(1, unit), np.full((1, 1, 1), unit))

    def flat(self) -> Array:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: Array) -> Self:
        """The inverse of `flat`."""
        parts = np.split(flat, np.cumsum([part.size for part in self])[:-1])
        return type(self)(*(new.reshape(old.shape) for new, old in zip(parts, self, strict=True)))


class Lattice:
    """Sums over the edit scripts of pairs of strings. See `_kernels.strings.forward_backward`."""

    def __init__(self, operations: Operations, weights: Weights) -> None:
        self.operations = operations
        self.weights = Weights(*(read_only_view(part, np.float64) for part in weights))
        self.n_states = n = self.weights.start.size
        shapes = [part.shape for part in self.weights]
        if not 1 <= n <= MAX_STATES or shapes != [
            (len(operations), n),
            (n,),
            (*shapes[2][:1], n, n),
        ]:
            raise ValueError(f"Weights of shapes {shapes} do not fit {len(operations)} operations.")
        if not all(part.size and ((part >= 0) & (part < np.inf)).all() for part in self.weights):
            raise ValueError("The weights must be finite and not negative.")

    def log_totals(self, queries: Strings, references: References, pairs: Array) -> Array:
        """For (query row, reference row) pairs, the log of the total weight of their scripts."""
        batch, pairs, lengths = self._batch(queries, references, pairs)
        buffers, out = self._tables(2 * (lengths[:, 0].max(initial=0) + 2)), np.empty(len(pairs))
        for part in cut_by_work(self._work(lengths)):
            forward_backward.log_totals(
                self.operations.lookup, self._padded, batch, pairs[part], *buffers, out[part]
            )
        return out

    def expected_counts(
        self,
        queries: Strings,
        references: References,
        pairs: Array,
        shares: Array,
        workers: Workers,
    ) -> tuple[Array, Weights]:
        """`log_totals`, and the gradient of `shares @ log_totals` in the logs of the weights."""
        batch, pairs, lengths = self._batch(queries, references, pairs)
        shares, out = read_only_view(shares, np.float64), np.empty(len(pairs))
        model, reversed_moves = self._padded, _pad(self.weights.moves.transpose(0, 2, 1))

        def count(part: slice) -> list[Array]:
            m, n = (lengths[part] + 2).T
            rows = np.minimum(n, np.maximum(_CELLS_KEPT // m, np.sqrt(n).astype(int) + 2))
            forward = self._tables((rows * m).max())
            beta, onward, scales = self._tables(2 * m.max())
            saved, _, saved_scales = self._tables(((n // rows + 1) * m).max())
            counts = tuple(_pad(np.zeros_like(part)) for part in self.weights)
            forward_backward.add_counts(
                self.operations.lookup, model, reversed_moves, batch, pairs[part], shares[part],
                forward, (beta, onward, scales), (saved, saved_scales), counts, out[part],
            )  # fmt: skip
            return [part[..., : self.n_states] for part in counts]

        work, totals = self._work(lengths), Weights(*map(np.zeros_like, self.weights))
        # Each part has counts of its own, so a large model takes large parts.
        size = max(CELLS_PER_CALL / 50, 4 * sum(part.size for part in model))
        for counts in workers.map(count, cut_by_work(work, size), 30 * work.sum()):
            for total, part in zip(totals, counts, strict=True):
                total += part
        return out, totals._replace(moves=totals.moves * self.weights.moves)

    @cached_property
    def costs(self) -> Weights:
        with np.errstate(divide="ignore"):
            return Weights(*(0.0 - np.log(part) for part in self.weights))

    @cached_property
    def _padded(self) -> tuple[Array, ...]:
        return tuple(map(_pad, self.weights))

    def _batch(
        self, queries: Strings, references: References, pairs: Array
    ) -> tuple[tuple[Array, ...], Array, Array]:
        pairs = read_only_view(pairs, np.intp)
        lengths = np.c_[queries.lengths[pairs[:, 0]], references.strings.lengths[pairs[:, 1]]]
        return (
            (*queries.arrays, *references.strings.arrays, references.contexts.codes),
            pairs,
            lengths,
        )

    def _work(self, lengths: Array) -> Array:
        return (lengths[:, 0] + 1) * (lengths[:, 1] + 1) * (1 + self.n_states**2 // 32)

    def _tables(self, n_cells: int) -> tuple[Array, Array, Array]:
        size = int(n_cells) * self._padded[1].size
        check_memory(16 * size, "The lattice of the longest strings", "Cut them into pieces")
        first, second = aligned_zeros(2, size, np.float64)
        return first, second, np.zeros(n_cells, np.int32)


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
