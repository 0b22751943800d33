"""Neighbourhood component analysis."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import label_indicator
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import warn
from similearn.learners.base import Description, resolve_alpha
from similearn.metrics import Euclidean, Mahalanobis
from similearn.optim.forms import FactorForm
from similearn.optim.lbfgs import minimize
from similearn.optim.penalties import squared_frobenius
from similearn.optim.softmax import softmax_agreement
from similearn.search import ReferenceIndex

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory, working_dtype
from ._start import fitted_rows, resized, starting_factor

_SPARSE_COMPONENTS = 100


class NCA(MahalanobisLearner):
    """Neighbourhood component analysis: a distance for nearest-neighbour classification.

    Row i picks row j ≠ i as its neighbour with probability pᵢⱼ ∝ exp(-‖Lxᵢ - Lxⱼ‖²). NCA maximises
    the expected number of rows that pick their own class,

        Σᵢⱼ pᵢⱼ aᵢⱼ  -  α ‖L - L₀‖² / s²

    where aᵢⱼ is 1 if the labels agree and 0 if not. `alpha=0, scale=None` is the book's (4.3). Two
    things are not in the published method. With a label-indicator matrix as y, aᵢⱼ is the Jaccard
    index of the two label sets. And the penalty holds L near L₀, half its starting value, whose
    rows have a mean squared length of s². The problem is not convex; L-BFGS finds a local
    optimum.

    Parameters
    ----------
    n_components : int or float, optional
        The dimension of the embedding; by default the lesser of n_samples and n_features, and at
        most 100 for a sparse X, which is never made dense. A float below 1 cuts that default
        down to this share of its spectrum, after the fit.
    alpha : float or "auto", default="auto"
        α. "auto" is 0.4 / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first; of a sparse X, those that are mostly filled.
        The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, of shape (n_components, n_features). "auto" is the identity if it fits,
        else "lda" (completed by principal axes), or "pca" for a sparse X. It is rescaled so that a
        row's tenth neighbour is about 1 farther, in d², than its first, or the softmax saturates.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when five iterations together gain less than this for each row, and
        `residual_` is below 3√tol.
    warm_start : bool, default=False
        Continue from the last fit. L₀ in the penalty is still given by `init`.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Used only by `init="random"`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        The maximised objective.
    residual_ : float
        ‖gradient‖ ‖L‖ / n_samples, which is zero at a local optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov, "Neighbourhood components analysis", NIPS 2004.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "multilabel"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² d + n d²)",
        reference="Goldberger, Roweis, Hinton and Salakhutdinov (2004)",
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or label-indicator matrix, y."""
        X, kind = self._check_fit_input(X, y)
        rows, indicator = self._sort_by_label(y, kind)
        X = X[rows]
        default = min(*X.shape, _SPARSE_COMPONENTS) if sparse.issparse(X) else min(X.shape)
        n_components = fitted_rows(self.n_components, self.init, default)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("NCA", self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            check_solver_memory(min(n_components, space.rank), space.rank)
            alpha = resolve_alpha(self.alpha, 0.4, *space.points.shape)
            start = starting_factor(self.init, space, indicator, n_components, self.random_state)
            start, spread = _scale_to_neighbours(start, space.points, self.n_jobs)
            centre = start / 2  # Wide neighbourhoods generalise; narrow ones start better.
            if self._resumes:
                last_fit = resized(self.components_, n_components)
                start = starting_factor(last_fit, space, indicator, n_components, None)
                start = _rotate_onto(start, centre)
            points = space.points.astype(working_dtype(10 * self.tol, spread))
            objective = NeighbourObjective(points, indicator, centre, alpha, workers)
            last, n_iter, converged = minimize(
                objective, start, self.max_iter, self.tol, len(rows), report
            )
            kept = self.n_components or n_components
            self.metric_ = Mahalanobis(factor=space.components(last.point, kept))

        self._warn_if_short(converged, n_iter, self.max_iter)
        if space.rank > 1 and _proportional(last.point, centre):
            warn("NCA kept its starting metric, up to scale: no change raises the objective.")
        self.objective_, self.alpha_, self.n_iter_ = -last.value, alpha, n_iter
        self.residual_ = last.residual / len(rows)
        return self

    def _sort_by_label(self, y: Any, kind: str) -> tuple[Array, Matrix]:
        """The labelled rows in class order, and their labels as an indicator matrix."""
        if kind == "labels":
            labels = self._encode_labels(y)
            self._warn_of_small_classes(labels, needed=2)
            return labels.order, labels.indicator()[labels.order]
        indicator = label_indicator(y)
        rows = np.flatnonzero(np.diff(indicator.indptr))
        uses = indicator.sum(axis=0)
        if uses.max() < 2 or np.all((uses == 0) | (uses == len(rows))):
            raise ValueError(
                "y needs two rows that share a label and two that differ; it has only one class, "
                "or every label is different."
            )
        self._warn_of_unlabelled(indicator.shape[0] - len(rows))
        rows = rows[np.argsort(indicator.indices[indicator.indptr[rows]], kind="stable")]
        return rows, indicator[rows]


class NeighbourObjective:
    """Minus NCA's objective, and its gradient, as a function of L."""

    def __init__(
        self, points: Matrix, indicator: Matrix, centre: Array, alpha: float, workers: Workers
    ) -> None:
        self.form = FactorForm(points, len(centre), workers)
        self.indicator, self.centre, self.workers = indicator, centre, workers
        self.weight = alpha * len(centre) / np.vdot(centre, centre)

    def __call__(self, factor: Array) -> tuple[float, Array]:
        self.form.embed(factor)
        scores, pulls = softmax_agreement(
            self.form.embedding, len(factor), self.indicator, self.workers
        )
        penalty, slope = squared_frobenius(factor, self.centre)
        return (
            float(self.weight * penalty - scores.sum()),
            self.weight * slope - self.form.gradient_from_embedding(pulls),
        )


def _scale_to_neighbours(factor: Array, points: Matrix, n_jobs: int | None) -> tuple[Array, float]:
    """L scaled so that rows have about ten likely neighbours, and the embedding's radius then."""
    embedding = points @ factor.T
    radius = np.sqrt(embedding.var(axis=0).sum())
    sample = embedding[:: -(-len(embedding) // 256)]
    k = min(11, len(embedding))
    squares = ReferenceIndex(Euclidean(), embedding).best(sample, k, n_jobs=n_jobs)[0] ** 2
    # What the softmax sees is how much farther the k-th neighbour is than the first.
    gaps = squares[:, -1] - squares[:, 1]
    gaps = gaps[gaps > 1e-9 * squares[:, -1] + 1e-24 * radius**2]
    unit = np.sqrt(np.median(gaps)) if len(gaps) else radius or 1.0
    return factor / unit, radius / unit


def _proportional(a: Array, b: Array) -> bool:
    return bool(np.linalg.norm(a / np.linalg.norm(a) - b / np.linalg.norm(b)) < 1e-5)


def _rotate_onto(factor: Array, target: Array) -> Array:
    """The rotation of L, which is the same metric, that is closest to `target`."""
    left, _, right = np.linalg.svd(target @ factor.T, full_matrices=False)
    return left @ right @ factor
