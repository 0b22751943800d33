"""Similarity learning by a Siamese network of one linear layer."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_real
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import count_to_draw, rows_used, triplets_of_pairs, usable
from similearn.learners.base import Description
from similearn.optim.comparisons import Comparisons
from similearn.optim.cosine import CosineForm
from similearn.optim.lbfgs import LBFGS, Iterate, Objective, descend
from similearn.optim.losses import logistic
from similearn.search.sampling import make_generator, sample_triplets

from ._cosine import CosineLearner, penalised
from ._cosine_negatives import against_other_references
from ._cosine_validation import hold_out_queries


class S2Net(CosineLearner):
    """A linear map into a space of concepts, in which cosines order the pairs as they should.

    Both items of a pair pass through one map L. For a pair (xᵢ, xⱼ) that should be closer than
    (xₖ, xₗ), let Δ = cos(Lxᵢ, Lxⱼ) - cos(Lxₖ, Lxₗ). From L₀, L-BFGS lowers

        Σ w log(1 + exp(-γΔ))  +  α ‖L - L₀‖²

    over the comparisons, of weights w. A triplet has k = i. Labels give random triplets, and pairs
    of both signs are compared where they share a query. Similar pairs alone are each compared with
    other references, as in the paper, but with a sample of them when there are many: those of the
    pairs, or all those of a `TwoSided` X, less the ones known to be similar to the query.

    It stops early. A share of the queries (the first items of the comparisons) is held out, with
    every comparison that involves them. The L that is kept has the least mean loss on the
    comparisons that begin with one; the paper watches a ranking score instead. If that share is
    under 50 queries, nothing is held out, and the fit runs to a minimum.

    Parameters
    ----------
    n_components : int, optional
        The rows of L. By default 100, or as many as X has rows or features if that is fewer.
    sharpness : float, default=10.0
        γ, which stretches the range of Δ from [-2, 2].
    alpha : float or "auto", default="auto"
        α; 0 leaves it all to early stopping. "auto" is (Σw / 50‖L₀‖²) / √(1 + n / 100r), at rank r.
    init : {"lsa", "whitened"} or array of shape (n_components, n_features), default="lsa"
        L₀. "lsa" projects on the leading singular vectors of the rows, which at full rank is the
        plain cosine; "whitened" also divides by the singular values. An array refers to X as it
        is, and `scale` then has no effect.
    n_constraints : int or "auto", default="auto"
        How many triplets to draw from labels, or from similar pairs alone. "auto" is 10 for each
        row (2,000 to 200,000), or 50 for each pair (2,000 to 500,000).
    validation_fraction : float or None, default=0.1
        The share of the queries to hold out. None turns early stopping off.
    n_iter_no_change : int, default=5
        Stop after this many iterations in which the held-out loss gains less than `tol`.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns that are dense or mostly filled, and gives a table a
        constant last feature, so that its rows differ in angle. The metric still takes X as it is.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        A gain in mean loss that is too small to go on for; over five iterations, if nothing is
        held out.
    warm_start : bool, default=False
        Start from the last fit instead of L₀.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the triplets and the held-out queries.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Cosine or Mapped
        `Cosine(factor=L)`, after the maps of `scale`.
    objective_ : float
        On the comparisons that were not held out.
    validation_losses_ : array or None
        The mean held-out loss at the start and after each iteration; None if nothing was held out.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Yih, Toutanova, Platt and Meek, "Learning discriminative projections for text similarity
    measures", CoNLL 2011.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.3.
    """

    description = Description(
        family="similarity",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="cosine",
        global_optimum=False,
        cost="O((n d + m) r) for m comparisons and rank r",
        reference="Yih, Toutanova, Platt and Meek (2011)",
        exemptions={"only dissimilar pairs": "they say of no pair that it is the closer one"},
        priority=2,
    )

    def __init__(
        self,
        *,
        n_components: int | None = None,
        sharpness: float = 10.0,
        alpha: float | str = "auto",
        init: Any = "lsa",
        n_constraints: int | str = "auto",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 5,
        scale: str | None = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.sharpness = sharpness
        self.alpha = alpha
        self.init = init
        self.n_constraints = n_constraints
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or constraints on them, y."""
        sharpness = check_real(self.sharpness, "sharpness", closed="neither")
        check_count(self.n_iter_no_change, "n_iter_no_change")
        if self.validation_fraction is not None:
            check_real(self.validation_fraction, "validation_fraction", 0, 1, "neither")
        references = X.reference_rows if isinstance(X, TwoSided) else None
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, y = self._labelled_rows(X, y)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("S2Net", self.max_iter, show=self.verbose) as report,
        ):
            space, rng = self._space(X), make_generator(self.random_state)
            points, prior, start = space.points, space.prior, self._start(space)
            comparisons = self._comparisons(points, y, references, rng)
            training, held_out = hold_out_queries(comparisons, self.validation_fraction, rng)
            size = float(training.weights.sum())
            strength = size / (50 * np.vdot(prior, prior))
            alpha = resolve_alpha(self.alpha, strength, rows_used(training), len(prior))
            loss = ComparisonLoss(points, training, sharpness, len(prior), workers)
            objective = penalised(loss, prior, alpha)
            if held_out is None:
                self.validation_losses_: Array | None = None
                best, n_iter, converged = descend(
                    objective, start, self.max_iter, self.tol * size, report
                )
                cause = "no change of it gains more than it costs"
            else:
                check = ComparisonLoss(points, held_out, sharpness, len(prior), workers).mean
                best, n_iter, converged = self._stop_early(objective, start, check, report)
                cause = "it did best on the held-out queries"

        self._warn_if_short(converged, n_iter, self.max_iter)
        self._set_metric(space, best.point, cause)
        self.objective_, self.alpha_, self.n_iter_ = best.value, alpha, n_iter
        return self

    def _comparisons(
        self, points: Matrix, y: Any, references: Array | None, rng: np.random.Generator
    ) -> Constraints:
        """Triplets or quadruplets."""
        if not isinstance(y, Constraints):
            count = count_to_draw(len(y.order), self.n_constraints)
            return sample_triplets(y, count, random_state=self.random_state)
        if not isinstance(y, Pairs):
            return usable(y, points)
        if y.weights[~y.similar].any():
            return usable(triplets_of_pairs(y, points, "S2Net", self.random_state), points)
        is_auto = self.n_constraints == "auto"
        count = int(np.clip(50 * y.n_constraints, 2000, 500_000) if is_auto else self.n_constraints)
        return against_other_references(usable(y, points, (True,)), references, count, rng)

    def _stop_early(
        self, objective: Objective, start: Array, check: Callable[[Array], float], report: Report
    ) -> tuple[Iterate, int, bool]:
        """As `minimize`, but the point is the one with the least held-out loss."""
        losses: list[float] = []
        least, last_gain, converged = np.inf, 0, True
        for n_iter, current in enumerate(LBFGS().steps(objective, start)):
            losses.append(check(current.point))
            report("held-out loss", losses[-1])
            if losses[-1] < least - self.tol:
                last_gain = n_iter
            if losses[-1] < least:
                best, least = current, losses[-1]
            if n_iter - last_gain == self.n_iter_no_change:
                break
            if n_iter == self.max_iter:
                converged = False
                break
        self.validation_losses_ = np.array(losses)
        return best, max(n_iter, 1), converged


class ComparisonLoss:
    """Σ weight · log(1 + exp(-γΔ)), with Δ = cos(near pair) - cos(far pair), as a function of L."""

    def __init__(
        self,
        points: Matrix,
        constraints: Constraints,
        sharpness: float,
        rank: int,
        workers: Workers,
    ) -> None:
        self._comparisons, self._sharpness = Comparisons(constraints), sharpness
        self._form = CosineForm(points, rank, workers)

    def __call__(self, factor: Array) -> tuple[float, Array]:
        pairs = self._comparisons
        losses, slopes = self._losses(factor)
        pulls = pairs.to_pairs(-self._sharpness * pairs.weights * slopes)
        return float(pairs.weights @ losses), self._form.gradient(pairs.left, pairs.right, pulls)

    def mean(self, factor: Array) -> float:
        return float(np.average(self._losses(factor)[0], weights=self._comparisons.weights))

    def _losses(self, factor: Array) -> tuple[Array, Array]:
        pairs = self._comparisons
        self._form.embed(factor)
        delta = pairs.of(self._form.values(pairs.left, pairs.right))
        return logistic(-self._sharpness * delta)
