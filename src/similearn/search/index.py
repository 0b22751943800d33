"""Exact search among references, a block at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from similearn._utils.frozen import Frozen
from similearn._utils.items import check_column_order, concatenate, count, take
from similearn._utils.memory import BLOCK_ENTRIES, check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count
from similearn.metrics import Metric
from similearn.metrics.base import Searcher

from .parts import without_selves

_REFERENCE_BLOCK = BLOCK_ENTRIES // Metric._query_block
#: About how many queries it takes to win back the time of building a prefix tree.
_REPAYS_INDEX = 16


def check_k(k: int, n_queries: int, n_references: int, *, own: bool) -> None:
    """With `own`, the queries are the references, and none may find itself."""
    if check_count(k, "k") > n_references - own:
        raise ValueError(
            f"Asked for {k} neighbours, but there are only {max(0, n_references - own)} "
            f"candidates (n_samples = {n_references}). Ask for fewer."
        )
    check_memory(
        48 * n_queries * (k + own), f"{k} neighbours of {n_queries} queries", "Ask for fewer"
    )


class ReferenceIndex(Frozen):
    """References, encoded once by a metric for any number of searches.

    Where `queries` is None, the references query each other and none finds itself.
    """

    def __init__(self, metric: Metric, items: Items, info: Items = None) -> None:
        self.metric, self.items, self.info = metric, items, info
        self._encoded = metric._encode_side(items, info, query=False)

    def __len__(self) -> int:
        return count(self._encoded)

    def extended(self, items: Items, info: Items = None) -> Self:
        """A new index with `items` after the present ones, which are not encoded again."""
        known = self.info
        if (info is None) != (known is None):
            if not self.metric._info_is_optional:
                raise ValueError("Give reference_info for all the references or for none.")
            known = [None] * len(self) if known is None else known
            info = [None] * count(items) if info is None else info
        added = self.metric._encode_side(items, info, query=False)
        if self.metric.input_kind == "vector" and items.shape[1] != self.items.shape[1]:
            raise ValueError(f"New references must have {self.items.shape[1]} features.")
        index = object.__new__(type(self))
        index.metric, index.items = self.metric, concatenate([self.items, items])
        index.info = None if info is None else concatenate([known, info])
        index._encoded = concatenate([self._encoded, added])
        return index

    def best(
        self,
        queries: Items,
        k: int,
        query_info: Items = None,
        n_jobs: int | None = -1,
        *,
        once: bool = False,
    ) -> tuple[Array, Array]:
        """The values and rows of each query's k closest references.

        With `once`, no search will follow, so a few queries do without the metric's own index.
        """
        own = queries is None
        check_k(k, len(self) if own else count(queries), len(self), own=own)
        queries, query_info = self._queries(queries, query_info)
        shape = count(queries), k + own
        keys, rows = np.full(shape, np.inf), np.full(shape, -1, np.intp)
        searcher = None if once and shape[0] < _REPAYS_INDEX else self._searcher
        push = searcher or self._scanner()

        def search(block: slice) -> None:
            push(self._encode_queries(queries, query_info, block), keys[block], rows[block])

        width = getattr(self._encoded, "shape", (0, 100))[-1]
        blocks = slices(shape[0], self.metric._query_block)
        workers = Workers(n_jobs if self.metric._thread_safe else 1)
        if searcher and shape[0] == 1:  # Setting up threads would take a fifth of the time.
            search(slice(0, 1))
        else:
            with workers:
                workers.run(search, blocks, shape[0] * len(self) * width)
        self.metric._checked(keys)
        order = np.lexsort((rows, keys))
        keys, rows = np.take_along_axis(keys, order, 1), np.take_along_axis(rows, order, 1)
        if own:
            keys, rows = without_selves((keys, rows))
        return self.metric._values_of_keys(keys), rows

    def blocks(self, queries: Items, query_info: Items = None) -> Iterator[tuple[slice, Array]]:
        """Slices of the queries, each with its values against every reference."""
        queries, query_info = self._queries(queries, query_info)
        for block in slices(count(queries), BLOCK_ENTRIES // max(1, len(self))):
            encoded = self._encode_queries(queries, query_info, block)
            yield block, self.metric._checked(self.metric._pairwise(encoded, self._encoded))

    @cached_property
    def _searcher(self) -> Searcher | None:
        return self.metric._searcher(self._encoded)

    def _scanner(self) -> Searcher:
        parts = [(p.start, take(self._encoded, p)) for p in slices(len(self), _REFERENCE_BLOCK)]

        def push(queries: Items, keys: Array, rows: Array) -> None:
            for first_row, references in parts:
                self.metric._push_best(queries, references, first_row, keys, rows)

        return push

    def _queries(self, queries: Items, info: Items) -> tuple[Items, Items]:
        if queries is None:
            return self.items, self.info if info is None else info
        check_column_order(queries, self.items)
        if info is not None and count(info) != count(queries):
            raise ValueError(f"query_info has {count(info)} entries for {count(queries)} items.")
        return self.metric._check_whole(queries, "queries"), info

    def _encode_queries(self, queries: Items, info: Items, block: slice) -> Items:
        encoded = self.metric._encode_side(take(queries, block), take(info, block), query=True)
        self.metric._check_compatible(encoded, self._encoded)
        return encoded
