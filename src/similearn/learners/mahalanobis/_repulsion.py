"""Neighbourhood repulsion, for one view or several: the scatter matrices and the alternation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option, check_real, warn
from similearn.constraints import Pairs, TwoSided
from similearn.constraints.checks import require_signs
from similearn.learners.base import MetricLearner, resolve_alpha, usable_pairs, warn_of_copies
from similearn.metrics import Euclidean, Minkowski
from similearn.optim.forms import FactorForm
from similearn.search import ReferenceIndex
from similearn.search.listed import closeness
from similearn.search.mining import closest_of_other_classes
from similearn.search.targets import find_targets

from ._base import fix_signs
from ._reduction import check_n_components, count_components, is_share
from ._space import WorkingSpace
from ._supervision import squared_lengths

EXEMPTIONS = {
    "sparse": "it diagonalises a dense scatter matrix of the features",
    "one feature": "W must drop a direction, or it would only rotate the data",
    "only dissimilar pairs": "the neighbourhoods that it repulses are those of similar pairs",
}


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


def count_directions(n_components: float | None, spectrum: Array) -> int:
    """How many columns W has, from the falling spectrum of the first H: fewer than its size."""
    if n_components is None:
        # Without the cap, the direction of one far class would hold the whole share.
        n_components, spectrum = 0.9, np.minimum(spectrum, 10 * np.median(abs(spectrum)))
    return min(count_components(n_components, spectrum), len(spectrum) - 1)


@dataclass(frozen=True)
class Iterate:
    """W and β, with each view's H for the neighbours that W picks."""

    directions: Array
    view_weights: Array
    scatters: Array

    def traces(self, directions: Array) -> Array:
        return np.sum(self.scatters @ directions * directions, axis=(1, 2))

    @property
    def objective(self) -> float:
        return float(self.view_weights @ self.traces(self.directions))

    def eigenpairs(self) -> tuple[Array, Array]:
        """Of Σ βₚ Hₚ, largest first."""
        values, vectors = linalg.eigh(np.tensordot(self.view_weights, self.scatters, 1))
        return values[::-1], vectors[:, ::-1]

    def distance_to(self, other: "Iterate") -> float:
        """How far the span of W, or β, has moved."""
        outside = self.directions - other.directions @ (other.directions.T @ self.directions)
        return float(max(linalg.norm(outside), abs(self.view_weights - other.view_weights).max()))


