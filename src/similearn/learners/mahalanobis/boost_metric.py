"""BoostMetric."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.utils import check_scalar

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option, check_real, is_auto, warn
from similearn.constraints import Constraints
from similearn.learners._supervision import ONE_SIGN, curvature_weights, typical_square
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons
from similearn.optim.convex import Optimum
from similearn.optim.descent import FactorDescent
from similearn.optim.frank_wolfe import TracePenalty, frank_wolfe
from similearn.optim.joint_losses import JointLoss, SoftMaximum, Summed
from similearn.optim.losses import MARGIN_LOSSES
from similearn.optim.penalties import Trace

from ._penalties import Load, auto_alpha
from ._relative import RelativeLearner
from ._shapes import without_zero_rows
from ._space import WorkingSpace, check_solver_memory


class BoostMetric(RelativeLearner):
    """A distance boosted from rank-one matrices.

    A triplet (i, j, k) of weight w has the margin ρ = d²(xᵢ, xₖ) - d²(xᵢ, xⱼ). The objective is

        log Σ w exp(-ρ)  +  α tr M

    the book's (4.11), or with `loss="logistic"` Σ w log(1 + exp(-ρ)) + α tr M. Each round adds to M
    the rank-one matrix that most helps the triplets that are still hard, at its best weight.

    Stage-wise boosting never revises a weight, so it ends above the optimum, when no new matrix
    helps. The totally corrective variant refits after each round. The paper's refits the weights;
    this one refits the directions too, and so reaches the same optimum in far fewer rounds.

    If some M of trace 1 gives every triplet a margin above α, (4.11) has no minimum. The fit then
    ends at the first such M, with a warning. `alpha="auto"` never does that.

    Parameters
    ----------
    totally_corrective : bool, default=True
        False is stage-wise boosting.
    loss : {"exponential", "logistic"}, default="exponential"
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. By default, its rank.
    alpha : float or "auto", default="auto"
        α. "auto" weighs the trace against the sum of the losses as `RegularizedMahalanobis` does.
        Without the logarithm there is always a minimum, and it is that of (4.11) at `alpha_`.
    n_neighbors : int, default=5
        From labels, how many of its closest rows of the same class each row is compared with.
    n_impostors : int, default=10
        And how many of its closest rows of other classes, beside one more that may be far away.
    n_passes : int, default=1
        From labels, each further pass picks those rows again under the learned metric, and refits.
        The fitted attributes are those of the last.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=500
        The most rounds.
    tol : float, default=1e-3
        The fit ends when the residual is below this share of the sum of the losses and the penalty.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Samples the triplets, if pairs make over 500,000 of them.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to `n_components`.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this; for the logistic
        loss, by more than this share of it. Stage-wise boosting does not bring it to zero.
    alpha_ : float
    n_iter_ : int
        Rounds.

    References
    ----------
    Shen, Kim, Wang and van den Hengel, "Positive semidefinite metric learning using boosting-like
    algorithms", JMLR 13, 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.2.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m triplets, for each of up to 100 corrective steps",
        reference="Shen, Kim, Wang and van den Hengel (2012)",
        exemptions={
            "sparse": "it whitens the data, which makes every row dense",
            "one sign": ONE_SIGN,
        },
        priority=2,
    )

    def __init__(
        self,
        *,
        totally_corrective: bool = True,
        loss: str = "exponential",
        n_components: float | None = None,
        alpha: float | str = "auto",
        n_neighbors: int = 5,
        n_impostors: int = 10,
        n_passes: int = 1,
        scale: str | None = "auto",
        max_iter: int = 500,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.totally_corrective = totally_corrective
        self.loss = loss
        self.n_components = n_components
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_passes = n_passes
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and y: `Triplets` or `Quadruplets`, or labels or `Pairs`."""
        check_option(self.loss, "loss", ("exponential", "logistic"))
        check_scalar(self.totally_corrective, "totally_corrective", (bool, np.bool_))
        for space, constraints in self._relative_passes(X, y, rotate=True):
            check_solver_memory(space.rank, space.rank, "Use SchultzJoachims(form='diagonal')")
            with (
                Workers(self.n_jobs) as workers,
                progress_bar("BoostMetric", self.max_iter, show=self.verbose) as report,
            ):
                optimum = self._boost(space, constraints, workers, report)
                factor = without_zero_rows(optimum.point)
                self.metric_ = Mahalanobis(factor=space.components(factor, self.n_components))
            self._record(optimum)
        return self

    def _boost(
        self, space: WorkingSpace, constraints: Constraints, workers: Workers, report: Report
    ) -> Optimum:
        """Sets `alpha_`."""
        triplets, total = Comparisons(constraints), constraints.weights.sum()
        space.magnify(np.sqrt(1 / typical_square(space.points, triplets.left, triplets.right)))
        automatic, start = is_auto(self.alpha, "alpha"), np.zeros((1, space.rank))
        takes_log = self.loss == "exponential" and not automatic
        loss: JointLoss = Summed(space.points, triplets, workers, MARGIN_LOSSES[self.loss])
        if takes_log:
            loss = SoftMaximum(space.points, triplets, workers, temperature=1)
        if automatic:
            steepest = -linalg.eigvalsh(loss.tangent(start).slope)[0]
            alpha = auto_alpha("trace", Load.of(constraints), space.rank, collapse_at=steepest)
        else:
            alpha = check_real(self.alpha, "alpha") * space.unit_conversion(1)

        def unbounded(factor: Array) -> bool:
            return takes_log and loss.levels(factor).max() < -alpha * np.sum(factor**2)

        size = 1 if takes_log else total  # The sum of the loss's slopes at M = 0, roughly.
        ridge = (Trace.stiffness * alpha + 1e-9 * size) * np.eye(space.rank)
        scatter = loss.scatter(curvature_weights(space.points, triplets, unit=1))
        descent = FactorDescent(scatter * size / total + ridge, size / 10)
        domain = TracePenalty(loss, alpha, descent, None if takes_log else 1e-6 * (alpha or total))
        if self._resumes:  # The last fit may have been to quite another problem.
            start = min(space.from_features(self.components_), start, key=lambda L: domain(L)[0])
        correction = descent if self.totally_corrective else None
        optimum = frank_wolfe(domain, start, correction, self.max_iter, self.tol, report, unbounded)
        if has_no_minimum := unbounded(optimum.point):
            warn(
                "The triplets are separable, so BoostMetric's objective has no minimum at this "
                "alpha. Raise it, or use alpha='auto' or loss='logistic'."
            )
        if has_no_minimum or (not self.totally_corrective and optimum.n_iter < self.max_iter):
            optimum = optimum._replace(converged=True)
        if takes_log:
            optimum = optimum._replace(objective=optimum.objective + np.log(total))
        elif self.loss == "exponential":
            optimum, alpha = _with_logarithm(optimum, loss(optimum.point)[0], alpha)
        self.alpha_ = alpha / space.unit_conversion(1)
        return optimum


def _with_logarithm(optimum: Optimum, loss: float, alpha: float) -> tuple[Optimum, float]:
    """The minimum of loss + α tr M is also that of log(loss) + (α / loss) tr M."""
    objective = np.log(loss) + (optimum.objective - loss) / loss
    residual = optimum.residual * optimum.objective / loss
    return optimum._replace(objective=objective, residual=residual), alpha / loss
