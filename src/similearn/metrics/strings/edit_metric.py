"""What the edit distances share: scoring many references at once, and searching among them."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from similearn._kernels.nearest import push_block
from similearn._kernels.simd import aligned_zeros
from similearn._kernels.strings.candidates import CHUNK, LANES, LARGEST_COST, scan, search
from similearn._utils.frozen import read_only_view
from similearn._utils.typing import Array, Items
from similearn.metrics.base import Searcher

from .alignment import Alignment
from .alphabet import Alphabet, String, Strings, check_strings
from .base import CELLS_PER_CALL, StringMetric, cut_by_work
from .lattice import References, Weights, cheapest_path
from .operations import Operations
from .prefix_tree import Candidates

#: The most floats in a query's profile, or in the rows that its search holds.
_WORKSPACE = 2**24


class EditMetric(StringMetric):
    """A cost from an edit lattice: minus the log of its total weight, or its cheapest script."""

    non_negative = True
    per_symbol = False
    operations: Operations
    _summing: ClassVar[bool]

    @property
    @abstractmethod
    def _costs(self) -> Weights: ...

    @property
    @abstractmethod
    def _weights(self) -> Weights:
        """As `_kernels.strings.candidates` takes them."""

    @abstractmethod
    def _listed(self, queries: Strings, references: References, pairs: Array) -> Array:
        """The values of (query row, reference row) pairs, for strings of any length."""

    def align(self, query: Any, reference: Any) -> Alignment:
        """The cheapest edit script, as an explanation."""
        both, strings = self._encode_two(query, reference)
        last = self._with_contexts(strings[1:], both[1:])
        path = cheapest_path(self.operations, self._costs, strings[:1], last)
        return Alignment._of_path(both[0], both[1], *path)

    @property
    def _alphabet(self) -> Alphabet:
        return self.operations.alphabet

    def _with_contexts(self, strings: Strings, items: list[String]) -> References:
        return References(strings)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Strings | References:
        items = check_strings(items, "queries" if query else "references")
        strings = self._alphabet.encode(items)
        return strings if query else self._with_contexts(strings, items)

    def _paired(self, queries: Strings, references: References) -> Array:
        return self._listed(queries, references, np.arange(len(queries)).repeat(2).reshape(-1, 2))

    def _pairwise(self, queries: Strings, references: References) -> Array:
        return self._scan(queries, Candidates(references))

    def _searcher(self, references: References) -> Searcher:
        candidates = Candidates(references)
        return partial(self._search, candidates, candidates.tree)

    def _scan(self, queries: Strings, candidates: Candidates) -> Array:
        references, lengths = candidates.references, candidates.lengths
        out = np.full((len(queries), len(lengths)), np.inf)
        sizes = (queries.lengths + 1) * len(self._weights.start)
        chosen = np.flatnonzero(sizes * len(candidates.symbols) <= _WORKSPACE)
        if len(chosen) and len(lengths):
            arrays = candidates.symbols, candidates.numbers, references.strings.starts
            arrays_and_contexts = (*arrays, references.contexts.codes)
            buffers, blocks = self._buffers(sizes[chosen].max(), candidates, 2), candidates.blocks
            rows, most = lengths[blocks[:, 0]] + 1, 4 * CELLS_PER_CALL
            for some in cut_by_work(rows * sizes[chosen].max(), most):
                for part in cut_by_work(sizes[chosen] * rows[some].sum(), most):
                    scan(
                        *self._call(queries),
                        chosen[part],
                        arrays_and_contexts,
                        blocks[some],
                        buffers,
                        out,
                    )
        if np.isinf(out.max(initial=0)):  # Too long for the lanes.
            left = np.isinf(out)
            out[left] = self._listed(queries, references, np.argwhere(left))
        return out

    def _search(
        self,
        candidates: Candidates,
        tree: tuple[Array, ...],
        queries: Strings,
        keys: Array,
        rows: Array,
    ) -> None:
        sizes = (queries.lengths + 1) * len(self._weights.start)
        depth, n_nodes = tree[0][-1, 0] + 1, len(tree[1])
        fits = sizes * max(CHUNK * depth, len(candidates.symbols)) <= _WORKSPACE
        fits &= sizes * n_nodes <= 100 * CELLS_PER_CALL  # Else Ctrl-C could wait for long.
        if len(chosen := np.flatnonzero(fits)):
            size = sizes[chosen].max()
            buffers = self._buffers(size, candidates, depth * CHUNK // LANES)
            stack = (
                np.empty(depth * size), np.empty((depth + 1) * size), np.empty(len(tree[0])),
                np.empty((depth + 1, CHUNK)), np.empty((depth + 1, CHUNK, 3), np.intp),
                np.empty((depth + 1, 2), np.intp),
            )  # fmt: skip
            for part in cut_by_work(sizes[chosen] * n_nodes, 20 * CELLS_PER_CALL):
                search(
                    *self._call(queries),
                    chosen[part],
                    candidates.symbols,
                    tree,
                    buffers,
                    stack,
                    keys,
                    rows,
                )
        worst = keys[:, 0] * (queries.lengths + depth if self.per_symbol else 1)
        for query in np.flatnonzero(~(worst < (LARGEST_COST - 1 if self._summing else np.inf))):
            one = slice(query, query + 1)
            keys[one], rows[one] = np.inf, -1
            push_block(self._checked(self._scan(queries[one], candidates)), 0, keys[one], rows[one])

    def _call(self, queries: Strings) -> tuple[Any, ...]:
        model = tuple(read_only_view(part) for part in self._weights)
        return self._summing, self.per_symbol, self.operations.lookup, model, queries.arrays

    def _buffers(self, size: int, candidates: Candidates, n_rows: int) -> tuple[Array, ...]:
        """The profile, `n_rows` rows of a lattice, and scratch for weights and for offsets."""
        n_states = len(self._weights.start)
        scratch = aligned_zeros(1, LANES * n_states * (n_states + 4) + CHUNK, np.float64)[0]
        rows = aligned_zeros(1, LANES * size * n_rows, np.float64)[0]
        return (
            np.empty(size * len(candidates.symbols)),
            rows,
            scratch,
            np.zeros((4, CHUNK), np.intp),
        )
