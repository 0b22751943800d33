"""The fit of the multi-task learners that build on LMNN."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import squared_lengths, warn_of_copies
from similearn.learners._tasks import TaskEmbedding, encode_tasks, split_by_task
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.learners.mahalanobis._lmnn_solver import solve
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory, working_dtype
from similearn.learners.mahalanobis._start import near_identity
from similearn.metrics import Mahalanobis
from similearn.optim.projections import triangular_factor
from similearn.search.targets import find_targets

from ._problem import MultiTaskProblem, Task

EXEMPTIONS = {"sparse": "it whitens the data, which makes every row dense"}


class MultiTaskLearner(TaskEmbedding, MahalanobisLearner):
    """Lowers the sum of the tasks' LMNN objectives, plus a penalty that ties their metrics."""

    #: Of alpha="auto", for each target of a row.
    _strength: ClassVar[float]
    _allows_zero_alpha: ClassVar[bool] = False

    alpha: Any
    coupling: Any
    n_neighbors: int
    push_weight: float
    n_jobs: int | None
    verbose: bool

    @abstractmethod
    def _problem(
        self, tasks: Sequence[Task], couplings: Array, identity: Array
    ) -> tuple[MultiTaskProblem, Array]:
        """The problem at `alpha_`, and its start, given a factor close to the identity."""

    def _pools_rows(self) -> bool:
        """Whether the problem's last task is of all the rows."""
        return False

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_task: Any = None) -> Self:
        """Learn from the rows of X, their class labels y, and the task that each belongs to.

        A task's metric is fitted to the labels within it. Without `sample_task` there is one task,
        and `metric_` is its metric.
        """
        check_real(self.push_weight, "push_weight", 0, 1, closed="right")
        X, _ = self._check_fit_input(X, y)
        rows, labels = self._labels_by_class(y, needed=0)
        names = encode_tasks(sample_task, len(X), rows)
        couplings, parts = self._couplings(names), list(split_by_task(labels, names))
        if self._pools_rows() and len(parts) > 1:
            parts.append((np.arange(len(rows)), labels))
        self._warn_of_small_classes(_within_tasks(labels, names), self.n_neighbors + 1)
        self.__dict__.pop("metrics_", None)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X[rows], standardise=self.scale == "auto")
            check_solver_memory((len(parts) + 1) * space.rank, space.rank, "Use fewer tasks")
            k = int(min(self.n_neighbors, max(own.sizes.max() for _, own in parts) - 1))
            self.alpha_ = resolve_alpha(
                self.alpha, self._strength * k, *space.points.shape,
                positive=not self._allows_zero_alpha,
            )  # fmt: skip
            tasks, identity = self._tasks(space, parts, k, workers)
            problem, start = self._problem(tasks, couplings, identity)
            solution = solve(problem, start, self.max_iter, self.tol, report)
            shared, factors = problem.metrics(solution.factor)

            def metric(factor: Array, n_components: float | None) -> Mahalanobis:
                return Mahalanobis(factor=space.components(triangular_factor(factor), n_components))

            self.metric_ = metric(factors[0] if sample_task is None else shared, self.n_components)
            if sample_task is not None:
                rank = self.metric_.factor.shape[0]
                metrics = [metric(factor, rank) for factor in factors[: len(couplings)]]
                self.metrics_ = dict(zip(names.classes.tolist(), metrics, strict=True))

        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self.n_iter_ = solution.n_iter
        return self

    def _couplings(self, names: Labels) -> Array:
        """One for each task."""
        given, names_of_tasks = self.coupling, names.classes.tolist()
        if not isinstance(given, dict):
            common = 5.0 * len(names_of_tasks) if is_auto(given, "coupling") else given
            given = dict.fromkeys(names_of_tasks, common)
        if missing := [name for name in names_of_tasks if name not in given]:
            raise ValueError(f"coupling has no entry for the task {missing[0]!r}.")
        return np.array(
            [check_real(given[name], "coupling", closed="neither") for name in names_of_tasks]
        )

    def _tasks(
        self, space: WorkingSpace, parts: list[tuple[Array, Labels]], k: int, workers: Workers
    ) -> tuple[list[Task], Array]:
        """Also scales the space, so that the prior is the identity there."""
        members = [rows[own.order] for rows, own in parts]
        targets, listed = [], []
        for rows, (_, own) in zip(members, parts, strict=True):
            targets.append(found := find_targets(space.points[rows], own.starts, k, workers))
            listed.append(rows[np.c_[found.anchors, found.others]])
        squares = squared_lengths(space.points, np.vstack(listed))
        if np.mean(squares == 0) > 0.5:
            warn_of_copies(type(self).__name__)
        variance = space.points.var(axis=0).sum()
        typical = np.median(squares[squares > 0]) if squares.any() else variance
        unit = space.column_scales.max()
        if self.scale is None and not is_auto(self.alpha, "alpha"):
            space.restore_units()
        else:
            space.magnify(1 / np.sqrt(typical))
        dtype = working_dtype(self.tol, np.sqrt(variance / typical))
        tasks = [
            Task(space.points[rows], own.starts, found, self.push_weight, dtype, workers)
            for rows, (_, own), found in zip(members, parts, targets, strict=True)
        ]
        typical *= (space.column_scales.max() / unit) ** 2
        scatter = sum(task.scatter for task in tasks) / len(squares)
        return tasks, near_identity(scatter / typical) / np.sqrt(typical)


def _within_tasks(labels: Labels, tasks: Labels) -> Labels:
    """The classes of each task, as classes of their own."""
    both = encode_labels(tasks.codes * len(labels.classes) + labels.codes)
    return Labels(labels.classes[both.classes % len(labels.classes)], both.codes)
