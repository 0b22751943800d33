"""LMNN's passes, for it and for the learners that start from it."""

from dataclasses import astuple, replace
from functools import partial
from typing import Any

from similearn._utils.checkpoint import Checkpoint
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn._utils.validation import check_real, warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import warn_of_copies
from similearn.learners._vectors import VectorLearner
from similearn.optim.solution import Solution
from similearn.search.targets import Neighborhoods, find_targets

from ._impostors import Scan
from ._lmnn_problem import LargeMarginProblem
from ._lmnn_resumable import ResumableProblem
from ._lmnn_sample import AnchorSample, Rows
from ._lmnn_solver import solve
from ._space import WorkingSpace


class LargeMarginPasses(VectorLearner):
    """Its `labels` are those of rows in class order."""

    n_neighbors: int
    n_passes: Any
    push_weight: float
    alpha: Any
    tol: float

    def _check_shared_parameters(self) -> None:
        super()._check_shared_parameters()
        check_real(self.push_weight, "push_weight", 0, 1, closed="right")

    def _count_targets(self, labels: Labels) -> int:
        return int(min(self.n_neighbors, labels.sizes.max() - 1))

    def _count_passes(self, n_rows: int) -> int:
        return int(self.n_passes)

    def _resolve_alpha(self, space: WorkingSpace, labels: Labels) -> float:
        """A sample weighs the penalty against its own rows as it would if they were all."""
        alpha = resolve_alpha(self.alpha, 4 * self._count_targets(labels), *space.points.shape)
        return alpha * len(labels.codes) / space.n_rows if self.alpha == "auto" else alpha

    def _solve_passes(
        self,
        space: WorkingSpace,
        labels: Labels,
        alpha: float,
        n_components: int,
        factor: Array | None,
        workers: Workers,
        report: Report,
        *,
        sample: AnchorSample | None = None,
        device: Any = None,
        checkpoint: Checkpoint | None = None,
    ) -> tuple[LargeMarginProblem, Solution]:
        """The last pass's problem and solution, with the iterations of all.

        With a `sample`, `space` is the sample's, and the objective is scaled up to all the rows.
        """
        checkpoint, k = checkpoint or Checkpoint(), self._count_targets(labels)
        share, n_iter = space.n_rows / len(labels.codes), 0

        def pick_targets(metric: Array | None) -> tuple[Array, ...]:
            if sample is not None:
                return (sample.targets(metric, k, workers),)
            embedding = space.points if metric is None else space.points @ metric.T
            return astuple(find_targets(embedding, labels.starts, k, workers))

        def pose(targets: tuple[Array, ...], n_candidates: int) -> ResumableProblem:
            if sample is None:
                rows = Rows(space.points, labels.starts, Neighborhoods(*targets))
            else:
                rows = sample.rows(targets[0], n_candidates)
            return ResumableProblem(
                checkpoint, rows.points, rows.class_starts, rows.targets, self.push_weight,
                share * alpha, min(n_components, space.rank), self.tol, workers,
                Scan(device, rows.candidates, rows.weight),
            )  # fmt: skip

        for number in range(self._count_passes(len(labels.codes))):
            metric = factor if number else None
            at = 0 if metric is None else metric
            targets = checkpoint.recall("targets", at, partial(pick_targets, metric))
            n_candidates = space.n_rows
            while n_candidates:
                problem = None  # Or two would be held at once.
                problem = pose(targets, n_candidates)
                solution = solve(problem, factor, self.max_iter, self.tol, report)
                factor, n_iter = solution.factor, n_iter + solution.n_iter
                if sample is None:
                    break
                n_candidates = sample.more_candidates(n_candidates, problem.count_violators())
            self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        assert problem is not None
        objective, gap = solution.objective / share, solution.duality_gap / share
        return problem, replace(solution, objective=objective, duality_gap=gap, n_iter=n_iter)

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
