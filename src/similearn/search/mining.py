"""Constraints from each row's neighbourhood."""

from typing import Any

import numpy as np

from similearn._utils.items import count, take
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.memory import BLOCK_ENTRIES
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count
from similearn.constraints import Pairs, Triplets
from similearn.metrics import Euclidean, Metric
from similearn.metrics.trees.base import TreeMetric

from .index import ReferenceIndex
from .resolve import resolve_metric


def mine_pairs(
    X: Items,
    y: Any,
    *,
    n_neighbors: int = 3,
    n_impostors: int = 3,
    metric: Any = None,
    unlabeled_label: Any = None,
    n_jobs: int | None = -1,
) -> Pairs:
    """Pair each row with its closest rows of the same class (similar) and of others (dissimilar).

    Parameters
    ----------
    X : collection of items
    y : array of shape (n_samples,)
        Class labels. Unlabelled rows (None, NaN, `pd.NA`) take no part.
    n_neighbors, n_impostors : int, default=3
        How many of each for a row, if there are that many.
    metric : metric object or fitted learner, default=Euclidean()
        What "closest" means.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1.
    n_jobs : int, default=-1

    Returns
    -------
    Pairs
        Over the rows of X as given.
    """
    return listed_pairs(*_mine(X, y, n_neighbors, n_impostors, metric, unlabeled_label, n_jobs))


def mine_triplets(
    X: Items,
    y: Any,
    *,
    n_neighbors: int = 3,
    n_impostors: int = 3,
    metric: Any = None,
    unlabeled_label: Any = None,
    n_jobs: int | None = -1,
) -> Triplets:
    """Each row with every combination of a close row of its class and a close row of another.

    The arguments are those of `mine_pairs`.
    """
    return listed_triplets(*_mine(X, y, n_neighbors, n_impostors, metric, unlabeled_label, n_jobs))


def listed_pairs(near: Array, far: Array) -> Pairs:
    """From each row's lists of similar and of dissimilar rows, in which -1 is a gap."""
    others = np.hstack([near, far])
    anchors, places = np.nonzero(others >= 0)
    indices = np.column_stack([anchors, others[anchors, places]])
    return Pairs(indices, places < near.shape[1], n_samples=len(others))


def listed_triplets(near: Array, far: Array) -> Triplets:
    """Every combination from the same lists."""
    anchors, i, j = np.nonzero((near >= 0)[:, :, None] & (far >= 0)[:, None, :])
    indices = np.column_stack([anchors, near[anchors, i], far[anchors, j]])
    return Triplets(indices, n_samples=len(near))


def _mine(
    X: Items,
    y: Any,
    n_neighbors: int,
    n_impostors: int,
    model: Any,
    unlabeled_label: Any,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    check_count(n_neighbors, "n_neighbors")
    check_count(n_impostors, "n_impostors")
    metric, X = resolve_metric(Euclidean() if model is None else model, X)
    labels = encode_labels(y, unlabeled_label)
    if len(labels.codes) != count(X):
        raise ValueError(f"y has {len(labels.codes)} labels for {count(X)} items.")
    labels.require_contrast()
    return (
        closest_of_own_class(metric, X, labels, n_neighbors, n_jobs)[1],
        closest_of_other_classes(metric, X, labels, n_impostors, n_jobs),
    )


def closest_of_own_class(
    metric: Metric, X: Items, labels: Labels, k: int, n_jobs: int | None
) -> tuple[Array, Array]:
    """Values and rows, of shape (n, k); NaN and -1 where a class has too few other members."""
    values, rows = np.full((count(X), k), np.nan), np.full((count(X), k), -1)
    for members in np.split(labels.order, labels.starts[1:-1]):
        if (width := min(k, len(members) - 1)) > 0:
            found = _closest_among(metric, take(X, members), width, n_jobs)
            values[members, :width], rows[members, :width] = found[0], members[found[1]]
    return values, rows


def _closest_among(metric: Metric, X: Items, k: int, n_jobs: int | None) -> tuple[Array, Array]:
    """No bound spares a search among trees any pair, so there symmetry saves half the work."""
    is_halved = isinstance(metric, TreeMetric) and metric.symmetric and metric.n_jobs == n_jobs
    if not is_halved or count(X) ** 2 > BLOCK_ENTRIES:
        return ReferenceIndex(metric, X).best(None, k, n_jobs=n_jobs)
    values = metric.pairwise(X) + np.diag(np.full(count(X), np.inf))
    rows = np.argsort(values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, rows, 1), rows


def closest_of_other_classes(
    metric: Metric, X: Items, labels: Labels, k: int, n_jobs: int | None
) -> Array:
    rows = np.full((count(X), k), -1)
    labelled, codes = labels.order, labels.codes
    # A large class searches the rest. The small ones share one search, deep enough to get past
    # their own members, so that many classes do not mean many indexes.
    small = labels.sizes[codes[labelled]] <= 32
    searches = [(labelled[small], labelled, labels.sizes[codes[labelled[small]]].max(initial=0))]
    for code in np.flatnonzero(labels.sizes > 32):
        inside = codes[labelled] == code
        searches.append((labelled[inside], labelled[~inside], 0))
    for anchors, candidates, own in searches:
        if len(anchors):
            index = ReferenceIndex(metric, take(X, candidates))
            depth = int(min(k + own, len(candidates)))
            found = candidates[index.best(take(X, anchors), depth, n_jobs=n_jobs)[1]]
            found[codes[found] == codes[anchors, None]] = -1
            order = np.argsort(found < 0, axis=1, kind="stable")[:, :k]
            rows[anchors, : order.shape[1]] = np.take_along_axis(found, order, 1)
    return rows
