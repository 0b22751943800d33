"""LMNN's passes, for it and for the learners that start from it."""

from dataclasses import replace
from typing import Any

from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn._utils.validation import check_real, warn
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import resolve_alpha, warn_of_copies
from similearn.optim.solution import Solution
from similearn.search.targets import find_targets

from ._lmnn_problem import LargeMarginProblem
from ._lmnn_solver import solve
from ._space import WorkingSpace


class LargeMarginPasses(VectorLearner):
    """Its `labels` are those of rows in class order."""

    n_neighbors: int
    n_passes: int
    push_weight: float
    alpha: Any
    tol: float

    def _check_shared_parameters(self) -> None:
        super()._check_shared_parameters()
        check_real(self.push_weight, "push_weight", 0, 1, closed="right")

    def _count_targets(self, labels: Labels) -> int:
        return int(min(self.n_neighbors, labels.sizes.max() - 1))

    def _resolve_alpha(self, space: WorkingSpace, labels: Labels) -> float:
        return resolve_alpha(self.alpha, 4 * self._count_targets(labels), *space.points.shape)

    def _solve_passes(
        self,
        space: WorkingSpace,
        labels: Labels,
        alpha: float,
        n_components: int,
        factor: Array | None,
        workers: Workers,
        report: Report,
    ) -> tuple[LargeMarginProblem, Solution]:
        """The last pass's problem and solution, with the iterations of all."""
        embedding, n_iter = space.points, 0
        for _ in range(self.n_passes):
            targets = find_targets(embedding, labels.starts, self._count_targets(labels), workers)
            problem = LargeMarginProblem(
                space.points, labels.starts, targets, self.push_weight, alpha,
                min(n_components, space.rank), self.tol, workers,
            )  # fmt: skip
            solution = solve(problem, factor, self.max_iter, self.tol, report)
            self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
            factor, n_iter = solution.factor, n_iter + solution.n_iter
            embedding = space.points @ factor.T
        return problem, replace(solution, n_iter=n_iter)

    def _warn_if_degenerate(
        self, space: WorkingSpace, problem: LargeMarginProblem, solution: Solution
    ) -> None:
        name = type(self).__name__
        if problem.share_of_copies > 0.5:
            warn_of_copies(name)
        if (space.points @ solution.factor.T).var(axis=0).sum() < 1e-4:
            warn(
                f"{name}'s metric has collapsed to zero: no direction brings targets closer than "
                "impostors. Set alpha above 0, or use other features."
            )
