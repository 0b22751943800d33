"""Distance metric learning by eigenvalue optimisation."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn._utils.validation import check_real
from similearn.learners._supervision import mined
from similearn.learners.base import Description
from similearn.optim.joint_losses import Maximum, SoftMaximum

from ._budget import BudgetLearner
from ._space import WorkingSpace


class DMLEig(BudgetLearner):
    """DML-eig: push the closest dissimilar pairs apart while similar ones stay close.

    Over similar pairs S and dissimilar pairs D, it maximises

        min_D d²   subject to   Σ_S w d²  +  α tr M  ≤  1   and   M ⪰ cI

    with the minimum softened, as in the paper, to -μ log mean_D exp(-d² / μ). Weights w count in
    that mean too. The book presents this as a faster way to solve `MMC`, but the problem differs.
    The paper has α = c = 0.

    It is solved by Frank-Wolfe, along the leading eigenvector of the gradient (not of M, as the
    book has it). Unlike in the paper, each step is searched for and followed by a correction.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    temperature : float, default=0.25
        μ, in units of 1 / Σ_S w, which is the mean d² that the constraint allows a similar pair.
        0 is the exact minimum, which a single mislabelled pair can decide.
    alpha : float or "auto", default="auto"
        α. It holds M nearer the Euclidean metric, through c = αd / (αd + Σ_S w ‖xᵢ - xⱼ‖²)² too.
        "auto" is 4d / n times the similar pairs' scatter along a typical direction, with
        d / n at most 2. With 0, a direction in which no similar pair varies gets a tiny cost.
    n_neighbors : int, default=5
        From labels, how many of its closest rows of the same class each row is compared with.
    n_impostors : int, default=10
        And how many of its closest rows of other classes, beside one more that may be far away.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most Frank-Wolfe rounds.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to `n_components`.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        That gap, as a share of the bound on the objective.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Ying and Li, "Distance metric learning with eigenvalue optimization", JMLR 13, 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m pairs, for each of up to 100 corrective steps",
        reference="Ying and Li (2012)",
        exemptions={
            "sparse": "it whitens the data, which makes every row dense",
            "one sign": "one sign sets the objective and the other the constraint",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        temperature: float = 0.25,
        alpha: float | str = "auto",
        n_neighbors: int = 5,
        n_impostors: int = 10,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.temperature = temperature
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        check_real(self.temperature, "temperature")
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y, self.n_neighbors + 1)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        if kind == "labels":
            y = mined(
                "pairs", space.points, labels, self.n_neighbors, self.n_impostors, self.n_jobs
            )
        similar, dissimilar = self._split(y, space)
        temperature = (self.temperature or 1) / similar.weights.sum()
        minimum = SoftMaximum if self.temperature else Maximum
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("DMLEig", self.max_iter, show=self.verbose) as report,
        ):
            optimum = self._spread(
                space, similar, workers, report,
                lambda points: minimum(points, dissimilar, workers, temperature),
            )  # fmt: skip
        self._record(optimum)
        self.duality_gap_ = optimum.duality_gap
        return self
