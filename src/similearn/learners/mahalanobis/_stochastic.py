"""The fit shared by learners in which each row draws its neighbours at random."""

from collections.abc import Callable
from typing import Any

import numpy as np

from similearn._utils.checkpoint import checkpoint_of
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import warn
from similearn.learners._alpha import resolve_alpha
from similearn.metrics import Euclidean, Mahalanobis
from similearn.optim.forms import FactorForm
from similearn.optim.lbfgs import minimize
from similearn.optim.penalties import squared_frobenius
from similearn.search import ReferenceIndex
from similearn.search.sampling import SAMPLED_ROWS

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory, principal_axes, working_dtype
from ._start import fitted_rows, resized, starting_factor

#: From a padded embedding, its width and `workers=`, to each row's score and half the gradient of
#: their sum.
RowScores = Callable[..., tuple[Array, Array]]


class StochasticNeighbourLearner(MahalanobisLearner):
    """Maximises the rows' expected scores, less a penalty that holds L near half its start."""

    alpha: float | str
    init: Any
    n_jobs: int | None
    random_state: Seed
    verbose: bool

    def _maximise(
        self, X: Matrix, rows: Array, indicator: Matrix, row_scores: RowScores, *, k: int,
        first_group: int | None = None, strength: float = 0.4,
    ) -> None:  # fmt: skip
        """Set the fitted attributes, for `rows` of X that each draw k neighbours.

        If they draw within groups, the `first_group` rows are one. A dense X is then read in
        blocks, and the space and the start come from the first few groups. `strength` is that of
        alpha="auto".
        """
        name, n_rows = type(self).__name__, len(rows)
        is_sampled = first_group is not None and isinstance(X, np.ndarray)
        sample = slice(max(SAMPLED_ROWS, first_group or 0) if is_sampled else n_rows)
        n_components = fitted_rows(self.n_components, self.init, X[:n_rows])

        with (
            Workers(self.n_jobs) as workers,
            checkpoint_of(self, X, rows, indicator) as checkpoint,
            progress_bar(name, self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X[rows[sample]], standardise=self.scale == "auto")
            check_solver_memory(min(n_components, space.rank), space.rank)
            alpha = resolve_alpha(self.alpha, strength, n_rows, space.rank)
            labels = indicator[sample]
            drawn = starting_factor(self.init, space, labels, n_components, self.random_state)
            (start,) = checkpoint.recall("start", 0, lambda: (drawn,))
            start, spread = _scale_to_neighbours(start, space.points[:first_group], k, self.n_jobs)
            centre = start / 2  # Wide neighbourhoods generalise; narrow ones start better.
            if self._resumes:
                last_fit = resized(self.components_, n_components)
                start = starting_factor(last_fit, space, labels, n_components, None)
                start = _rotate_onto(start, centre)
            dtype = working_dtype(10 * self.tol, spread)
            if is_sampled:
                n_bytes = np.dtype(dtype).itemsize * n_rows * (space.rank + 2 * len(start) + 32)
                check_memory(n_bytes, f"Fitting on {n_rows} rows", "Set a smaller n_components")
            points = space.coordinates(X, rows, dtype) if is_sampled else space.points.astype(dtype)
            objective = NeighbourObjective(points, row_scores, centre, alpha, workers)
            last, n_iter, converged = minimize(
                lambda factor: checkpoint.recall("objective", factor, lambda: objective(factor)),
                start, self.max_iter, self.tol, n_rows, report,
            )  # fmt: skip
            kept = self.n_components or n_components
            self.metric_ = Mahalanobis(factor=space.components(last.point, kept))

        self._warn_if_short(converged, n_iter, self.max_iter)
        if space.rank > 1 and _proportional(last.point, centre):
            warn(f"{name} kept its starting metric, up to scale: no change raises the objective.")
        self.objective_, self.alpha_, self.n_iter_ = -last.value, alpha, n_iter
        self.residual_ = last.residual / n_rows


class NeighbourObjective:
    """The penalty minus the sum of the rows' scores, and its gradient, as a function of L."""

    def __init__(
        self, points: Matrix, row_scores: RowScores, centre: Array, alpha: float, workers: Workers
    ) -> None:
        self.form = FactorForm(points, len(centre), workers)
        self.row_scores, self.centre, self.workers = row_scores, centre, workers
        self.weight = alpha * len(centre) / np.vdot(centre, centre)

    def __call__(self, factor: Array) -> tuple[float, Array]:
        axes = self._principal_axes(factor)
        self.form.embed(axes.T @ factor)
        scores, pulls = self.row_scores(self.form.embedding, len(factor), workers=self.workers)
        penalty, slope = squared_frobenius(factor, self.centre)
        return (
            float(self.weight * penalty - scores.sum()),
            self.weight * slope - axes @ self.form.gradient_from_embedding(pulls),
        )

    def _principal_axes(self, factor: Array) -> Array:
        """With the widest columns first, the kernels rule out a far row after a few of them."""
        points = self.form.X
        if points.shape[0] < 20 * len(factor):
            return np.eye(len(factor))
        sample = points[:: -(-points.shape[0] // 512)] @ factor.T
        return principal_axes(sample - sample.mean(axis=0))


def _scale_to_neighbours(
    factor: Array, points: Matrix, k: int, n_jobs: int | None
) -> tuple[Array, float]:
    """L scaled so that about ten rows compete to be the k-th neighbour, and the radius then."""
    embedding = points @ factor.T
    radius = np.sqrt(embedding.var(axis=0).sum())
    sample = embedding[:: -(-len(embedding) // 256)]
    reach = min(k + 10, len(embedding))
    squares = ReferenceIndex(Euclidean(), embedding).best(sample, reach, n_jobs=n_jobs)[0] ** 2
    # What the softmax sees is how much farther the next rows are than the k-th neighbour.
    gaps = squares[:, -1] - squares[:, k]
    gaps = gaps[gaps > 1e-9 * squares[:, -1] + 1e-24 * radius**2]
    unit = np.sqrt(np.median(gaps)) if len(gaps) else radius or 1.0
    return factor / unit, radius / unit


def _proportional(a: Array, b: Array) -> bool:
    return bool(np.linalg.norm(a / np.linalg.norm(a) - b / np.linalg.norm(b)) < 1e-5)


def _rotate_onto(factor: Array, target: Array) -> Array:
    """The rotation of L, which is the same metric, that is closest to `target`."""
    left, _, right = np.linalg.svd(target @ factor.T, full_matrices=False)
    return left @ right @ factor
