"""Any collection of items, as blocks of known length that a cluster computes when asked."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.items import concatenate, count, take
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items
from similearn.io.readers.folder import parquet_parts

from .cluster import dask_module, sending, worker_threads

_MOST_LOCAL_ROWS = 250_000


def later(function: Callable[..., Any], *fixed: Any, **options: Any) -> Any:
    """`dask.delayed`, with first arguments that Dask neither searches nor hashes."""
    return dask_module("dask").delayed(_Call(function, fixed), pure=False, **options)


class _Call:
    def __init__(self, function: Callable[..., Any], fixed: tuple[Any, ...]) -> None:
        self._call, self.__name__ = partial(function, *fixed), function.__name__.strip("_")

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)


def compute(client: Any, tasks: Sequence[Any]) -> list[Any]:
    """As futures. Dask's optimiser would fuse a small task with the block that others share."""
    with sending():
        return list(client.compute(list(tasks), optimize_graph=False))


class Blocks:
    """`parts` are delayed, and none is empty."""

    def __init__(self, client: Any, parts: Sequence[Any], sizes: Sequence[Any]) -> None:
        self.client = client
        self.parts = [part for part, size in zip(parts, sizes, strict=True) if size]
        self.starts = np.cumsum([0, *filter(None, sizes)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def map(self, function: Callable[..., Any], *fixed: Any) -> "Blocks":
        """`function(*fixed, part, first_row)`, which gives as many rows."""
        call = later(function, *fixed)
        parts = [call(part, span.start) for part, span in zip(self.parts, self.spans, strict=True)]
        return Blocks(self.client, parts, np.diff(self.starts).tolist())

    def gather(self, function: Callable[..., Any], *fixed: Any) -> list[Any]:
        """`function(*fixed, part)` of each part, which should be small."""
        call = later(function, *fixed)
        return list(self.client.gather(compute(self.client, [call(part) for part in self.parts])))

    def take(self, rows: Array) -> Items:
        """A few rows, whose numbers rise."""
        ends = np.searchsorted(rows, self.starts)
        tasks = [
            later(_taken, rows[first:stop] - span.start)(part)
            for part, span, (first, stop) in zip(
                self.parts, self.spans, pairwise(ends), strict=True
            )
            if stop > first
        ]
        return concatenate(self.client.gather(compute(self.client, tasks)))

    def head(self) -> Items:
        return self.take(np.arange(min(2, self.starts[1])))

    def cut_like(self, other: "Blocks") -> "Blocks":
        """The same rows in the blocks of another collection, which has as many."""
        if np.array_equal(self.starts, other.starts):
            return self
        parts = []
        for span in other.spans:
            first = np.searchsorted(self.starts, span.start, side="right") - 1
            stop = np.searchsorted(self.starts, span.stop)
            own = slice(span.start - self.starts[first], span.stop - self.starts[first])
            parts.append(later(_stretch, own)(*self.parts[first:stop]))
        return Blocks(self.client, parts, np.diff(other.starts).tolist())


def is_folder(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def is_in_memory(X: Any) -> bool:
    return not (isinstance(X, Blocks) or is_folder(X) or hasattr(X, "__dask_graph__"))


def blocks_of(client: Any, X: Any, name: str, columns: Sequence[str] | None = None) -> Blocks:
    """`columns` are those of a folder or a data frame."""
    if isinstance(columns, str):
        raise TypeError(f"columns is a list: pass [{columns!r}].")
    if columns is not None and not is_folder(X):
        if not hasattr(X, "columns"):
            raise TypeError(f"{name} has no named columns. Pass a data frame or a Parquet folder.")
        if lacking := [column for column in columns if column not in X.columns]:
            raise ValueError(f"{name} has no column {lacking[0]!r}. It has {list(X.columns)}.")
        X = X[list(columns)]
    if isinstance(X, Blocks):
        found = X
    elif is_folder(X):
        parts = parquet_parts(X)
        reads = [later(part.read, columns)() for part in parts]
        found = Blocks(client, reads, [part.n_rows for part in parts])
    else:
        found = _local_blocks(client, X) if is_in_memory(X) else _dask_blocks(client, X, name)
    if not len(found):
        raise ValueError(f"{name} has no rows.")
    return found


def _local_blocks(client: Any, X: Items) -> Blocks:
    X, n_rows = X.tocsr() if sparse.issparse(X) else X, count(X)
    step = min(_MOST_LOCAL_ROWS, -(-n_rows // len(worker_threads(client))))
    spans = list(slices(n_rows, step))
    parts = [later(_given, take(X, span))() for span in spans]
    return Blocks(client, parts, [span.stop - span.start for span in spans])


def _dask_blocks(client: Any, X: Any, name: str) -> Blocks:
    if not hasattr(X, "chunks"):
        parts, sizes = list(X.to_delayed()), [np.nan]
    elif X.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions; got shape {X.shape}.")
    else:
        join = later(_side_by_side)
        rows = X.to_delayed().reshape(X.numblocks[0], -1)
        parts, sizes = [row[0] if len(row) == 1 else join(*row) for row in rows], X.chunks[0]
    if np.isnan(sizes).any():
        sizes = Blocks(client, parts, [1] * len(parts)).gather(count)
    return Blocks(client, parts, sizes)


def _given(part: Items) -> Items:
    return part


def _side_by_side(*chunks: Array) -> Array:
    return np.hstack(chunks)


def _taken(rows: Array, part: Items) -> Items:
    return take(part, rows)


def _stretch(rows: slice, *parts: Items) -> Items:
    return take(concatenate(parts), rows)
