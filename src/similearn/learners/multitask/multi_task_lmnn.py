"""Multi-task large margin nearest neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn._utils.validation import check_flag
from similearn.learners.base import Description
from similearn.optim.descent import whitenings

from ._base import EXEMPTIONS, MultiTaskLearner
from ._problem import Metrics, StackProblem, Task


class MultiTaskLMNN(MultiTaskLearner):
    """LMNN for related tasks: each task's metric is a shared one plus a part of its own.

    Task t has the squared distance of M₀ + Mₜ, both positive semi-definite. It minimises

        Σₜ LMNNₜ(M₀ + Mₜ)  +  γ₀ ‖M₀ - I‖²  +  Σₜ γₜ ‖Mₜ‖²

    where LMNNₜ is the pull and push terms of `LMNN` on the rows of task t, γ₀ = α, and γₜ is α
    times the task's `coupling`. As the couplings grow, every task gets the same metric: LMNN on
    all the tasks' triplets, drawn towards I. As γ₀ alone grows, the tasks come apart, and each
    solves for I + Mₜ, which is not plain LMNN: it can only stretch.

    With `shared_classes`, which is not in the paper, the sum has one more term: LMNN(M₀) on the
    rows of all the tasks together.

    I is the Euclidean metric at the scale where targets have a median d² of 1. With `scale=None`
    and a number for `alpha` it is the identity, as published. Directions in which X does not vary
    get no weight. The solver is that of `LMNN`, on a factor of each matrix.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is k / 4√(1 + n / 100d).
    coupling : float, "auto", or a dict with a float for each task, default="auto"
        γₜ / γ₀. Larger ties a task closer to the rest. "auto" is five times the number of tasks.
    shared_classes : bool, default=False
        Whether a label means the same in every task, so that M₀ may learn from rows of two tasks.
    n_components : int or float, optional
        Cut each optimum down to this many principal axes of its embedding, or to as many as hold
        this share of the shared one's spectrum.
    n_neighbors : int, default=3
        k, the number of targets of each row, which are of its own task.
    push_weight : float in (0, 1], default=0.5
        μ.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metrics still take X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        As in `LMNN`.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metrics_ : dict of Mahalanobis
        M₀ + Mₜ, for each task in `sample_task`.
    metric_ : Mahalanobis
        M₀.
    components_ : array of shape (n_components, n_features)
        The factor of `metric_`.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Parameswaran and Weinberger, "Large margin multi-task metric learning", NIPS 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.1.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> tasks = np.where(np.arange(len(X)) % 2, "odd", "even")
    >>> list(MultiTaskLMNN().fit(X, y, sample_task=tasks).metrics_)
    ['even', 'odd']
    """

    description = Description(
        family="multitask",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + t d³) for t tasks, and O(n² d / t) for each of a few scans",
        reference="Parameswaran and Weinberger (2010)",
        exemptions=EXEMPTIONS,
    )
    _strength = 0.25

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        coupling: float | str | dict[Any, float] = "auto",
        shared_classes: bool = False,
        n_components: float | None = None,
        n_neighbors: int = 3,
        push_weight: float = 0.5,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.coupling = coupling
        self.shared_classes = shared_classes
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _pools_rows(self) -> bool:
        check_flag(self.shared_classes, "shared_classes")
        return self.shared_classes

    def _problem(
        self, tasks: Sequence[Task], couplings: Array, identity: Array
    ) -> tuple[StackProblem, Array]:
        shares = np.r_[1, 0.3 / np.sqrt(1 + couplings)]
        problem = _SharedPlusOwn(tasks, self.alpha_ * np.r_[1, couplings])
        return problem, shares[:, None, None] * identity


class _SharedPlusOwn(StackProblem):
    """The stack is the factor of M₀, then those of the Mₜ; `gammas` are in that order.

    A task past the last Mₜ has M₀ alone.
    """

    def __init__(self, tasks: Sequence[Task], gammas: Array) -> None:
        super().__init__(tasks)
        self._gammas, identity = gammas[:, None, None], np.eye(len(tasks[0].scatter))
        self._priors = np.array([identity, *[0 * identity] * (len(gammas) - 1)])
        scatters = self._with_sum([task.scatter for task in tasks])
        self._whiteners, self._inverses = whitenings(scatters + 8 * self._gammas * identity)

    def metrics(self, parameters: Array) -> Metrics:
        shared, own = parameters[0], [*parameters[1:], 0 * parameters[0]][: len(self.tasks)]
        return Metrics(shared, [np.vstack([shared, part]) for part in own])

    def _penalised(self, parameters: Array, gradients: Sequence[Array]) -> tuple[float, Array]:
        offsets = parameters.mT @ parameters - self._priors
        self._penalty_slopes = 2 * self._gammas * offsets
        of_shared, of_own = np.split(np.array(gradients), 2, axis=1)
        gradient = np.r_[[of_shared.sum(axis=0)], of_own[: len(parameters) - 1]]
        gradient += 2 * parameters @ self._penalty_slopes
        return float(np.sum(self._gammas * offsets**2)), gradient @ self._whiteners.mT

    def gradient_in_matrix(self) -> Array:
        slopes = self._with_sum([task.slope() for task in self.tasks]) + self._penalty_slopes
        return self._whiteners @ slopes @ self._whiteners.mT

    def lower_bound(self) -> float:
        """With each loss replaced by its tangent, the problem splits by eigenvalue."""
        offsets, slopes = zip(*(task.tangent() for task in self.tasks), strict=True)
        spectra, gammas = np.linalg.eigvalsh(self._with_sum(slopes)), self._gammas[:, 0]
        priors = self._priors[:, 0, :1]
        best = np.maximum(priors - spectra / (2 * gammas), 0)
        return float(sum(offsets) + np.sum(spectra * best + gammas * (best - priors) ** 2))

    def _with_sum(self, of_tasks: Sequence[Array]) -> Array:
        """Each matrix of the stack gets the sum over the tasks that use it."""
        return np.array([sum(of_tasks), *of_tasks[: len(self._gammas) - 1]])
