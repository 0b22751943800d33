"""SCML's basis: directions that tell near from far in one region of the space."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from similearn._utils.labels import Labels, class_means
from similearn._utils.typing import Array, Seed
from similearn.constraints import Triplets

from ._regions import kmeans_regions

#: Of a region's scatter, the least share that goes to the identity.
_SHRINKAGE = 1e-3
_ROWS_PER_REGION, _TRIPLET_DIRECTIONS, _FAR = 5, 4, 30


def discriminant_basis(points: Array, y: Any, n_basis: int, random_state: Seed) -> Array:
    """Up to `n_basis` rows of length 1, from `Labels` or `Triplets` on the points."""
    n_rows, width = points.shape
    is_labelled = isinstance(y, Labels)
    n_directions = min(len(y.sizes) - 1 if is_labelled else _TRIPLET_DIRECTIONS, width)
    n_regions = min(-(-n_basis // (2 * n_directions)), -(-n_rows // _ROWS_PER_REGION))
    centres = class_means(points, kmeans_regions(points, n_regions, random_state))
    directions = []
    for centre in centres:
        squares = np.einsum("ij,ij->i", points - centre, points - centre)
        # On a grid, equal distances tie in the same way whatever the units of X.
        squares = squares.astype(np.float32)
        contrasts = _of_classes if is_labelled else _of_triplets
        for near, far in contrasts(points, y, squares, (10 if width <= 50 else 50, 20)):
            directions.append(_fisher(near, far, min(n_directions, max(1, len(far) - 1))))
    # Every region's best direction comes before any second best.
    ranks = np.concatenate([np.arange(len(rows)) for rows in directions])
    return np.concatenate(directions)[np.argsort(ranks, kind="stable")[:n_basis]]


def _of_classes(
    points: Array, labels: Labels, squares: Array, sizes: tuple[int, int]
) -> Iterator[tuple[Array, Array]]:
    """The deviations within and between the classes, among each one's nearest rows."""
    order = np.lexsort((squares, labels.codes))
    codes = labels.codes[order]
    ranks = np.arange(len(order)) - labels.starts[codes]
    for size in sizes:
        counts = np.minimum(labels.sizes, size)
        nearest, middle = (squares[order[labels.starts[:-1] + at]] for at in (0, counts // 2))
        # Every direction would have to cancel a class that is far away.
        is_near = nearest <= _FAR**2 * np.partition(middle, 1)[1]
        rows, counts = points[order[(ranks < size) & is_near[codes]]], counts[is_near]
        means = np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None]
        between = (means - rows.mean(axis=0)) * np.sqrt(counts)[:, None]
        yield rows - np.repeat(means, counts, axis=0), between


def _of_triplets(
    points: Array, triplets: Triplets, squares: Array, sizes: tuple[int, int]
) -> Iterator[tuple[Array, Array]]:
    """The near and the far differences of the triplets with the nearest anchors."""
    order = np.argsort(squares[triplets.indices[:, 0]], kind="stable")
    for size in sizes:
        anchors, near, far = triplets.indices[order[: 10 * size]].T
        yield points[anchors] - points[near], points[anchors] - points[far]


def _fisher(near: Array, far: Array, n_directions: int) -> Array:
    """The directions with the largest ratio of the `far` rows' scatter to the `near` rows'."""
    width = near.shape[1]
    within = near.T @ near
    # The median, so that one far row cannot drown the scatter in its ridge.
    lengths = np.einsum("ij,ij->i", near, near)
    typical = np.median(lengths[lengths > 0]) if lengths.any() else np.vdot(far, far) or 1.0
    ridge = typical * (_SHRINKAGE * len(near) / width + 1) + 1e-13 * within.trace()
    root = linalg.cholesky(within + ridge * np.eye(width), lower=True, check_finite=False)
    whitened = linalg.solve_triangular(root, far.T, lower=True, check_finite=False)
    axes = np.linalg.svd(whitened, full_matrices=False)[0][:, :n_directions]
    axes = linalg.solve_triangular(root, axes, lower=True, trans="T", check_finite=False).T
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
