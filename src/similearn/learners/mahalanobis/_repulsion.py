"""Neighbourhood repulsion, for one view or several: the alternation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, warn
from similearn.constraints import Pairs, TwoSided
from similearn.constraints.checks import require_signs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import fix_signs
from similearn.learners._reduction import count_components, is_share
from similearn.learners._supervision import usable_pairs
from similearn.learners.base import MetricLearner
from similearn.metrics import Minkowski
from similearn.optim.forms import FactorForm
from similearn.search.listed import closeness

from ._repulsion_scatter import (
    ClassNeighborhoods,
    PairNeighborhoods,
    repulsion_scatter,
    shrunk_root,
)
from ._space import WorkingSpace

EXEMPTIONS = {
    "sparse": "it diagonalises a dense scatter matrix of the features",
    "one feature": "W must drop a direction, or it would only rotate the data",
    "only dissimilar pairs": "the neighbourhoods that it repulses are those of similar pairs",
}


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

    def _check_shared_parameters(self) -> None:
        super()._check_shared_parameters()
        check_count(self.n_iter_no_change, "n_iter_no_change")
        check_scalar(self.whiten, "whiten", (bool, np.bool_))

    def _rows_in_use(
        self, given: Items, vectors: Array, y: Items
    ) -> tuple[Array, Labels | PairNeighborhoods]:
        """The rows that y speaks of, and y over those rows. `given` is X as the user passed it."""
        if not isinstance(y, Pairs):
            return self._labels_by_class(y, needed=self.n_neighbors + 1)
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
                report("objective", objective)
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
