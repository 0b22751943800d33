"""The losses of NCA and MLKR on an embedding, in memory linear in the number of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.softmax import expected_agreement, regression_scores
from similearn._kernels.tiles import tile_scratch
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix


def softmax_agreement(
    embedding: Array, n_components: int, indicator: Matrix, workers: Workers
) -> tuple[Array, Array]:
    """Each row's expected agreement with a random neighbour, and half the gradient of their sum.

    `embedding` is padded as by `aligned_zeros`. `indicator` is a CSR array with a label in every
    row; sorting the rows by label makes this faster.
    """
    n_rows, dtype = len(embedding), embedding.dtype
    points = np.ascontiguousarray(embedding[:, :n_components])
    offsets, labels = indicator.indptr.astype(np.intp), indicator.indices.astype(np.intp)
    cutoff = negligible_gap(dtype)
    scores = np.empty(n_rows)

    def visit(rows: slice) -> Array:
        pulls = aligned_zeros(n_rows, n_components, dtype)
        scratch = (
            *_close_rows(n_rows, dtype),
            np.zeros(indicator.shape[1], np.intp),
            *tile_scratch(n_components, dtype),
        )
        expected_agreement(
            points, embedding, rows.start, rows.stop, offsets, labels, cutoff, scores, pulls,
            *scratch,
        )  # fmt: skip
        return pulls

    return scores, sum_over_anchors(visit, embedding, n_components, workers)


def softmax_regression(
    embedding: Array, n_components: int, targets: Array, workers: Workers
) -> tuple[Array, Array]:
    """As `softmax_agreement`, for minus the squared error of a random neighbour's mean target."""
    n_rows, dtype = len(embedding), embedding.dtype
    points = np.ascontiguousarray(embedding[:, :n_components])
    cutoff, scores = negligible_gap(dtype), np.empty(n_rows)

    def visit(rows: slice) -> Array:
        pulls = aligned_zeros(n_rows, n_components, dtype)
        scratch = *_close_rows(n_rows, dtype), *tile_scratch(n_components, dtype)
        regression_scores(
            points, embedding, rows.start, rows.stop, targets, cutoff, scores, pulls, *scratch
        )
        return pulls

    return scores, sum_over_anchors(visit, embedding, n_components, workers)


def _close_rows(n_rows: int, dtype: Any) -> tuple[Array, Array, Array]:
    """Room for every row's number, and for two vectors of each."""
    size = n_rows + 1
    return np.empty(size, np.intp), aligned_zeros(size, 1, dtype), aligned_zeros(size, 1, dtype)


def negligible_gap(dtype: Any) -> float:
    """A row this much farther than another, in d², has a weight lost in the rounding of theirs."""
    return float(-np.log(np.finfo(dtype).eps))


def sum_over_anchors(
    visit: Callable[[slice], Array], embedding: Array, n_components: int, workers: Workers
) -> Array:
    """The sum of `visit`, shaped like `embedding`, over blocks of rows that each scan all rows."""
    n_rows = len(embedding)
    # The blocks depend on n alone, so the sum does not depend on the number of threads.
    blocks = slices(n_rows, 16 * min(64, max(8, -(-n_rows // 128))))
    total = np.zeros_like(embedding)
    for pulls in workers.map(visit, blocks, n_rows * n_rows * (n_components + 8) / 4):
        total += pulls
    return total
