"""Sums of (x - x')(x - x')ᵀ over pairs of rows."""

import numpy as np

from similearn._utils.labels import Labels, class_means
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array


def scatter_of_pairs(points: Array, pairs: Array, weights: Array | None = None) -> Array:
    total = np.zeros((points.shape[1],) * 2)
    for part in row_blocks(len(pairs), points.shape[1]):
        differences = points[pairs[part, 0]] - points[pairs[part, 1]]
        total += (differences.T * (1 if weights is None else weights[part])) @ differences
    return total


def scatters_of_classes(points: Array, labels: Labels) -> tuple[Array, Array]:
    """Over all the pairs within a class, and all those across two, without listing them."""
    codes, sizes = labels.codes[labels.order], labels.sizes
    points = points[labels.order]
    means = class_means(points, codes)
    deviations, offsets = points - means[codes], means - points.mean(axis=0)
    within = (deviations.T * sizes[codes]) @ deviations
    across = (deviations.T * (len(codes) - sizes[codes])) @ deviations
    return within, across + len(codes) * (offsets.T * sizes) @ offsets
