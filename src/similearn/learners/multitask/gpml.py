"""Geometry preserving multi-task metric learning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn.learners.base import Description
from similearn.optim.descent import whitenings
from similearn.optim.duality import lower_bound

from ._base import EXEMPTIONS, MultiTaskLearner
from ._problem import Metrics, StackProblem, Task


class GPML(MultiTaskLearner):
    """Geometry preserving metric learning: related tasks, tied by the von Neumann divergence.

    It minimises the book's (6.1), with the identity as the prior:

        Σₜ (LMNNₜ(Mₜ) + γₜ D(Mₜ, M₀))  +  γ₀ D(I, M₀)

    where LMNNₜ is the pull and push terms of `LMNN` on the rows of task t, D(A, B) is
    tr(A log A - A log B - A + B), γ₀ = α, and γₜ is α times the task's `coupling`. Unlike in
    `MultiTaskLMNN`, a task can shrink a direction that the others use.

    The best M₀ is the mean of I and the Mₜ, weighted by the γ. The paper alternates between it
    and the Mₜ; here it is substituted, and the solver of `LMNN` works on factors of the Mₜ.

    I is the Euclidean metric at the scale where targets have a median d² of 1. With `scale=None`
    and a number for `alpha` it is the identity. Directions in which X does not vary get no weight.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is 2k / √(1 + n / 100d).
    coupling : float, "auto", or a dict with a float for each task, default="auto"
        γₜ / γ₀. Larger ties a task closer to the rest. "auto" is five times the number of tasks.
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
        Mₜ, for each task in `sample_task`.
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
    Yang, Huang and Liu, "Geometry preserving multi-task metric learning", ECML/PKDD 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.1.
    """

    description = Description(
        family="multitask",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + t d³) for t tasks, and O(n² d / t) for each of a few scans",
        reference="Yang, Huang and Liu (2012)",
        exemptions=EXEMPTIONS,
    )
    _strength = 2.0

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        coupling: float | str | dict[Any, float] = "auto",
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
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _problem(
        self, tasks: Sequence[Task], couplings: Array, identity: Array
    ) -> tuple[StackProblem, Array]:
        problem = _AroundTheMean(tasks, self.alpha_, self.alpha_ * couplings)
        return problem, np.array([identity] * len(tasks))


class _AroundTheMean(StackProblem):
    """The penalty is Σ γ tr(M log M) over I and the Mₜ, less the same of M₀ with all the weight."""

    def __init__(self, tasks: Sequence[Task], prior_weight: float, gammas: Array) -> None:
        super().__init__(tasks)
        self._prior_weight, self._gammas = prior_weight, gammas[:, None, None]
        self._total, self._identity = prior_weight + gammas.sum(), np.eye(len(tasks[0].scatter))
        # The part of a task's divergence that M₀ cannot take up by following it.
        stiffness = self._gammas * (1 - self._gammas / self._total)
        scatters = np.array([task.scatter for task in tasks])
        self._whiteners, self._inverses = whitenings(scatters + 4 * stiffness * self._identity)

    def _mean(self, matrices: Array) -> Array:
        weighted = np.sum(self._gammas * matrices, axis=0) + self._prior_weight * self._identity
        return weighted / self._total

    def metrics(self, parameters: Array) -> Metrics:
        mean = self._mean(parameters.mT @ parameters)
        return Metrics(np.linalg.cholesky(mean).T, list(parameters))

    def _factors(self, parameters: Array) -> Sequence[Array]:
        return list(parameters)

    def _penalised(self, parameters: Array, gradients: Sequence[Array]) -> tuple[float, Array]:
        matrices = parameters.mT @ parameters
        self._shared = self._mean(matrices)
        logs = _logarithms(np.r_[[self._shared], matrices])
        self._penalty_slopes = self._gammas * (logs[1:] - logs[0])
        penalty = np.vdot(self._penalty_slopes, matrices) - self._prior_weight * logs[0].trace()
        gradient = np.array(gradients) + 2 * parameters @ self._penalty_slopes
        return float(penalty), gradient @ self._whiteners.mT

    def gradient_in_matrix(self) -> Array:
        slopes = np.array([task.slope() for task in self.tasks]) + self._penalty_slopes
        return self._whiteners @ slopes @ self._whiteners.mT

    def lower_bound(self) -> float:
        """With a loss of ⟨G, M⟩, a task costs γ (tr M₀ - tr exp(log M₀ - G/γ)) at best.

        That is convex and homogeneous in M₀, so its tangent bounds it; and D(I, M₀) is LogDet.
        """
        offsets, slopes = zip(*(task.tangent() for task in self.tasks), strict=True)
        spectrum, axes = np.linalg.eigh(self._shared)
        logs = np.log(spectrum := np.maximum(spectrum, 1e-16 * spectrum[-1]))
        turned = axes.T @ np.array(slopes) @ axes
        exponents, turns = np.linalg.eigh(np.diag(logs) - turned / self._gammas)
        if exponents.max() > 50:
            return 0.0
        best = (turns * np.exp(exponents)[:, None]) @ turns.mT
        # The derivative of the matrix logarithm: divided differences of the eigenvalues.
        halves = np.maximum(abs(logs[:, None] - logs) / 2, 1e-9)
        derivative = halves / np.sinh(halves) / np.sqrt(np.outer(spectrum, spectrum))
        slope = np.sum(self._gammas * (self._identity - derivative * best), axis=0)
        return lower_bound(sum(offsets), slope, 0 * slope, self._prior_weight)


def _logarithms(matrices: Array) -> Array:
    spectra, axes = np.linalg.eigh(matrices)
    spectra = np.maximum(spectra, 1e-16 * spectra[:, -1:] + 1e-300)
    return (axes * np.log(spectra)[:, None]) @ axes.mT
