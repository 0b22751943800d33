"""Multi-task metric learning in a common subspace."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array
from similearn.learners._reduction import is_share
from similearn.learners.base import Description
from similearn.optim.descent import whitening
from similearn.optim.penalties import logdet_divergence

from ._base import EXEMPTIONS, MultiTaskLearner
from ._problem import Metrics, MultiTaskProblem, Task


class MLCS(MultiTaskLearner):
    """Metric learning in a common subspace: each task has a small metric after a shared map.

    Task t has the distance ‖RₜL₀(x - x')‖, where L₀ is r x d and Rₜ is r x r. It lowers

        Σₜ LMNNₜ(RₜL₀)  +  α D_ld(L₀ᵀL₀, I)  +  α Σₜ cₜ D_ld(RₜᵀRₜ, I)

    where LMNNₜ is the pull and push terms of `LMNN` on the rows of task t, and cₜ is the task's
    `coupling`. It is not convex. The published method is `alpha=0`, in which the tasks share only
    the subspace, and at full rank nothing. D_ld is the LogDet divergence, within the range of a
    singular matrix, and the first I is as in `MultiTaskLMNN`. The solver is that of `LMNN`.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is 2k / √(1 + n / 100d).
    coupling : float, "auto", or a dict with a float for each task, default="auto"
        cₜ. Larger ties a task closer to the rest. "auto" is five times the number of tasks.
    n_components : int or float, optional
        r; by default the rank of X. A float below 1 cuts a full fit down to that share of the
        spectrum of `metric_`.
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
        For each task in `sample_task`.
    metric_ : Mahalanobis
        That of the mean of the tasks' matrices, which lies in the common subspace.
    components_ : array of shape (n_components, n_features)
        The factor of `metric_`.
    objective_ : float
    duality_gap_ : float
        The whole objective: there is no better bound than zero.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Yang, Huang and Liu, "Multi-task low-rank metric learning based on common subspace", ICONIP
    2011. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.1.
    """

    description = Description(
        family="multitask",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n d r + t d r²) for t tasks and rank r, and O(n² r / t) for each of a few scans",
        reference="Yang, Huang and Liu (2011)",
        exemptions=EXEMPTIONS,
    )
    _strength, _allows_zero_alpha = 2.0, True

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
    ) -> tuple[MultiTaskProblem, Array]:
        is_cut = self.n_components is None or is_share(self.n_components)
        rank = len(identity) if is_cut else min(int(self.n_components or 0), len(identity))
        problem = _CommonSubspace(tasks, rank, self.alpha_, couplings)
        shared = identity if rank == len(identity) else problem.widest_directions()
        return problem, np.hstack([shared, *[np.eye(rank)] * len(tasks)])


class _CommonSubspace(MultiTaskProblem):
    """The parameters are L₀ and the Rₜ, side by side."""

    def __init__(self, tasks: Sequence[Task], rank: int, alpha: float, couplings: Array) -> None:
        super().__init__(tasks)
        self._rank, self._weights = rank, alpha * np.r_[1, couplings]
        self._scatter = np.sum([task.scatter for task in tasks], axis=0)
        self._n_targets, width = np.array([task.n_targets for task in tasks]), len(self._scatter)
        floor = 2 * alpha + 1e-2 * np.median(self._scatter.diagonal()) or 1e-2
        self._whitener, self._inverse = whitening(self._scatter + floor * np.eye(width))
        self._gains = np.repeat(1 / np.sqrt(self._n_targets / rank + 2 * self._weights[1:]), rank)

    def widest_directions(self) -> Array:
        """Those in which the rows vary most beside their targets, where these have a d² of 1."""
        spread = sum(task.spread() for task in self.tasks)
        turns = linalg.eigh(self._whitener @ spread @ self._whitener.T)[1].T[::-1][: self._rank]
        factor = turns @ self._whitener
        mean = np.vdot(factor @ self._scatter, factor) / self._n_targets.sum()
        return factor / np.sqrt(mean or 1.0)

    def _split(self, parameters: Array) -> list[Array]:
        width = len(self._whitener)
        return np.split(parameters, range(width, parameters.shape[1], self._rank), axis=1)

    def _rescaled(self, parameters: Array, matrix: Array, gains: Array) -> Array:
        width = len(matrix)
        return np.c_[parameters[:, :width] @ matrix, parameters[:, width:] * gains]

    def whitened(self, factor: Array) -> Array:
        return self._rescaled(factor, self._inverse, 1 / self._gains)

    def unwhitened(self, A: Array) -> Array:
        return self._rescaled(A, self._whitener, self._gains)

    def metrics(self, parameters: Array) -> Metrics:
        factors = self._factors(parameters)
        return Metrics(np.vstack(factors) / np.sqrt(len(factors)), factors)

    def _factors(self, parameters: Array) -> Sequence[Array]:
        shared, *own = self._split(parameters)
        return [R @ shared for R in own]

    def _penalised(self, parameters: Array, gradients: Sequence[Array]) -> tuple[float, Array]:
        shared, *own = parts = self._split(parameters)
        of_shared = sum(R.T @ gradient for R, gradient in zip(own, gradients, strict=True))
        gradient, penalty = np.hstack([of_shared, *(G @ shared.T for G in gradients)]), 0.0
        if self._weights.any():
            values, slopes = zip(*map(logdet_divergence, parts), strict=True)
            penalty = float(self._weights @ values)
            gradient += np.hstack([w * s for w, s in zip(self._weights, slopes, strict=True)])
        return penalty, self._rescaled(gradient, self._whitener.T, self._gains)

    def lower_bound(self) -> float:
        return 0.0
