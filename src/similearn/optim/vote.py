"""kNCA's loss on an embedding, in memory linear in the number of rows."""

import numpy as np

from similearn._kernels.simd import aligned_zeros
from similearn._kernels.tiles import tile_scratch
from similearn._kernels.vote import winning_chances
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .softmax import negligible_gap, sum_over_anchors

#: The kernel's sums reach (2e)ᵏ at most, which float64 holds up to this k.
MAX_VOTERS = 400
_MAX_FLOAT32_VOTERS = 40


def vote_chances(
    embedding: Array, n_components: int, labels: Array, k: int, workers: Workers
) -> tuple[Array, Array]:
    """Each row's chance that its class wins a vote, and half the gradient of their sum.

    The voters are k other rows, drawn together with probability ∝ Π exp(-d²). `embedding` is
    padded as by `aligned_zeros`, and has more than k rows. `labels` are sorted codes from 0 up.
    """
    if k > _MAX_FLOAT32_VOTERS and embedding.dtype == np.float32:
        wide = aligned_zeros(len(embedding), embedding.shape[1], np.float64)
        wide[:] = embedding
        scores, pulls = vote_chances(wide, wide.shape[1], labels, k, workers)
        return scores, pulls.astype(np.float32)

    n_rows, dtype = len(embedding), embedding.dtype
    points = np.ascontiguousarray(embedding[:, :n_components])
    sizes = np.bincount(labels)
    class_starts, n_classes = np.cumsum(sizes) - sizes, len(sizes)
    n_products = max(sizes.max(), n_classes) + 1
    check_memory(
        64 * (k + 1) * (n_products + 2 * n_classes) * workers.n_threads,
        f"Summing over sets of {k} neighbours",
        "Lower n_neighbors or n_jobs",
    )
    scores = np.empty(n_rows)

    def polynomials(count: int) -> Array:
        return aligned_zeros(count * (k + 1), 1, dtype).reshape(count, k + 1, -1)

    def visit(rows: slice) -> Array:
        pulls = aligned_zeros(len(embedding), embedding.shape[1], dtype)
        scratch = (
            np.empty(n_rows + 1, np.intp),
            np.empty(n_classes + 1, np.intp),
            aligned_zeros(n_rows + 1, 1, dtype),
            aligned_zeros(n_rows + 1, 1, dtype),
            *map(polynomials, (n_products, n_classes, n_classes, 1, 1, 1)),
            *tile_scratch(n_components, dtype),
        )
        winning_chances(
            points, embedding, rows.start, rows.stop, labels, class_starts, negligible_gap(dtype),
            scores, pulls, *scratch,
        )  # fmt: skip
        return pulls

    return scores, sum_over_anchors(visit, embedding, n_components, workers)
