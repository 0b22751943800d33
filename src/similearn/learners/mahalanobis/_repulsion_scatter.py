"""The rows that neighbourhood repulsion pushes away, and the scatter matrices of its pairs."""

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.memory import row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.learners._supervision import squared_lengths, warn_of_copies
from similearn.metrics import Euclidean
from similearn.optim.forms import FactorForm
from similearn.search import ReferenceIndex
from similearn.search.listed import closeness
from similearn.search.mining import closest_of_other_classes
from similearn.search.targets import find_targets


class PairNeighborhoods:
    """Given pairs. The neighbours of a row come from its own side, `queries` or `references`."""

    def __init__(self, pairs: Pairs, queries: Array, references: Array) -> None:
        self.pairs, self.queries, self.references = pairs, queries, references
        self._x, self._z = x, z = pairs.indices[pairs.similar].T
        n, rows = len(pairs), np.arange(len(pairs))
        self._alike = np.unique(np.r_[x * n + z, z * n + x, rows * n + rows])

    def repulsed(self, embedding: Array, k: int, n_jobs: int) -> tuple[Array, Array]:
        """For each similar pair (x, z), k rows near z and k near x; -1 where there are too few."""
        return (
            self._closest_unlike(embedding, self._z, self._x, self.references, k, n_jobs),
            self._closest_unlike(embedding, self._x, self._z, self.queries, k, n_jobs),
        )

    def _closest_unlike(
        self, embedding: Array, centres: Array, partners: Array, side: Array, k: int, n_jobs: int
    ) -> Array:
        """The rows of `side` closest to each centre that are not known to be like its partner."""
        index = ReferenceIndex(Euclidean(), embedding[side])
        found = np.full((len(centres), k), -1)
        pending, depth = np.argsort(centres), 0
        # Only the pairs that are still short search deeper, so one hub does not slow the rest.
        while len(pending) and depth < len(side):
            depth = min(4 * depth or 2 * k + 2, len(side))
            for block in row_blocks(len(pending), 4 * depth):
                part = pending[block]
                distinct, places = np.unique(centres[part], return_inverse=True)
                rows = side[index.best(embedding[distinct], depth, n_jobs=n_jobs)[1]][places]
                keys = partners[part, None] * len(embedding) + rows
                rows[self._alike[np.searchsorted(self._alike, keys)] == keys] = -1
                order = np.argsort(rows < 0, axis=1, kind="stable")[:, :k]
                found[part, : order.shape[1]] = np.take_along_axis(rows, order, 1)
            pending = pending[found[pending, -1] < 0]
        return found


class ClassNeighborhoods:
    """Each of the class-sorted `points` paired with its targets. Only other classes repulse."""

    def __init__(self, points: Array, labels: Labels, n_neighbors: int, workers: Workers) -> None:
        n_neighbors = int(min(n_neighbors, labels.sizes.max() - 1))
        targets = find_targets(points, labels.starts, n_neighbors, workers)
        self.pairs = Pairs(np.c_[targets.anchors, targets.others], n_samples=len(points))
        if np.mean(squared_lengths(points, self.pairs.indices) == 0) > 0.5:
            warn_of_copies("the learner")
        self._labels = labels

    def repulsed(self, embedding: Array, k: int, n_jobs: int) -> tuple[Array, Array]:
        """As `PairNeighborhoods.repulsed`."""
        others = closest_of_other_classes(Euclidean(), embedding, self._labels, k, n_jobs)
        x, z = self.pairs.indices.T
        return others[z], others[x]


def repulsion_scatter(form: FactorForm, pairs: Pairs, near_z: Array, near_x: Array) -> Array:
    """H₁ + H₂ - H₃, plus the scatter of any dissimilar pairs."""
    weights = pairs.weights / pairs.weights[pairs.similar].sum()
    terms = [(*pairs.indices.T, np.where(pairs.similar, -weights, weights))]
    for ends, neighbors in zip(pairs.indices[pairs.similar].T, (near_z, near_x), strict=True):
        present = neighbors >= 0
        which = np.nonzero(present)[0]
        shares = weights[pairs.similar][which] / present.sum(axis=1)[which]
        terms.append((ends[which], neighbors[present], shares))
    left, right, signed = map(np.concatenate, zip(*terms, strict=True))
    if not (signed > 0).any():
        raise ValueError(
            "There is no row to repulse: every query is similar to every reference. "
            "Add similar pairs of other items, or dissimilar pairs."
        )
    return form.scatter(left.astype(np.int32), right.astype(np.int32), signed)


def shrunk_root(views: Array, similar: Pairs, shrinkage: float) -> Array:
    """A triangular R whose RᵀR is H₃, averaged over the views and shrunk towards a sphere.

    The sphere has the size of the median pair, and R comes from the differences, not from their
    squares: either way, one far row does not hide the other directions.
    """
    n_views, _, rank = views.shape
    weights = similar.weights / similar.weights.sum()
    squares = np.mean([closeness(Euclidean(), v, similar.indices) ** 2 for v in views], axis=0)
    apart = squares > 1e-24 * views.var(axis=1).sum()
    if not apart.any():
        return np.eye(rank)
    typical = np.quantile(squares[apart], 0.5, weights=weights[apart], method="inverted_cdf")
    root = np.sqrt(shrinkage * typical / rank) * np.eye(rank)
    lengths = np.sqrt((1 - shrinkage) * weights / n_views)
    for block in row_blocks(len(weights), n_views * rank):
        x, z = similar.indices[block].T
        differences = (views[:, x] - views[:, z]) * lengths[block, None]
        root = np.linalg.qr(np.vstack([root, *differences]), mode="r")
    return root
