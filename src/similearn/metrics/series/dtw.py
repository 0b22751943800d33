"""Dynamic time warping."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from similearn._kernels.series.lanes import Shape
from similearn._utils.frozen import read_only_copy
from similearn._utils.labels import encode_labels
from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array, Items
from similearn.metrics._listed import ListedMetric
from similearn.metrics.base import Searcher
from similearn.metrics.mahalanobis import check_local

from . import warping
from .base import SeriesMetric, check_channels


class _Warping(SeriesMetric, ListedMetric):
    """An encoded series has its steps, and the number of the shape that it has as a reference."""

    _shapes: Sequence[Shape]

    def align(self, query: Any, reference: Any, *, reference_info: Any = None) -> Array:
        """The cheapest path, of shape (length, 2): steps of the query, and of the reference."""
        info = None if reference_info is None else [reference_info]
        ours, theirs = (side.parts for side in self._encode_both([query], [reference], None, info))
        return warping.best_path(ours[0].entries, theirs[0].entries, self._shapes[theirs[1][0]])

    def _shape_numbers(self, info: Items, n_items: int) -> Array:
        return np.zeros(n_items, np.intp)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        steps = self._steps(items, query=query)
        return Bundle(steps, self._shape_numbers(None if query else info, len(steps)))

    def _check_compatible(self, queries: Bundle, references: Bundle) -> None:
        check_channels(queries.parts[0], references.parts[0])

    def _by_shape(self, numbers: Array) -> list[tuple[Array, Shape]]:
        return [(np.flatnonzero(numbers == k), self._shapes[k]) for k in np.unique(numbers)]

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        lengths = queries.parts[0].lengths[left], references.parts[0].lengths[right]
        return warping.cells(self._shapes[0], *lengths)

    def _listed(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array
    ) -> Array:
        values, sides = np.empty(len(left)), (queries.parts[0], references.parts[0])
        for pairs, shape in self._by_shape(references.parts[1][right]):
            values[pairs] = warping.listed(*sides, left[pairs], right[pairs], shape)
        return values

    def _pairwise(self, queries: Bundle, references: Bundle) -> Array:
        values, (steps, numbers) = np.empty((len(queries), len(references))), references.parts
        with Workers(self.n_jobs) as workers:
            for columns, shape in self._by_shape(numbers):
                warping.fill_columns(queries.parts[0], steps, columns, shape, workers, values)
        return values

    def _symmetric_matrix(self, items: Bundle) -> Array:
        values, steps, rows = np.empty((len(items),) * 2), items.parts[0], np.arange(len(items))
        with Workers(self.n_jobs) as workers:
            warping.fill_columns(steps, steps, rows, self._shapes[0], workers, values, mirror=True)
        return values

    def _searcher(self, references: Bundle) -> Searcher:
        steps, numbers = references.parts
        searches = [warping.WarpingSearch(steps, *part) for part in self._by_shape(numbers)]

        def push(queries: Bundle, keys: Array, rows: Array) -> None:
            for search in searches:
                search(queries.parts[0], keys, rows)

        return push

    def _push_best(
        self, queries: Bundle, references: Bundle, first_row: int, keys: Array, rows: Array
    ) -> None:
        rows -= first_row
        self._searcher(references)(queries, keys, rows)
        rows += first_row


class DTW(_Warping):
    """Dynamic time warping: the root of the least Σ w(|i - j|) d²(xᵢ, x'ⱼ) along a path.

    A path runs from the first steps of both series to their last, and advances in one or both at a
    time. The distance breaks the triangle inequality. An item is an array of shape (time,) or
    (time, channel), of any length.

    Parameters
    ----------
    band : int, float or list of int, optional
        The most that |i - j| may be: in steps, or as a share (below 1) of the longer length. A list
        has a width for each step of the query, and is stretched to its length. Where the lengths
        differ, the band is widened by that much on the side that needs it. With 0, on equal
        lengths, this is the Euclidean distance.
    weights : list of float, optional
        w(0), w(1), ...; the last also holds further out.
    local : Mahalanobis, or a matrix M or its diagonal, optional
        d, between the channels of two steps. By default it is Euclidean.
    n_jobs : int, default=-1
        Threads for `pairwise` and `paired`; -1 is every core. A search has its own.

    References
    ----------
    Sakoe and Chiba, "Dynamic programming algorithm optimization for spoken word recognition", IEEE
    Transactions on Acoustics, Speech, and Signal Processing 26, 1978.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.3.

    Examples
    --------
    >>> DTW()([0, 1, 1, 5], [0, 1, 3]), DTW().align([0, 1, 1, 5], [0, 1, 3]).tolist()
    (2.0, [[0, 0], [1, 1], [2, 1], [3, 2]])
    """

    def __init__(
        self, band: Any = None, *, weights: Any = None, local: Any = None, n_jobs: int | None = -1
    ) -> None:
        super().__init__(n_jobs)
        self._shapes = (shape := warping.shape_of(band, weights),)
        self.band = shape[0] if np.ndim(band) else band
        self.weights, self.local = None if weights is None else shape[2], check_local(local)
        self._declare(symmetric=not np.ptp(shape[0]))


class ClassBandDTW(_Warping):
    """`DTW` whose band depends on the class of the reference, given as its `reference_info`.

    Parameters
    ----------
    bands : array of int, of shape (n_classes, length)
        Each row is a `band` of `DTW`.
    names : sequence of length n_classes
    band : int, float or list of int, optional
        For a reference whose class is None, or is not given.
    local, n_jobs
        As for `DTW`.
    """

    _info_is_optional = True

    def __init__(
        self,
        bands: Any,
        names: Sequence[Hashable],
        band: Any = None,
        *,
        local: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(n_jobs)
        self.bands, self.names = read_only_copy(np.asarray(bands)), tuple(names)
        if self.bands.ndim != 2 or len(self.bands) != len(set(self.names)):
            raise ValueError("bands needs a row for each of the names, which must all differ.")
        self._shapes = [warping.shape_of(own) for own in (band, *self.bands)]
        self.band, self.local = self._shapes[0][0] if np.ndim(band) else band, check_local(local)

    def _shape_numbers(self, info: Items, n_items: int) -> Array:
        if info is None:
            return super()._shape_numbers(info, n_items)
        labels = encode_labels(info)
        if unknown := [name for name in labels.classes.tolist() if name not in self.names]:
            raise ValueError(
                f"reference_info names {unknown[0]!r}, and the classes are {list(self.names)}. "
                "Give None for a reference of no known class."
            )
        numbers = [1 + self.names.index(name) for name in labels.classes.tolist()]
        return np.array([*numbers, 0])[labels.codes]