class RepulsionLearner(MetricLearner):
    """The parameters and the fit that `NRML` and `MultiviewNRML` share."""

    def __init__(
        self,
        *,
        n_impostors: int = 5,
        n_components: float | None = None,
        n_neighbors: int = 5,
        whiten: bool = True,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 100,
        n_iter_no_change: int = 3,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_impostors = n_impostors
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.whiten = whiten
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self, n_features: int) -> None:
        for name in ("n_impostors", "n_neighbors", "max_iter", "n_iter_no_change"):
            check_count(getattr(self, name), name)
        check_scalar(self.whiten, "whiten", (bool, np.bool_))
        check_option(self.scale, "scale", ("auto", None))
        check_real(self.tol, "tol", closed="neither")
        check_n_components(self.n_components, n_features)

    def _rows_in_use(
        self, given: Items, vectors: Array, y: Items
    ) -> tuple[Array, Labels | PairNeighborhoods]:
        """The rows that y speaks of, and y over those rows. `given` is X as the user passed it."""
        if not isinstance(y, Pairs):
            labels = self._encode_labels(y)
            self._warn_of_small_classes(labels, needed=self.n_neighbors + 1)
            return labels.order, Labels(labels.classes, labels.codes[labels.order])
        equal = closeness(Minkowski(np.inf), vectors, y.indices) == 0
        # Two equal rows that are similar still have neighbours to repulse.
        pairs = usable_pairs(y, equal & (~y.similar | (y.indices[:, 0] == y.indices[:, 1])))
        require_signs(pairs, type(self).__name__, signs=(True,))
        if isinstance(given, TwoSided):
            given.locate(pairs.indices[:, 0], query=True)
            given.locate(pairs.indices[:, 1], query=False)
            sides = given.query_rows, given.reference_rows
            return np.arange(len(given)), PairNeighborhoods(pairs, *sides)
        rows = np.unique(pairs.indices)
        pairs = pairs[rows]
        return rows, PairNeighborhoods(pairs, *map(np.unique, pairs.indices.T))

    def _learn(
        self,
        views: Array,
        y: Labels | PairNeighborhoods,
        *,
        standardise: bool,
        weigh_views: Callable[[Array], Array],
        start: tuple[Array, Array] | None,
    ) -> tuple[Array, Array]:
        """L and β for `views` of shape (n_views, n_rows, n_features); `start` is an earlier pair.

        `weigh_views` gives β from the views' traces. Sets the other fitted attributes.
        """
        n_views, n_rows, n_features = views.shape
        k = min(self.n_impostors, n_rows)
        with Workers(self.n_jobs) as workers:
            space = WorkingSpace(views.reshape(-1, n_features), standardise=standardise)
            self._check_rank(space)
            # WorkingSpace divides even unstandardised data by a number, and WᵀW = I is not in it.
            unit = 1.0 if standardise or self.whiten else 1 / space.column_scales[0]
            points = unit * space.points.reshape(n_views, n_rows, space.rank)
            source = (
                ClassNeighborhoods(np.hstack(list(points)), y, self.n_neighbors, workers)
                if isinstance(y, Labels)
                else y
            )
            similar = source.pairs.select(source.pairs.similar)
            check_memory(
                16 * (n_views + 4) * space.rank * (space.rank + n_rows)
                + 160 * k * similar.n_constraints,
                f"Repulsing {k} neighbours in {space.rank} dimensions",
                "Lower n_impostors, or reduce the features with PCA",
            )
            n_paired = len(np.unique(similar.indices))
            # Far more features than rows already flatten the spectrum within the span.
            strength = space.rank * min(1, space.n_rows / n_features)
            alpha = resolve_alpha(self.alpha, strength, n_paired, space.rank, positive=True)
            root = np.eye(space.rank)
            if self.whiten:
                root = shrunk_root(points, similar, 1 / (1 + n_paired / alpha))
            whitener = linalg.solve_triangular(root, np.eye(space.rank))
            forms = [FactorForm(view @ whitener, 1, workers) for view in points]

            def pick_neighbors(directions: Array, view_weights: Array) -> Iterate:
                scatters = []
                for form in forms:
                    repulsed = source.repulsed(form.X @ directions, k, workers.n_threads)
                    scatters.append(repulsion_scatter(form, source.pairs, *repulsed))
                return Iterate(directions, view_weights, np.array(scatters))

            state = pick_neighbors(np.eye(space.rank), np.full(n_views, 1 / n_views))
            n_directions = count_directions(self.n_components, state.eigenpairs()[0])
            if start is not None:
                directions = linalg.qr(root @ space.from_features(start[0]).T, mode="economic")[0]
                state = pick_neighbors(directions, start[1])
            best = self._alternate(state, n_directions, pick_neighbors, weigh_views)
            factor = unit * space.to_features((whitener @ best.directions).T)

        self.objective_, self.alpha_ = best.objective, alpha if self.whiten else None
        return fix_signs(factor), best.view_weights

    def _alternate(
        self,
        state: Iterate,
        n_directions: int,
        pick_neighbors: Callable[[Array, Array], Iterate],
        weigh_views: Callable[[Array], Array],
    ) -> Iterate:
        """The best iterate. The first `state` competes if its W has the right shape."""
        name = type(self).__name__
        best = state if state.directions.shape[1] == n_directions else None
        objectives, n_stale = [], 0
        with progress_bar(name, self.max_iter, show=self.verbose) as report:
            for _ in range(self.max_iter):
                directions = state.eigenpairs()[1][:, :n_directions]
                view_weights = weigh_views(state.traces(directions))
                last, state = state, pick_neighbors(directions, view_weights)
                objectives.append(objective := state.objective)
                report(f"objective {objective:.5g}")
                gain = np.inf if best is None else objective - best.objective
                n_stale = 0 if gain > self.tol * abs(objective) else n_stale + 1
                if best is None or gain > 0:
                    best = state
                same_shape = last.directions.shape == directions.shape
                at_rest = same_shape and state.distance_to(last) <= self.tol
                if at_rest or n_stale == self.n_iter_no_change:
                    break
            else:
                warn(
                    f"{name} stopped after {self.max_iter} iterations, before it came to rest or "
                    "had gone n_iter_no_change of them without a gain. Raise max_iter or tol.",
                    ConvergenceWarning,
                )
        assert best is not None
        self.objective_curve_, self.n_iter_ = np.array(objectives), len(objectives)
        return best

    def _check_rank(self, space: WorkingSpace) -> None:
        name, wanted = type(self).__name__, self.n_components
        if space.rank == 1:
            raise ValueError(
                f"{name} chooses among directions, so it needs two features that vary "
                f"independently, and the rows that y uses vary along one (n_features = "
                f"{space.n_features}). "
                "Add features or pairs, or use LMNN or ITML."
            )
        if wanted is not None and not is_share(wanted) and wanted >= space.rank:
            raise ValueError(
                f"n_components={wanted} keeps all the {space.rank} directions in which X varies, "
                f"so {name} would only rotate it. Set n_components below {space.rank}."
            )
