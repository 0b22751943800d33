"""A rectangular bilinear similarity of low rank, learned from pairs."""

from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_option, is_auto, warn
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._maps import Maps, behind, similarity_maps
from similearn.learners._supervision import (
    count_to_draw,
    random_pairs,
    rows_used,
    usable_of_both_signs,
)
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Mapped, SphereMap
from similearn.metrics.mapped import apply_maps
from similearn.optim.factored import Factored, balanced
from similearn.optim.losses import MARGIN_LOSSES
from similearn.optim.ridge_path import RidgePath
from similearn.search.sampling import draw_from_ranges, make_generator

from ._sides import Sides, TwoSidedLearner, compact

#: Each loss's margin: the logistic loss is log(1 + exp(-y s)), and the others hinge at y s = 1.
_MARGINS = {"logistic": 0.0, "smooth_hinge": 1.0, "squared_hinge": 1.0}
_DEFAULT_RANK, _STRENGTH = 16, 0.002


class LowRankBilinear(TwoSidedLearner):
    """A similarity xᵀMx' of low rank, between items that may have different features.

    With y = +1 for a similar pair and -1 for a dissimilar one, and w its weight, it minimises

        Σ w loss(y xᵀMx')  +  α ‖M‖²

    in the Frobenius norm, over the d x d' matrices of rank `n_components` at most. So a positive
    value predicts a match. At full rank this is a linear classifier on the entries of xx'ᵀ.

    Cheng optimises on the Riemannian manifold of matrices of that rank. This runs L-BFGS on the
    factors of M = ABᵀ, which reach the same matrices, from the directions in which the loss falls
    fastest. Below full rank the problem is not convex. The smooth losses are this library's
    choice. M is never formed, and sparse rows stay sparse.

    Parameters
    ----------
    n_components : int, optional
        The rank. By default 16, or the narrower side's width if that is less.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is 0.002 (Σw / n) / √(1 + n / 100d), for n rows in use and the wider
        side's d features.
    loss : {"logistic", "smooth_hinge", "squared_hinge"}, default="logistic"
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns of a table, appends a constant, and gives the rows length 1,
        for each side of a `TwoSided` separately. The metric still takes X as it is.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when a step gains, and is expected to gain, less than this share of the
        objective.
    warm_start : bool, default=False
        Start from the last fit.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Bilinear, or Mapped if the rows are scaled
        Its matrix is a `DiagonalPlusLowRank` of A and B, with the strongest component first.
    objective_ : float
    residual_ : float
        What the solver expects further steps to gain.
    alpha_ : float
    n_iter_ : int
    widths_, column_names_ : pairs
        Of the queries and of the references.

    References
    ----------
    Cheng, "Riemannian similarity learning", ICML 2013.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.2.
    """

    description = Description(
        family="similarity",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="bilinear",
        global_optimum=False,
        cost="O(n d r + m r) for m pairs and rank r",
        reference="Cheng (2013)",
        exemptions={
            "one sign": "it is a classifier of pairs, which needs both classes",
            "far rows": "a far class inflates the deviations of the columns, so the penalty on "
            "M outweighs the small differences among the other classes",
        },
    )

    def __init__(
        self,
        *,
        n_components: int | None = None,
        alpha: float | str = "auto",
        loss: str = "logistic",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.loss = loss
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from a `TwoSided` or one matrix X, and labels or `Pairs` of both signs y."""
        check_option(self.loss, "loss", _MARGINS)
        sides, kind = self._check_sides(X, y)
        if kind == "labels":
            sides, y = self._draw_pairs(sides, self._class_labels(sides, y))
        maps = reference_maps = self._maps(sides.queries)
        queries = references = _mapped(maps, sides.queries)
        if sides.layout is None:
            pairs = usable_of_both_signs(y, queries, "LowRankBilinear")
        else:
            reference_maps = self._maps(sides.references)
            references = _mapped(reference_maps, sides.references)
            require_signs(y, "LowRankBilinear")
            pairs = sides.usable(y)

        n_rows, weight = rows_used(pairs), float(pairs.weights.sum())
        strength = _STRENGTH * weight / n_rows
        self.alpha_ = resolve_alpha(self.alpha, strength, n_rows, max(self.widths_), positive=True)
        rank = min(self.n_components or _DEFAULT_RANK, queries.shape[1], references.shape[1])
        noise = 1e-4 if self.scale else 1e-12
        left = _Side(queries, sides.locate(pairs.indices[:, 0], query=True), rank, noise)
        right = _Side(references, sides.locate(pairs.indices[:, 1], query=False), rank, noise)
        form = Factored(left.squares, right.squares, rank)
        signs, margin = np.where(pairs.similar, 1.0, -1.0), _MARGINS[self.loss]

        def loss(point: Array) -> tuple[float, Array]:
            A, B = form.split(point)
            U, V = left.points @ A, right.points @ B
            scores = np.concatenate([
                np.einsum("ij,ij->i", U.take(left.rows[part], 0), V.take(right.rows[part], 0))
                for part in row_blocks(len(signs), 32 * rank)
            ])  # fmt: skip
            losses, slopes = MARGIN_LOSSES[self.loss](margin - signs * scores)
            entries = -signs * pairs.weights * slopes, (left.rows, right.rows)
            pulls = sparse.coo_array(entries, shape=(len(U), len(V)))
            gradients = left.points.T @ (pulls @ V), right.points.T @ (pulls.T @ U)
            return float(np.sum(pairs.weights * losses)), form.join(*gradients)

        start = form.start(loss)
        if self._resumes and (last := self._last_factors(left, right, rank)) is not None:
            start = min(form.join(*last), start, key=lambda point: loss(point)[0])
        path = RidgePath(form, start, weight / 2)
        with progress_bar("LowRankBilinear", self.max_iter, show=self.verbose) as report:
            outcome = path.descend(loss, self.alpha_, self.tol, self.max_iter, report)

        A, B = balanced(*form.split(path.point))
        if not A.any():
            warn("LowRankBilinear kept its start, M = 0: the two signs of pairs cancel out.")
        metric = Bilinear(DiagonalPlusLowRank(left=left.lift(A), right=right.lift(B)))
        if sides.layout is None or not maps:
            self.metric_ = behind(maps, metric)
        else:
            self.metric_ = Mapped(maps, metric, reference_maps=reference_maps)
        self._warn_if_short(outcome.converged, outcome.n_iter, self.max_iter)
        self.objective_, self.residual_ = outcome.objective, outcome.residual
        self.n_iter_ = max(outcome.n_iter, 1)
        return self

    def _maps(self, X: Matrix) -> Maps:
        maps = similarity_maps(X, self.scale, as_given=not is_auto(self.alpha, "alpha"))
        if self.scale and X.shape[1] >= X.shape[0]:
            # With a constant, each training row would learn a bias that outweighs any new query.
            return *maps[:-1], SphereMap()
        return maps

    def _draw_pairs(self, sides: Sides, labels: Labels) -> tuple[Sides, Pairs]:
        """Of one matrix, the labelled rows alone are kept."""
        if sides.layout is None:
            X, labels = (
                sides.queries[labels.order],
                Labels(labels.classes, labels.codes[labels.order]),
            )
            return Sides(X, X, None), random_pairs(labels, self.n_constraints, self.random_state)
        ours, theirs = sides.codes(labels)
        queries = np.flatnonzero(ours >= 0)
        references = np.argsort(theirs, kind="stable")[np.count_nonzero(theirs < 0) :]
        first, stop = np.searchsorted(theirs[references], [ours[queries], ours[queries] + 1])
        wanted = count_to_draw(len(labels.order), self.n_constraints)
        rng, size = make_generator(self.random_state), stop - first
        alike, step = draw_from_ranges(size, wanted // 2, rng)
        unlike, place = draw_from_ranges(len(references) - size, wanted - wanted // 2, rng)
        partners = np.r_[first[alike] + step, place + size[unlike] * (place >= first[unlike])]
        indices = np.column_stack([
            sides.layout.query_rows[queries[np.r_[alike, unlike]]],
            sides.layout.reference_rows[references[partners]],
        ])  # fmt: skip
        similar = np.arange(len(indices)) < len(alike)
        return sides, Pairs(indices, similar, n_samples=len(labels.codes))

    def _last_factors(self, left: "_Side", right: "_Side", rank: int) -> tuple[Array, ...] | None:
        """None if the last fit had another rank, or features that were mapped in another way."""
        metric: Any = getattr(self.metric_, "metric", self.metric_)
        M = metric._matrix
        if M.shape != (left.width, right.width) or M.left.shape[1] != rank or not M.left.any():
            return None
        return left.lower(M.left), right.lower(M.right)


def _mapped(maps: Maps, X: Matrix) -> Matrix:
    return compact(apply_maps(maps, X.astype(np.float64, copy=False)))


class _Side:
    """The rows that pairs use: if dense along their principal axes, else in the columns they use.

    A factor has no part outside these at the optimum, and neither changes ‖M‖. An axis that is
    shorter than `noise` of a typical one is rounding, and is dropped.
    """

    def __init__(self, X: Matrix, rows: Array, rank: int, noise: float) -> None:
        used, self.rows = np.unique(rows, return_inverse=True)
        X, self.width = X[used], X.shape[1]
        if sparse.issparse(X):
            self._axes = sparse.eye_array(self.width, format="csc")[:, np.unique(X.indices)].tocsr()
        else:
            _, lengths, axes = linalg.svd(X, full_matrices=False)
            self._axes = axes[lengths >= noise * lengths[0] / np.sqrt(len(lengths))].T
        check_memory(
            rank * (600 * self._axes.shape[1] + 24 * self.width),
            f"Fitting factors of rank {rank}",
            "Lower n_components, or reduce the features with PCA",
        )
        self.points = X @ self._axes
        self.squares = np.bincount(self.rows) @ (self.points * self.points) / len(rows)
        if not self.squares.any():
            raise ValueError("On one side, every row in a pair is zero, so M has no effect.")

    def lift(self, factor: Array) -> Array:
        return self._axes @ factor

    def lower(self, factor: Array) -> Array:
        return self._axes.T @ factor
