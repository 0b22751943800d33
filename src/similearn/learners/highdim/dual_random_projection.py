"""Dual random projection."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_vectors, is_auto, warn
from similearn.constraints import Triplets
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import Embedding
from similearn.learners._scaling import span
from similearn.learners._supervision import ONE_SIGN, mined, rows_used, triplets_of_pairs, usable
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.lanczos import positive_eigenpairs
from similearn.optim.lbfgs import MEMORY
from similearn.search.sampling import make_generator

from ._columns import Columns
from ._dual_projection import ProjectedProblem, TripletPairs, gaussian_projection

_DEFAULT_RANK = 50


class DualRandomProjection(Embedding, VectorLearner):
    """Qian's dual random projection: solve in few dimensions, and recover M in all of them.

    A triplet (i, j, k) of weight w has A = zᵢₖ zᵢₖᵀ - zᵢⱼ zᵢⱼᵀ, for differences z of rows. With Â
    the same for the rows multiplied by a Gaussian R / √p of p columns, the first stage minimises

        Σ w loss(⟨Â, S⟩)  +  α ‖S‖²

    over every symmetric p x p matrix S, definite or not. The loss is the smoothed hinge: 0 from 1
    up, (1 - t)² / 2 down to 0, and 1/2 - t below. The second stage keeps only the duals
    u = -w loss', and with the *original* A takes

        M = Π(Σ u A / 2α),

    where Π keeps the largest positive eigenvalues. Lanczos finds them from products with X, so
    that no d x d matrix is formed and a sparse X stays sparse.

    This is one round on fixed triplets, with the first stage solved in the primal by L-BFGS.

    Parameters
    ----------
    n_components : int or float, optional
        The most eigenvalues that Π keeps; by default 50. A share cuts those 50 down to that much
        of the embedding's spectrum.
    projection : int or array of shape (n_features, p), default=100
        p, or the matrix to use for R / √p. If no more than p columns vary, X is not projected.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is (σ⁴ Σw / 4000) / √(1 + n / 100p), for σ the typical distance
        between rows. A far smaller α makes the projection's error dominate M.
    n_neighbors : int, default=3
        When y is labels, a row's triplets have this many of its closest rows of the same class.
        Finding them takes time in n².
    n_impostors : int, default=3
        Each is set against this many of the closest rows of other classes, and one more.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first; of a sparse X, those that are mostly filled. The
        metric still takes X as it is. Rows are not normalised: give text as TF-IDF of length 1.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The first stage ends when the duality gap is below this share of α ‖S‖², so that the duals
        give S to within √tol; or, if X is not projected, of the whole objective.
    warm_start : bool, default=False
        Start from the last S. It is a good start only under the same projection.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws R.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L. By default it has a row for each positive eigenvalue that was kept.
    projected_matrix_ : array of shape (p, p)
        S, for projected rows whose typical distance is 1.
    objective_, duality_gap_ : float
        Of the first stage. They prove nothing of M.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Qian, Jin, Zhu and Lin, "An integrated framework for high dimensional distance metric learning
    and its application to fine-grained visual categorization", technical report, 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.2.
    """

    description = Description(
        family="highdim",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n p² + m p) for m triplets and p projections",
        reference="Qian, Jin, Zhu and Lin (2014)",
        exemptions={"one sign": ONE_SIGN},
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        projection: Any = 100,
        alpha: float | str = "auto",
        n_neighbors: int = 3,
        n_impostors: int = 3,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.projection = projection
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, `Pairs` or `Triplets`, y."""
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, y = self._labelled_rows(X, y, self.n_neighbors + 1)
        chooses = is_auto(self.alpha, "alpha")
        columns = Columns(X, self.scale, exact=self.scale is None and not chooses)
        with (
            Workers(self.n_jobs),
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            projected = self._project(columns)
            triplets = self._triplets(columns.points, y, kind)
            pairs, width = TripletPairs(triplets), projected.shape[1]

            # M on X is M on the points over unit², and α goes with the square of M.
            conversion = float(np.exp(np.clip(4 * np.log(columns.unit), -400, 400)))
            strength = conversion * triplets.weights.sum() / 4000
            alpha = resolve_alpha(self.alpha, strength, rows_used(triplets), width, positive=True)
            start = np.zeros((width, width))
            if self._resumes and self.projected_matrix_.shape == start.shape:
                start = self.projected_matrix_
            is_whole = np.isscalar(self.projection) and width == len(columns.used)
            basis = span(projected - projected.mean(axis=0), columns.rounding) if is_whole else None
            problem = ProjectedProblem(projected, pairs, alpha / conversion, basis)
            found = problem.solve(start, self.max_iter, self.tol, report, for_duals=not is_whole)
            recovered = pairs.combination(columns.points, found.duals / (2 * problem.alpha))
            # Without a projection S is that matrix already, and is known more precisely.
            factor = self._positive_part(found.matrix.dot if is_whole else recovered, columns)
            self.metric_ = Mahalanobis(factor=columns.components(factor, self.n_components))

        self._warn_if_short(found.converged, found.n_iter, self.max_iter)
        self.projected_matrix_: Array = found.matrix
        self.objective_, self.duality_gap_ = found.objective, found.duality_gap
        self.alpha_, self.n_iter_ = alpha, found.n_iter
        return self

    def _triplets(self, points: Matrix, y: Any, kind: str) -> Triplets:
        if kind == "labels":
            y = mined("triplets", points, y, self.n_neighbors, self.n_impostors, self.n_jobs)
        elif kind == "pairs":
            y = triplets_of_pairs(y, points, type(self).__name__, self.random_state)
        return usable(y, points)

    def _project(self, columns: Columns) -> Array:
        points, R = columns.points, None
        if np.ndim(self.projection) or hasattr(self.projection, "tocsr"):
            R = check_vectors(self.projection, "projection")
            if R.shape[0] != columns.width:
                raise ValueError(
                    f"projection must have a row for each of the {columns.width} features; "
                    f"got shape {R.shape}."
                )
            width = R.shape[1]
        else:
            width = min(check_count(self.projection, "projection"), points.shape[1])
        check_memory(
            8 * width * (6 * points.shape[0] + (2 * MEMORY + 12) * width),
            f"Fitting on {width} projections of {points.shape[0]} rows",
            "Lower projection, or reduce the features with PCA",
        )
        if R is None and width < points.shape[1]:
            return gaussian_projection(points, width, make_generator(self.random_state))
        projected = points if R is None else points @ R[columns.used]
        return projected if isinstance(projected, np.ndarray) else projected.toarray()

    def _positive_part(self, product: Callable[[Array], Array], columns: Columns) -> Array:
        """A factor of the leading part of Π(M), from the products with M."""
        rank = self.n_components if isinstance(self.n_components, Integral) else _DEFAULT_RANK
        values, vectors = positive_eigenpairs(product, len(columns.used), int(rank), 1e-9)
        if not len(values):
            warn(
                f"{type(self).__name__}'s metric has collapsed to zero: no direction meets the "
                "triplets. Check the supervision, or use other features."
            )
            return np.zeros((1, len(columns.used)))
        return (vectors * np.sqrt(values)).T
