"""LMNN's energy rule: what a query would add to the objective under each label."""

from collections.abc import Iterable

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array
from similearn.search import ReferenceIndex
from similearn.search.mining import closest_of_own_class


def target_squares(index: ReferenceIndex, labels: Labels, k: int, n_jobs: int | None) -> Array:
    """Each training item's squared distances to its k targets; -∞ for a target that it lacks."""
    distances = closest_of_own_class(index.metric, index.items, labels, k, n_jobs)[0]
    return np.nan_to_num(distances**2, nan=-np.inf)


def energies(
    blocks: Iterable[tuple[slice, Array]], labels: Labels, targets: Array, push_weight: float
) -> Array:
    """An array of shape (n_queries, n_classes), from blocks of distances to the training items.

    Under a label, the query pulls its k targets, pushes its own impostors, and is an impostor to
    items of other classes. A class of fewer than k members has its first two terms scaled up to
    k targets, or it would win by having fewer.
    """
    k, n_classes = targets.shape[1], len(labels.classes)
    margins, codes = 1 + targets[labels.order], labels.codes[labels.order]
    reaches, n_targets = margins.max(axis=1), np.minimum(labels.sizes, k)
    places = np.minimum(labels.starts[:-1, None] + np.arange(k), len(codes) - 1)
    present = np.arange(k) < n_targets[:, None]
    rows = []
    for _, distances in blocks:
        for squares in distances[:, labels.order] ** 2:
            inside = np.flatnonzero(squares < reaches)
            hinges = np.maximum(margins[inside] - squares[inside, None], 0).sum(axis=1)
            invaded = hinges.sum() - np.bincount(codes[inside], hinges, n_classes)

            # One sort, of the classes laid end to end, ranks each class's members.
            span = 2 * squares.max() + 1
            nearest = np.sort(squares + span * codes)[places] - span * codes[places]
            # The hinges against all the items, less those against the label's own class.
            ascending = np.sort(squares)
            n_inside = np.searchsorted(ascending, 1 + nearest)
            pushes = n_inside * (1 + nearest) - np.r_[0, np.cumsum(ascending)][n_inside]
            pushes = (pushes * present).sum(axis=1)
            own = np.flatnonzero(squares < 1 + (nearest * present).max(axis=1)[codes])
            hinges = np.maximum(1 + nearest[codes[own]] - squares[own, None], 0)
            pushes -= np.bincount(codes[own], (hinges * present[codes[own]]).sum(axis=1), n_classes)

            own_terms = (1 - push_weight) * (nearest * present).sum(axis=1) + push_weight * pushes
            rows.append(own_terms * k / n_targets + push_weight * invaded)
    return np.array(rows)
