"""ITML within a basis of few directions."""

from typing import Any, Self

import numpy as np
from scipy import linalg

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, class_means
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_option, check_vectors, warn
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import Embedding
from similearn.learners._scaling import span
from similearn.learners._supervision import (
    check_bounds,
    random_pairs,
    rows_used,
    squared_lengths,
    usable,
)
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.learners.mahalanobis._itml_solver import BoundedPairsProblem, solve
from similearn.learners.mahalanobis._space import check_solver_memory
from similearn.metrics import DiagonalPlusLowRank, Mahalanobis
from similearn.metrics.matrices import to_dense
from similearn.optim.lanczos import positive_eigenpairs

from ._columns import Columns


class LowRankITML(Embedding, VectorLearner):
    """Davis and Dhillon's structured ITML, whose matrix has O(dk) parameters.

    For an orthonormal basis U of k directions, `ITML` with the identity as its prior learns a
    k x k matrix S on the coordinates Uᵀx. Then

        M = U S Uᵀ                 ("low_rank"), or
        M = I + U (S - I) Uᵀ       ("identity_plus_low_rank").

    The second form keeps the part of a difference z that lies outside the basis, so each pair's
    bound is lowered by ‖z‖² - ‖Uᵀz‖², and its loss is measured against the lowered bound. A pair
    with no bound left is dropped: if dissimilar it is met already, and if similar it cannot be.

    The bases and the automatic bounds are this library's choices, not the paper's exact recipe.

    Parameters
    ----------
    form : {"low_rank", "identity_plus_low_rank"}, default="low_rank"
    basis : {"lsa", "class_means"} or array of shape (n_features, k), default="lsa"
        "lsa" is the leading singular vectors of X less its mean, which is never subtracted from a
        sparse X. "class_means" is those of the classes' means, which span one direction fewer
        than there are classes; it needs labels. The columns of an array need not be orthonormal.
        They refer to X as it is, and `scale` then has no effect.
    n_basis : int, default=50
        The most directions of a named basis.
    n_components : int or float, optional
        Cut the low-rank form down to this many principal axes of the embedding, or to this share
        of its spectrum.
    alpha : float or "auto", default="auto"
        α, above zero, as in `ITML`. "auto" is (Σw / 10k) / √(1 + n / 100k).
    bounds : "auto" or (float, float), default="auto"
        (u, v), the *squared* distances under M that similar pairs should be within and dissimilar
        pairs beyond. "auto" takes the 5th and 95th percentiles of the pairs' ‖Uᵀz‖². In the
        second form it multiplies both by the factor that raises u by the 95th percentile of the
        part outside, or else few similar pairs would have a bound left.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first; of a sparse X, those that are mostly filled. The
        metric still takes X as it is. Rows are not normalised: give text as TF-IDF of length 1.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when the duality gap is below this share of the objective.
    warm_start : bool, default=False
        Start from the last fit instead of the identity.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
        In the second form its factor is diagonal plus low rank. It keeps sparse rows sparse,
        while `transform` and `components_` are dense, with a column for each feature.
    components_ : array of shape (n_components, n_features)
        L.
    n_basis_ : int
        k. Directions in which X does not vary are not counted, and are left out of U.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum for the basis.
    bounds_ : array of shape (2,)
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Davis and Dhillon, "Structured metric learning for high dimensional problems", KDD 2008.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.3.
    """

    description = Description(
        family="highdim",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n k² + m k + k³) for m pairs and a basis of k",
        reference="Davis and Dhillon (2008)",
    )

    def __init__(
        self,
        *,
        form: str = "low_rank",
        basis: Any = "lsa",
        n_basis: int = 50,
        n_components: float | None = None,
        alpha: float | str = "auto",
        bounds: Any = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.form = form
        self.basis = basis
        self.n_basis = n_basis
        self.n_components = n_components
        self.alpha = alpha
        self.bounds = bounds
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        X, kind = self._check_fit_input(X, y)
        given, labels = self._check_structure(X.shape[1], kind), None
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)
        scale = self.scale if given is None else None
        keep = None if given is None else np.count_nonzero(given, axis=1) > 0
        columns = Columns(X, scale, exact=scale is None and self.alpha != "auto", keep=keep)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("LowRankITML", self.max_iter, show=self.verbose) as report,
        ):
            U, coordinates = self._basis(columns, given, labels)
            k = U.shape[1]
            check_solver_memory(k, k, "Set a smaller n_basis")
            pairs, limits, bounds = self._bounded_pairs(
                usable(y, columns.points), columns, coordinates
            )
            strength = pairs.weights.sum() / (10 * k)
            alpha = resolve_alpha(self.alpha, strength, rows_used(pairs), k, positive=True)
            unit = limits.max()
            problem = BoundedPairsProblem(
                coordinates / np.sqrt(unit),
                pairs,
                limits / unit,
                alpha,
                "logdet",
                self.tol,
                workers,
            )
            start = self._last_factor(columns, U) if self._resumes else np.eye(k)
            solution = solve(problem, start, self.max_iter, self.tol, report)
            self.metric_ = Mahalanobis(factor=self._factor(columns, U, solution.factor))

        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        squares = squared_lengths(coordinates, pairs.indices)
        if np.all(np.where(pairs.similar, squares / limits, limits / squares) < 1 + 1e-9):
            warn("LowRankITML kept its prior, which already meets the bounds of every pair.")
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self.bounds_, self.alpha_, self.n_iter_, self.n_basis_ = bounds, alpha, solution.n_iter, k
        return self

    def _check_structure(self, width: int, kind: str) -> Array | None:
        """Check the parameters that shape M, and return a basis that was given."""
        check_option(self.form, "form", ("low_rank", "identity_plus_low_rank"))
        check_count(self.n_basis, "n_basis")
        if self.form != "low_rank" and self.n_components is not None:
            raise ValueError(
                "The identity-plus-low-rank form has full rank, so n_components must be None. "
                "Set n_basis, or use form='low_rank'."
            )
        if isinstance(self.basis, str) or self.basis is None:
            check_option(self.basis, "basis", ("lsa", "class_means"))
            if self.basis == "class_means" and kind != "labels":
                raise ValueError("basis='class_means' needs class labels. With pairs, use 'lsa'.")
            return None
        given = to_dense(check_vectors(self.basis, "basis")).astype(np.float64)
        if len(given) != width:
            raise ValueError(
                f"basis must have a row for each of the {width} features; got shape {given.shape}."
            )
        return given

    def _basis(
        self, columns: Columns, given: Array | None, labels: Labels | None
    ) -> tuple[Array, Array]:
        """U, and the centred coordinates of the rows in it."""
        points = columns.points
        if given is not None:
            U = linalg.orth(given[columns.used]) if given.any() else given[columns.used, :0]
        elif labels is not None and self.basis == "class_means":
            U = _leading_directions(class_means(points, labels.codes), self.n_basis)
        else:
            U = _leading_directions(points, self.n_basis)
        coordinates = points @ U
        coordinates -= coordinates.mean(axis=0)
        if abs(coordinates).max(initial=0) < 1e-10:
            raise ValueError("The rows of X do not differ along the basis. Use basis='lsa'.")
        varying = span(coordinates, np.sqrt(columns.rounding**2 @ U**2))
        return (U, coordinates) if varying is None else (U @ varying, coordinates @ varying)

    def _bounded_pairs(
        self, pairs: Pairs, columns: Columns, coordinates: Array
    ) -> tuple[Pairs, Array, Array]:
        """The pairs that S can affect, their bounds on the coordinates, and (u, v) on X."""
        inside = squared_lengths(coordinates, pairs.indices)
        outside = np.zeros_like(inside)
        if self.form != "low_rank":
            whole = squared_lengths(columns.points, pairs.indices)
            outside = np.where(inside < whole * (1 - 1e-10), whole - inside, 0)
        if not inside.any():
            raise ValueError("No pair differs along the basis. Raise n_basis, or use another.")
        if (bounds := check_bounds(self.bounds)) is None:
            u, v = np.percentile(inside[inside > 0], [5, 95])
            bounds = np.array([u, v]) * (1 + np.percentile(outside, 95) / u) * columns.unit**2
        nominal = np.where(pairs.similar, bounds[0], bounds[1]) / columns.unit**2
        limits = nominal - outside
        kept = (limits > 1e-9 * nominal) & (inside > 0)
        lost = pairs.similar & (limits <= 1e-9 * nominal)
        cause = "the part of their distance outside the basis exceeds their bound"
        if not kept.any():
            raise ValueError(f"No pair is left to learn from: {cause}. Raise bounds or n_basis.")
        if 2 * lost.sum() > pairs.similar.sum():
            warn(f"{lost.sum()} similar pairs were skipped: {cause}. Raise bounds or n_basis.")
        return pairs.select(kept), limits[kept], bounds

    def _factor(self, columns: Columns, U: Array, root: Array) -> Matrix:
        """L on X, from a factor of S."""
        if self.form == "low_rank":
            return columns.components(columns.unit * root @ U.T, self.n_components)
        # M = (I + U (√S - I) Uᵀ)², on the scaled columns.
        change = linalg.polar(root)[1] - np.eye(len(root))
        scales = columns.plain_scales
        return DiagonalPlusLowRank(
            scales, columns.widen(U @ change), columns.widen(U * scales[columns.used, None])
        )

    def _last_factor(self, columns: Columns, U: Array) -> Array:
        """A factor of the S that the last metric has in this basis, kept away from singular."""
        scales = columns.plain_scales[columns.used]
        images = self._distance.transform(columns.widen(U / scales[:, None]).T)
        values, axes = linalg.eigh(images @ images.T, driver="evd")
        if not values[-1] > 0:
            return np.eye(len(values))
        return (axes * np.sqrt(np.maximum(values, 1e-12 * values[-1]))).T


def _leading_directions(rows: Matrix, count: int) -> Array:
    """The leading right singular vectors of the centred rows, as columns."""

    def scatter(block: Array) -> Array:
        images = rows @ block
        return rows.T @ (images - images.mean(axis=0))

    return positive_eigenpairs(scatter, rows.shape[1], min(count, rows.shape[0] - 1), 1e-12)[1]
