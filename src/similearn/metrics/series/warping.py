"""Running the kernels of dynamic time warping on encoded series."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from similearn._kernels.series import path, search, values
from similearn._kernels.series.lanes import LANES, Shape, pack
from similearn._kernels.simd import aligned_zeros
from similearn._utils.frozen import read_only_view
from similearn._utils.memory import CELLS_PER_CALL, check_memory, cut_by_work, slices
from similearn._utils.parallel import Workers
from similearn._utils.progress import inner_step
from similearn._utils.ragged import Ragged, starts_of
from similearn._utils.typing import Array

_UNLIMITED = 2**40
#: Lengths within this share a query's boxes, which take longer to make than to use.
_LENGTH_GRAIN = 8


def shape_of(band: Any, weights: Any = None) -> Shape:
    """Check `DTW`'s arguments, and put them as kernels take them."""
    is_share = isinstance(band, Real) and not isinstance(band, Integral) and 0 <= float(band) < 1
    widths = np.atleast_1d(_UNLIMITED if band is None else 0 if is_share else band)
    if widths.dtype.kind not in "iu" or widths.ndim != 1 or not len(widths) or widths.min() < 0:
        raise ValueError(
            "band must be None, a whole number of steps, a float below 1 for a share of the "
            f"length, or a list of whole numbers; got {band!r:.60}."
        )
    given = np.asarray([] if weights is None else weights)
    is_list = given.dtype.kind in "iuf" and given.ndim == 1 and len(given)
    if weights is not None and not (is_list and (np.isfinite(given) & (given >= 0)).all()):
        raise ValueError("weights must be a list of finite numbers, none of them negative.")
    widths = np.minimum(widths.astype(np.uint64), _UNLIMITED).astype(np.intp)
    return (
        read_only_view(widths),
        float(band) if is_share else 0.0,
        read_only_view(given.astype(float)),
    )


def cells(shape: Shape, n: Any, m: Any) -> Any:
    """About how many lie within the band."""
    width = shape[0].mean() + shape[1] * np.maximum(n, m)
    return n * np.minimum(m, 2 * width + 1 + abs(n - m))


def _scratch(references: Ragged, longest: int) -> values.Scratch:
    panel, tails, row = (
        aligned_zeros(longest * width, LANES, np.float64).ravel()
        for width in (references.entries.shape[1], 1, 1)
    )
    return panel, aligned_zeros(4, LANES, np.float64), tails, row


def listed(queries: Ragged, references: Ragged, left: Array, right: Array, shape: Shape) -> Array:
    out, scratch = np.empty(len(left)), _scratch(references, references.lengths[right].max())
    rows = np.array(left), np.array(right)
    values.listed(queries.arrays, references.arrays, *rows, shape, scratch, out)
    return out


def fill_columns(
    queries: Ragged, references: Ragged, columns: Array, shape: Shape, workers: Workers, out: Array,
    *, mirror: bool = False,
) -> None:  # fmt: skip
    """`out[:, columns]`. With `mirror`, `out` is symmetric, and about half is computed."""
    if not (len(queries) and len(columns)):
        return
    lengths = references.lengths
    columns = columns[np.argsort(lengths[columns], kind="stable")]
    work = cells(shape, queries.lengths.mean(), lengths[columns[::LANES]]) + 50
    work *= 1 + queries.entries.shape[1] / 3
    most = min(CELLS_PER_CALL / 20, work.sum() * len(queries) / 16 if mirror else np.inf)

    def tasks() -> Iterator[tuple[Array, Array]]:
        for groups in cut_by_work(work * len(queries), most):
            rows = columns[: LANES * groups.stop] if mirror else np.arange(len(queries))
            for some in slices(len(rows), int(CELLS_PER_CALL / 10 / work[groups].sum())):
                yield rows[some], columns[LANES * groups.start : LANES * groups.stop]

    def compute(task: tuple[Array, Array]) -> None:
        rows, some = task
        scratch = _scratch(references, lengths[some[-1]])
        values.block(queries.arrays, rows, references.arrays, some, shape, mirror, scratch, out)

    workers.run(compute, tasks(), 20 * len(queries) * work.sum())


class WarpingSearch:
    """Searches the references at `rows`, which it holds in groups of eight, by length."""

    def __init__(self, references: Ragged, rows: Array, shape: Shape) -> None:
        self._references, self._shape, lengths = references, shape, references.lengths
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        self._members = np.r_[rows, np.full(-len(rows) % LANES, -1)]
        self._lengths = np.empty((len(self._members) // LANES, LANES))
        longest = lengths[
            rows[np.minimum(np.arange(LANES, len(rows) + LANES, LANES), len(rows)) - 1]
        ]
        self._starts = starts_of(longest * LANES * references.entries.shape[1])
        self._panels = aligned_zeros(1, self._starts[-1], np.float64)[0]
        for group, some in enumerate(slices(len(rows), LANES)):
            panel, own = self._panels[self._starts[group] :], rows[some]
            pack(references.arrays, own, len(own), panel, self._lengths[group:])

    def __call__(self, queries: Ragged, keys: Array, rows: Array) -> int:
        """Returns how many pairs the bounds did not rule out."""
        longest, n_warped = int(self._lengths.max(initial=1)), 0
        scratch, n_channels = _scratch(self._references, longest), queries.entries.shape[1]
        queue = np.empty(queries.lengths.max(initial=0), np.intp)
        grain = 1 if self._lengths.min(initial=longest) == longest else _LENGTH_GRAIN
        boxes = np.empty((2, longest + grain, n_channels)), np.array([0, 0, grain]), queue
        n_seeds = -(-keys.shape[1] // LANES) * LANES
        seeds = np.empty((1, n_seeds)), np.empty((1, n_seeds), np.intp)
        floors, chosen = np.empty(len(self._members)), np.empty(LANES, np.intp)
        work = cells(self._shape, len(queue), self._lengths[:, -1])
        for part in cut_by_work(work, 5 * CELLS_PER_CALL):
            members = self._members[LANES * part.start : LANES * part.stop]
            groups = self._panels, self._starts[part], self._lengths[part], members
            for query in range(len(queries)):
                inner_step()
                x = queries.entries[queries.starts[query] : queries.starts[query + 1]]
                n_warped += search.search(
                    x, self._references.arrays, groups, self._shape, keys, rows, query, scratch,
                    boxes, floors, seeds, chosen,
                )  # fmt: skip
        return n_warped


def best_path(
    x: Array, y: Array, shape: Shape, loss: int = path.NO_LOSS, truth: Array | None = None
) -> Array:
    """Its cells (i, j), in order. With a `loss`, it has the least cost minus that loss."""
    n, m = len(x), len(y)
    check_memory(n * m, f"The path between series of {n} and {m} steps", "Resample them")
    cells_on_path = np.empty((n + m, 2), np.intp)
    start = path.best_path(
        read_only_view(x), read_only_view(y.T), shape, loss,
        read_only_view(np.empty((2, 0)) if truth is None else truth, np.intp),
        np.empty((3, m)), np.empty((n, m), np.uint8), cells_on_path,
    )  # fmt: skip
    if start < 0:
        raise ValueError("The series are too large to add up their squares. Rescale them.")
    return cells_on_path[start:]
