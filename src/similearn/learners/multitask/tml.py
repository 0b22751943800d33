"""Transfer metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners._alpha import resolve_alpha
from similearn.learners._scaling import within_class_unit
from similearn.learners._sources import source_metrics
from similearn.learners.base import Description
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.learners.mahalanobis._shapes import without_zero_rows
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.learners.mahalanobis._start import near_identity
from similearn.metrics import Mahalanobis
from similearn.metrics.matrices import to_dense
from similearn.optim.all_tuples import AllPairs, Distances
from similearn.optim.convex import solve
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import Frobenius
from similearn.optim.problem import Problem
from similearn.optim.terms import Term

from ._transfer_penalty import TransferPenalty


class TML(MahalanobisLearner):
    """Transfer metric learning: a metric from few labels, helped by the metrics of other tasks.

    It minimises the book's (6.2) over M ⪰ 0 and a covariance Ω of the tasks:

        (2 / n²) Σ over i < j of loss(i, j)  +  (λ₁ / 2) ‖M‖²  +  (λ₂ / 2) tr(M̃ Ω⁻¹ M̃ᵀ)

    The loss is d² within a class and [2 - d²]₊ across classes; the book's product of two labels
    says that only for two classes. The columns of M̃ are the source matrices and M. Ω has a trace
    of 1, and holds the sources independent and alike, so M is drawn towards whichever combination
    of them suits it, and a source that does not is ignored. λ₁ = α and λ₂ = α · `coupling`.

    The paper alternates between M and a cone program in Ω. Here Ω is eliminated, by a ridge
    regression and one root, and L-BFGS works on a factor of M.

    A source's scale is arbitrary, and the larger it is the harder it pulls. So each of S sources is
    scaled to put the rows of X at a mean d² of 60 / S, unless `scale=None` and `alpha` is a number.

    Parameters
    ----------
    sources : list, optional
        Mahalanobis metrics on the columns of X, each as a metric object, a matrix M, a fitted
        model, or the path of a saved one. A multi-task model gives all its tasks. Without any,
        this is the problem on the target task alone.
    alpha : float or "auto", default="auto"
        α. "auto" sets λ₁ + λ₂, which falls as 1/√n, and is larger if features outnumber rows.
    coupling : float, default=3.0
        λ₂ / λ₁. Larger keeps M closer to the span of the sources.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. By default, its rank.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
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
    source_weights_ : array of shape (n_sources,)
        The combination of the (scaled) sources that M is drawn towards. It may have either sign.
    task_covariance_ : array of shape (n_sources + 1, n_sources + 1)
        Ω, with the target last.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it, leaving
        out the penalty at M = 0.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Zhang and Yeung, "Transfer metric learning by learning task relationships", KDD 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.1.
    """

    description = Description(
        family="multitask",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n² d + n d² + s d² + d³) for s sources",
        reference="Zhang and Yeung (2010)",
        exemptions={
            "sparse": "it whitens the data, which makes every row dense",
            "piling": "with far more features than rows, its loss puts a class at one point",
            "far rows": "all n² distances come from inner products, which lose their digits within "
            "a class that is millions of times farther off than it is wide",
        },
    )

    def __init__(
        self,
        *,
        sources: list[Any] | None = None,
        alpha: float | str = "auto",
        coupling: float = 3.0,
        n_components: float | None = None,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.sources = sources
        self.alpha = alpha
        self.coupling = coupling
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the target task's rows X and their class labels y."""
        coupling = check_real(self.coupling, "coupling")
        X, _ = self._check_fit_input(X, y)
        factors = self._source_factors()
        X, labels = self._labelled_rows(X, y)
        # A source has its say in directions that these few rows do not span.
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=not factors)
        n_rows, width = space.points.shape
        check_solver_memory(width * (1 + len(factors) // 12), width, "Use fewer sources")
        sources, unit = self._scale(space, labels, factors)
        strength = (3e-4 if factors else 1.5e-3) / (1 + coupling) / np.sqrt(n_rows)
        strength *= 50 if n_rows <= X.shape[1] else 1  # Then any labels can be fitted exactly.
        self.alpha_ = alpha = resolve_alpha(self.alpha, strength, n_rows, width, positive=True)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("TML", self.max_iter, show=self.verbose) as report,
        ):
            form = Distances(space.points)
            loss = AllPairs(form, labels.codes, 1.0, 0.5, self.tol, workers, threshold=1.0)
            transfer = TransferPenalty(alpha * coupling / 2, sources) if factors else None
            terms: list[Term] = [loss, Frobenius(alpha * (1 + coupling * (not factors)) / 2)]
            terms += [transfer] if transfer and coupling else []
            scatter = 2 * space.points.T @ space.points / n_rows
            ridge = 10 * alpha * (1 + coupling) / unit
            optimum = solve(
                Problem(terms, scale=1.0, floor=1e-3),
                FactorDescent(scatter + ridge * np.eye(width), least_size=0.1),
                near_identity(scatter / unit) / np.sqrt(unit),
                self.max_iter, self.tol, report,
            )  # fmt: skip
            factor = without_zero_rows(optimum.point)
            self.metric_ = Mahalanobis(factor=space.components(factor, self.n_components))

        self._record(optimum)
        self.duality_gap_ = optimum.duality_gap
        self.source_weights_, self.task_covariance_ = np.zeros(0), np.ones((1, 1))
        if transfer is not None:
            self.objective_ += transfer.alpha * transfer.least
            c, s, *_ = transfer.relation(factor.T @ factor)
            shape = np.block([[np.eye(len(c)), c[:, None]], [c, c @ c]])
            self.source_weights_, self.task_covariance_ = c, (1 - s) * shape / shape.trace()
            self.task_covariance_[-1, -1] += s
        return self

    def _source_factors(self) -> list[Array]:
        factors = []
        for metric in source_metrics(self.sources):
            if not isinstance(metric, Mahalanobis):
                raise TypeError(
                    f"Each of sources must be a Mahalanobis distance on the columns of X; got "
                    f"{metric!r}. For the Euclidean distance, give an identity matrix."
                )
            if metric.factor.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"One of sources is for {metric.factor.shape[1]} features, and X has "
                    f"{self.n_features_in_}."
                )
            factors.append(to_dense(metric.factor))
        return factors

    def _scale(
        self, space: WorkingSpace, labels: Labels, factors: list[Array]
    ) -> tuple[Array, float]:
        """Set the units of the space. Returns the sources there, and a d² within a class."""
        as_given = self.scale is None and not is_auto(self.alpha, "alpha")
        if as_given:
            space.restore_units()
        else:
            space.magnify(1 / within_class_unit(space.points, labels))
        sources = []
        for factor in map(space.from_features, factors):
            if not (variance := np.sum((space.points @ factor.T) ** 2) / space.n_rows):
                raise ValueError("One of sources maps every row of X to the same point.")
            sources.append(factor.T @ factor / (1.0 if as_given else variance * len(factors) / 30))
        return np.array(sources), within_class_unit(space.points, labels) ** 2
