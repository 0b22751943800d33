"""ARC-t's squared hinges on the similarities across two domains."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from similearn._utils.memory import row_blocks, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.constraints import Pairs

#: From rows whose inner products with the sources are the similarities, to the loss and its
#: gradient in those rows.
CrossLoss = Callable[[Array], tuple[float, Array]]


def _misses(values: Array, is_similar: Array, bounds: Array) -> Array:
    """How far below u a similar pair is, as a negative; how far above v a dissimilar one."""
    return np.where(
        is_similar, np.minimum(values - bounds[0], 0), np.maximum(values - bounds[1], 0)
    )


def over_classes(
    sources: Array, ours: Array, theirs: Array, bounds: Array, workers: Workers
) -> CrossLoss:
    """Every target row with every source row, given the classes of each."""

    def loss(images: Array) -> tuple[float, Array]:
        def block(rows: slice) -> tuple[float, Array]:
            misses = _misses(images[rows] @ sources.T, ours[rows, None] == theirs, bounds)
            return float(np.vdot(misses, misses)), 2 * misses @ sources

        blocks = slices(len(images), 2**17 // len(sources))
        values, gradients = zip(
            *workers.map(block, blocks, images.size * len(sources)), strict=True
        )
        return sum(values), np.vstack(gradients)

    return loss


def over_pairs(sources: Array, left: Array, right: Array, pairs: Pairs, bounds: Array) -> CrossLoss:
    """Pair p is the target row `left[p]` with the source row `right[p]`."""

    def loss(images: Array) -> tuple[float, Array]:
        values = np.empty(len(left))
        for part in row_blocks(len(left), sources.shape[1]):
            values[part] = np.einsum("ij,ij->i", images[left[part]], sources[right[part]])
        misses = _misses(values, pairs.similar, bounds)
        slopes = 2 * pairs.weights * misses
        table = sparse.coo_array((slopes, (left, right)), shape=(len(images), len(sources)))
        return float(slopes @ misses / 2), table @ sources

    return loss
