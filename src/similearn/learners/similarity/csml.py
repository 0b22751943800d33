"""Cosine similarity metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import inner_step, progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn.constraints import Pairs
from similearn.learners._alpha import fade, resolve_alpha
from similearn.learners._supervision import random_pairs, rows_used, usable_of_both_signs
from similearn.learners.base import Description
from similearn.optim.comparisons import Comparisons
from similearn.optim.cosine import CosineForm
from similearn.optim.lbfgs import Objective, descend

from ._cosine import CosineLearner, CosineSpace, penalised
from ._cosine_validation import hold_out_items

_STRENGTHS, _TRIAL_ITERATIONS = (4, 2, 1, 0.3, 0.1, 0.01), 40


class CSML(CosineLearner):
    """Cosine similarity metric learning: a linear map under which similar pairs point one way.

    With cos_L(x, x') the cosine of Lx and Lx', it maximises

        Σ_S cos_L  -  (|S| / |D|) Σ_D cos_L  -  α ‖L - L₀‖²

    over the similar pairs S and the dissimilar pairs D. Weights multiply the cosines, and |S| and
    |D| are their totals. The problem is not convex. It has no margin, so under a small α each
    class collapses to a direction, and classes may merge.

    The paper climbs by conjugate gradients, in rounds that each choose α on validation pairs and
    take the last L as L₀. This is one round, by L-BFGS.

    Parameters
    ----------
    n_components : int, optional
        The rows of L. By default 100, or as many as X has rows or features if that is fewer.
    alpha : float or "auto", default="auto"
        α. "auto" tries from 4 down to 0.01 times (|S| / ‖L₀‖²) / √(1 + n / 100r), at rank r, in six
        short fits that leave out a fifth of the items. It takes the best on those items: by the
        classes of their five neighbours if y is labels, else by the AUC of their pairs.
    init : {"lsa", "whitened"} or array of shape (n_components, n_features), default="lsa"
        L₀. "lsa" projects on the leading singular vectors of the rows, which at full rank is the
        plain cosine; "whitened" also divides by the singular values. An array refers to X as it
        is, and `scale` then has no effect.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns that are dense or mostly filled, and gives a table a
        constant last feature, so that its rows differ in angle. The metric still takes X as it is.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when five iterations gain less than this share of |S|.
    warm_start : bool, default=False
        Start from the last fit instead of L₀.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Cosine or Mapped
        `Cosine(factor=L)`, after the maps of `scale`.
    objective_ : float
        The maximum found.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Nguyen and Bai, "Cosine similarity metric learning for face verification", ACCV 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.2.
    """

    description = Description(
        family="similarity",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="cosine",
        global_optimum=False,
        cost="O((n d + m) r) for m pairs and rank r",
        reference="Nguyen and Bai (2010)",
        exemptions={"one sign": "it sets the cosines of one sign against those of the other"},
        priority=1,
    )

    def __init__(
        self,
        *,
        n_components: int | None = None,
        alpha: float | str = "auto",
        init: Any = "lsa",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 500,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.init = init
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
        labels = None
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("CSML", self.max_iter, show=self.verbose) as report,
        ):
            space = self._space(X)
            points, prior = space.points, space.prior
            pairs = usable_of_both_signs(y, points, "CSML")
            strength = _best_strength(space, pairs, labels, workers) if self.alpha == "auto" else 0
            alpha = resolve_alpha(
                self.alpha, strength * _unit(pairs, prior), rows_used(pairs), len(prior)
            )
            objective = penalised(negated_gain(points, pairs, len(prior), workers), prior, alpha)
            best, n_iter, converged = descend(
                objective, self._start(space), self.max_iter, self.tol * _n_similar(pairs), report
            )
        self._warn_if_short(converged, n_iter, self.max_iter)
        self._set_metric(space, best.point, "no change of L₀ gains more than it costs")
        self.objective_, self.alpha_, self.n_iter_ = -best.value, alpha, n_iter
        return self


def negated_gain(points: Matrix, pairs: Pairs, rank: int, workers: Workers) -> Objective:
    """(|S| / |D|) Σ_D cos - Σ_S cos, as a function of L."""
    weights, similar, distinct = pairs.weights, pairs.similar, Comparisons(pairs)
    balance = weights[similar].sum() / weights[~similar].sum()
    slopes = -distinct.to_pairs(np.where(similar, weights, balance * weights))
    form, ends = CosineForm(points, rank, workers), (distinct.left, distinct.right)

    def objective(factor: Array) -> tuple[float, Array]:
        form.embed(factor)
        return float(slopes @ form.values(*ends)), form.gradient(*ends, slopes)

    return objective


def _best_strength(
    space: CosineSpace, pairs: Pairs, labels: Labels | None, workers: Workers
) -> float:
    """Each trial starts where the last one ended. A tie goes to the stronger penalty."""
    points, prior = space.points, space.prior
    if (split := hold_out_items(points, pairs, labels, prior.sum(axis=0))) is None:
        return _STRENGTHS[0]
    training, score = split
    loss = negated_gain(points, training, len(prior), workers)
    unit = _unit(training, prior) * fade(rows_used(pairs), len(prior))
    factor, scores, least_gain = prior, [], 1e-3 * _n_similar(training)
    for strength in _STRENGTHS:
        objective = penalised(loss, prior, strength * unit)
        factor = descend(objective, factor, _TRIAL_ITERATIONS, least_gain, inner_step)[0].point
        scores.append(score(factor))
    return _STRENGTHS[np.argmax(scores)]


def _n_similar(pairs: Pairs) -> float:
    return float(pairs.weights[pairs.similar].sum())


def _unit(pairs: Pairs, prior: Array) -> float:
    """The α at which losing all of L₀ costs as much as a unit of cosine in every similar pair."""
    return _n_similar(pairs) / float(np.vdot(prior, prior))
