"""Distances that a kernel computes pair by pair."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from similearn._kernels.nearest import push_block
from similearn._utils.memory import cut_by_work, slices
from similearn._utils.parallel import Workers, thread_count
from similearn._utils.typing import Array, Items

from .base import Metric

Result = TypeVar("Result")
_PAIRS_AT_ONCE = 2**18
#: Cells of a dynamic programme in a thread's task.
_WORK_PER_TASK = 1_000_000


class ListedMetric(Metric):
    """`paired` and `pairwise` use `n_jobs` threads. A search shares its queries among its own.

    The pairs are always (`queries[left[k]]`, `references[right[k]]`), of encoded items.
    """

    non_negative = True
    _query_block = 16

    def __init__(self, n_jobs: int | None) -> None:
        thread_count(n_jobs)
        self.n_jobs = n_jobs

    @abstractmethod
    def _work(self, queries: Items, references: Items, left: Array, right: Array) -> Array:
        """About how many cells each pair takes. It refuses a pair that is too large."""

    @abstractmethod
    def _listed(
        self, queries: Items, references: Items, left: Array, right: Array, limits: Array
    ) -> Array:
        """One thread's part. A value above its pair's limit may be given as infinity."""

    def _in_parts(
        self,
        compute: Callable[[slice], Result],
        pairs: tuple[Items, Items, Array, Array],
        workers: Workers | None,
    ) -> Iterator[Result]:
        """In order. The parts do not depend on the number of threads."""
        work = self._work(*pairs)
        parts = cut_by_work(work, _WORK_PER_TASK)
        return workers.map(compute, parts, 20 * work.sum()) if workers else map(compute, parts)

    def _paired(self, queries: Items, references: Items) -> Array:
        rows = np.arange(len(queries))
        with Workers(self.n_jobs) as workers:
            return self._values(queries, references, rows, rows, np.inf + rows, workers)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        with Workers(self.n_jobs) as workers:
            limits = np.full(len(queries), np.inf)
            return self._block(queries, references, slice(0, len(references)), limits, workers)

    def _symmetric_matrix(self, items: Items) -> Array:
        values, numbers = np.empty((len(items),) * 2), np.arange(len(items))
        with Workers(self.n_jobs) as workers:
            for rows in cut_by_work(numbers + 1, _PAIRS_AT_ONCE):
                left, right = np.nonzero(numbers[rows, None] >= numbers[: rows.stop])
                left = left + rows.start
                own = self._values(items, items, left, right, np.inf + left, workers)
                values[left, right] = values[right, left] = own
        return values

    def _push_best(
        self, queries: Items, references: Items, first_row: int, keys: Array, rows: Array
    ) -> None:
        """Each round is limited by the worst value kept so far, and doubles the references seen."""
        start = 0
        while start < len(references):
            stop = min(len(references), max(2 * start, 16))
            block = self._block(queries, references, slice(start, stop), keys[:, 0], None)
            push_block(block, first_row + start, keys, rows)
            start = stop

    def _block(
        self, queries: Items, references: Items, part: slice, limits: Array, workers: Workers | None
    ) -> Array:
        width = part.stop - part.start
        values = np.empty(len(queries) * width)
        for some in slices(len(values), _PAIRS_AT_ONCE):
            left, right = np.divmod(np.arange(some.start, some.stop), width)
            right += part.start
            values[some] = self._values(queries, references, left, right, limits[left], workers)
        return values.reshape(len(queries), width)

    def _values(
        self, queries: Items, references: Items, left: Array, right: Array, limits: Array,
        workers: Workers | None,
    ) -> Array:  # fmt: skip
        def compute(part: slice) -> Array:
            return self._listed(queries, references, left[part], right[part], limits[part])

        parts = self._in_parts(compute, (queries, references, left, right), workers)
        return np.concatenate([np.empty(0), *parts])
