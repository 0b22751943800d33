"""What the edit distances share: scoring many references at once, and searching among them."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from similearn._kernels.nearest import push_block
from similearn._utils.memory import BLOCK_ENTRIES, slices
from similearn._utils.typing import Array, Items
from similearn.metrics.base import Searcher

from .alignment import Alignment
from .alphabet import Alphabet, String, Strings, check_strings
from .base import StringMetric
from .lane_model import LaneModel
from .lattice import cheapest_path
from .operations import Operations
from .prefix_tree import Candidates, Tree
from .references import PairBatch, References
from .weights import Weights

#: Longer references share few prefixes and get weak bounds, so they are scanned.
_LONGEST_IN_TREE = 48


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
        """As `_kernels.strings.lane_rows` takes them."""

    @abstractmethod
    def _listed(self, batch: PairBatch) -> Array:
        """The values of pairs, for strings of any length."""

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
        return self._listed(PairBatch.aligned(queries, references))

    def _pairwise(self, queries: Strings, references: References) -> Array:
        return self._scan(queries, Candidates(references))

    def _searcher(self, references: References) -> Searcher:
        is_short, parts = references.strings.lengths <= _LONGEST_IN_TREE, []
        for rows, has_tree in (np.flatnonzero(is_short), True), (np.flatnonzero(~is_short), False):
            if len(rows):
                candidates = Candidates(references if is_short.all() else references[rows])
                tree = candidates.tree(len(self._weights.start)) if has_tree else None
                parts.append((rows, partial(self._search, candidates, tree)))
        return parts[0][1] if len(parts) == 1 else partial(_search_parts, parts)

    @cached_property
    def _lanes(self) -> LaneModel:
        return LaneModel(self._summing, self.per_symbol, self.operations, self._weights)

    def _scan(self, queries: Strings, candidates: Candidates) -> Array:
        out = self._lanes.scan(queries, candidates)
        if np.isinf(out.max(initial=0)):
            left = np.isinf(out)
            out[left] = self._listed(PairBatch(queries, candidates.references, np.argwhere(left)))
        return out

    def _search(
        self, candidates: Candidates, tree: Tree | None, queries: Strings, keys: Array, rows: Array
    ) -> None:
        left = np.arange(len(queries))
        if tree is not None:
            left = self._lanes.search(queries, candidates, tree, keys, rows)
        for part in slices(len(left), BLOCK_ENTRIES // len(candidates.lengths)):
            some = left[part]
            heaps = np.full_like(keys[some], np.inf), np.full_like(rows[some], -1)
            push_block(self._checked(self._scan(queries[some], candidates)), 0, *heaps)
            keys[some], rows[some] = heaps


def _search_parts(
    parts: Sequence[tuple[Array, Searcher]], queries: Strings, keys: Array, rows: Array
) -> None:
    """The best over several sets of references, each given with its rows in the whole."""
    found = []
    for members, search in parts:
        shape = len(keys), min(keys.shape[1], len(members))
        own_keys, own_rows = np.full(shape, np.inf), np.full(shape, -1, np.intp)
        search(queries, own_keys, own_rows)
        found.append((own_keys, members[own_rows]))
    all_keys, all_rows = map(np.hstack, zip(*found, strict=True))
    best = np.lexsort((all_rows, all_keys))[:, : keys.shape[1]]
    keys[:], rows[:] = np.take_along_axis(all_keys, best, 1), np.take_along_axis(all_rows, best, 1)
