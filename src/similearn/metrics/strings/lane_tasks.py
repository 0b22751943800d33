"""Pairs of strings, arranged so that one query meets several references of similar length."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from similearn._kernels.simd import aligned_zeros, lane_count
from similearn._utils.memory import BLOCK_ENTRIES, cut_by_work
from similearn._utils.typing import Array

from .alphabet import Strings

_PROFILE_ROWS = 128


@dataclass(frozen=True)
class LaneTasks:
    """Task t compares query `query[t]` with the references `members[group[t]]`; -1 is none.

    `widths` has the length of each group's longest member.
    """

    queries: Strings
    references: Strings
    dtype: Any
    members: Array
    widths: Array
    query: Array
    group: Array

    @classmethod
    def of_all(cls, queries: Strings, references: Strings, dtype: Any = np.float64) -> Self:
        """Every query against every reference, by group and then by query."""
        lanes, lengths = lane_count(dtype), references.lengths
        order = np.argsort(lengths, kind="stable")
        members = np.r_[np.full(-len(order) % lanes, -1), order].reshape(-1, lanes)
        group, query = (a.ravel() for a in np.indices((len(members), len(queries))))
        return cls(queries, references, dtype, members, lengths[members[:, -1]], query, group)

    @classmethod
    def of_pairs(
        cls, queries: Strings, references: Strings, pairs: Array, dtype: Any = np.float64
    ) -> tuple[Self, Array]:
        """The tasks for listed pairs of rows, and each pair's place among all their lanes."""
        lanes, lengths = lane_count(dtype), references.lengths
        order = np.lexsort((-lengths[pairs[:, 1]], pairs[:, 0]))
        left, right = pairs[order].T
        lane = (np.arange(len(left)) - np.searchsorted(left, left)) % lanes
        places = np.empty(len(left), np.intp)
        places[order] = (np.cumsum(lane == 0) - 1) * lanes + lane
        query, widths = left[lane == 0], lengths[right[lane == 0]]
        members = np.full((len(query), lanes), -1)
        members.ravel()[places] = pairs[:, 1]
        return cls(
            queries, references, dtype, members, widths, query, np.arange(len(query))
        ), places

    def __getitem__(self, tasks: Array | slice) -> Self:
        return replace(self, query=self.query[tasks], group=self.group[tasks])

    @property
    def heights(self) -> Array:
        """The length of each task's query."""
        return self.queries.starts[self.query + 1] - self.queries.starts[self.query]

    @property
    def cells(self) -> Array:
        return (self.heights + 1) * (self.widths[self.group] + 1)

    @property
    def arrays(self) -> tuple[Any, Any, Any]:
        """The first arguments of a kernel."""
        return self.queries.arrays, self.references.arrays, (self.members, self.query, self.group)

    def parts(self) -> Iterator[slice]:
        return cut_by_work(self.cells, 4e6)

    def rows(self, n_rows: int) -> Array:
        """Scratch space, with a vector for each symbol of the longest reference."""
        width = max(1, self.widths[self.group].max(initial=0))
        return aligned_zeros(n_rows, width * lane_count(self.dtype), self.dtype)

    def scratch(self) -> tuple[tuple[Array, Array], Array]:
        """A kernel's cache of bounded size, and its two rows."""
        rows = self.rows(2)
        wanted = min(
            _PROFILE_ROWS, BLOCK_ENTRIES // rows.shape[1], 2 * self.queries.codes.max(initial=0)
        )
        n_rows = 1 << max(0, int(wanted).bit_length() - 1)
        return (self.rows(n_rows), np.empty(n_rows, np.int32)), rows

    def empty_values(self) -> Array:
        return np.empty((len(self.query), lane_count(self.dtype)), self.dtype)

    def as_matrix(self, values: Array) -> Array:
        """The values of the tasks of `of_all`, with a row for each query."""
        n_groups, lanes = self.members.shape
        places = np.argsort(self.members.ravel())[self.members.size - len(self.references) :]
        table = values.reshape(n_groups, len(self.queries), lanes).transpose(1, 0, 2)
        return table.reshape(len(self.queries), self.members.size).take(places, axis=1)
