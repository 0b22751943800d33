"""Rank-based distance metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn._utils.validation import is_auto
from similearn.constraints import Triplets
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import (
    curvature_weights,
    typical_square,
    usable,
)
from similearn.learners.base import Description
from similearn.learners.mahalanobis._prior import PriorSpace
from similearn.learners.mahalanobis._space import check_solver_memory
from similearn.learners.mahalanobis._start import near_identity
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons, TripletHinge
from similearn.optim.convex import solve
from similearn.optim.descent import FactorDescent
from similearn.optim.forms import FactorForm
from similearn.optim.penalties import LogDet
from similearn.optim.problem import Problem

from ._base import EXEMPTIONS, RankingLearner
from ._lists import Lists
from ._retrieval import retrieved


class RankBasedMetric(RankingLearner):
    """A distance that corrects the first results of a search, comparing only within a query.

    Each query q retrieves its K closest candidates under a prior metric M₀. Over every two of
    them, with x⁺ more relevant than x⁻, it minimises the problem of the book's 9.3,

        Σ w [1 + d²(q, x⁺) - d²(q, x⁻)]₊  +  α D_ld(M, M₀)

    with α = λ/2, D_ld the LogDet (Burg) divergence, and w the query's weight. No threshold is
    shared between queries, so one that is far from everything does no harm.

    Supervision is read as in `MLR`, but grades count: `Pairs(values=...)` orders the relevant
    items too. A query also keeps its closest relevant and its closest irrelevant item if the first
    K lack one, where the paper would leave the query out.

    Parameters
    ----------
    n_candidates : int or None, default=20
        K. None compares all of a query's items.
    alpha : float or "auto", default="auto"
        α. "auto" is the number of comparisons for each query, over √(1 + n / 100d).
    prior : {"identity", "covariance"}, array or Mahalanobis, default="identity"
        M₀, as in `ITML`. It is scaled so that the compared pairs have a median d² of 1, unless
        `scale=None` and `alpha` is a number.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns before a named prior applies. The metric still takes X
        as it is.
    max_iter : int, default=5000
        The most iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Lee, Jin and Jain, "Rank-based distance metric learning: an application to image retrieval",
    CVPR 2008. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.3.
    """

    description = Description(
        family="ranking",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + n c (c + d) + d³) for c candidates of a query",
        reference="Lee, Jin and Jain (2008)",
        exemptions=EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        n_candidates: int | None = 20,
        alpha: float | str = "auto",
        prior: Any = "identity",
        n_components: float | None = None,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_candidates = n_candidates
        self.alpha = alpha
        self.prior = prior
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels or `Pairs` of a query and a reference."""
        X, y, sides = self._rows_and_supervision(X, y)
        space = PriorSpace(X, self.prior, standardise=self.scale == "auto")
        width = space.points.shape[1]
        check_solver_memory(width, width)
        lists = retrieved(space.points, y, sides, self.n_candidates, self.n_jobs)
        triplets = usable(_triplets(lists, len(X)), space.points)
        pairs = Comparisons(triplets)
        unit = typical_square(space.points, pairs.left, pairs.right)
        gain = 1.0 if self.scale is None and not is_auto(self.alpha, "alpha") else unit**-0.5
        points, unit = gain * space.points, gain**2 * unit
        strength = pairs.weights.sum() / len(lists.queries)
        self.alpha_ = resolve_alpha(self.alpha, strength, len(lists.queries), width, positive=True)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("RankBasedMetric", self.max_iter, show=self.verbose) as report,
        ):
            form, penalty = FactorForm(points, width, workers), LogDet(self.alpha_)
            weights = curvature_weights(points, pairs, unit)
            scatter = form.scatter(pairs.left, pairs.right, weights)
            optimum = solve(
                Problem([TripletHinge(form, pairs), penalty], scale=pairs.weights.sum()),
                FactorDescent(scatter + penalty.stiffness * penalty.alpha * np.eye(width)),
                near_identity(scatter / (unit * weights.sum())),
                self.max_iter, self.tol, report, prune=False,
            )  # fmt: skip
            factor = space.to_features(optimum.point, self.n_components, gain=gain)
        self.metric_, self.duality_gap_ = Mahalanobis(factor=factor), optimum.duality_gap
        self._record(optimum)
        return self


def _triplets(lists: Lists, n_rows: int) -> Triplets:
    """Each item of a list, with each that follows it at a lower grade."""
    ends_a_grade = np.r_[(np.diff(lists.grades) != 0) | (np.diff(lists.owners) != 0), True]
    lower = 1 + np.flatnonzero(ends_a_grade)[np.cumsum(ends_a_grade) - ends_a_grade]
    counts = lists.offsets[lists.owners + 1] - lower
    check_memory(250 * counts.sum(), f"Fitting {counts.sum()} triplets", "Lower n_candidates")
    near = np.repeat(np.arange(len(counts)), counts)
    far = lower[near] + np.arange(len(near)) - (np.cumsum(counts) - counts)[near]
    indices = np.c_[lists.anchors[near], lists.items[near], lists.items[far]]
    return Triplets(indices, n_samples=n_rows, weights=lists.weights[lists.owners[near]])
