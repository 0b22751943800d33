"""LMNN's objective, summed over tasks that each have a metric of their own."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.learners.mahalanobis._impostors import ImpostorSet, view_of
from similearn.learners.mahalanobis._lmnn_problem import MarginProblem
from similearn.optim.forms import FactorForm
from similearn.search.targets import Neighborhoods


class Task:
    """One task's pull and push terms, as a function of its factor. `points` are in class order."""

    def __init__(
        self,
        points: Array,
        class_starts: Array,
        targets: Neighborhoods,
        push_weight: float,
        dtype: Any,
        workers: Workers,
    ) -> None:
        self.pairs = ImpostorSet(class_starts, targets, push_weight, workers)
        self._ends = targets.anchors, targets.others
        differences = points[targets.anchors] - points[targets.others]
        #: Of the differences between the rows and their targets.
        self.scatter, self.n_targets = differences.T @ differences, len(differences)
        centred = points - np.median(points, axis=0)
        self._form = FactorForm(centred.astype(dtype), points.shape[1], workers)

    def spread(self) -> Array:
        """The scatter of the rows about their centre."""
        return (self._form.X.T @ self._form.X).astype(np.float64)

    def target_values(self, factor: Array) -> Array:
        self._form.embed(factor)
        return self._form.values(*self._ends)

    def scan(self, factor: Array, width: float, guards: float, budget: int) -> None:
        values = self.target_values(factor)
        view = view_of(self._form.embedding[:, : len(factor)])
        self.pairs.refresh(lambda: [view], values, width, guards, budget)

    def evaluate(self, factor: Array, width: float) -> tuple[float, float, Array]:
        """With the hinge rounded, with the exact hinge, and the first one's gradient."""
        pairs, form = self.pairs, self._form
        form.embed(factor)
        rounded, exact = pairs.loss(form.values(pairs.left, pairs.right), width)
        return rounded, exact, form.gradient(pairs.left, pairs.right, pairs.slopes())

    def slope(self) -> Array:
        """The gradient in M, at the last point evaluated."""
        return self._form.scatter(self.pairs.left, self.pairs.right, self.pairs.slopes())

    def tangent(self) -> tuple[float, Array]:
        """At any M, the terms are at least the offset plus ⟨slope, M⟩."""
        offset, slopes = self.pairs.tangent_of_push()
        push = self._form.scatter(self.pairs.left, self.pairs.right, slopes)
        return offset, push + (1 - self.pairs.push_weight) * self.scatter


class _AllImpostors:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.n_anchors = sum(task.pairs.n_anchors for task in tasks)
        self.is_sampled, self.noise = False, 0.0


class Metrics(NamedTuple):
    """Factors: the one that the tasks share, and each task's whole."""

    shared: Array
    of_tasks: Sequence[Array]


class MultiTaskProblem(MarginProblem):
    """A subclass says how its parameters give the tasks' factors, and what they cost."""

    alpha = 0.0

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks, self.pairs = tasks, _AllImpostors(tasks)

    @abstractmethod
    def metrics(self, parameters: Array) -> Metrics: ...

    @abstractmethod
    def _penalised(self, parameters: Array, gradients: Sequence[Array]) -> tuple[float, Array]:
        """The penalty; and the whole gradient in A, from each task's gradient in its factor."""

    def _factors(self, parameters: Array) -> Sequence[Array]:
        return self.metrics(parameters).of_tasks

    def target_values(self, A: Array) -> Array:
        factors = self._factors(self.unwhitened(A))
        return np.hstack([t.target_values(L) for t, L in zip(self.tasks, factors, strict=True)])

    def _scan(self, A: Array, width: float, guards: float, budget: int) -> None:
        for task, factor in zip(self.tasks, self._factors(self.unwhitened(A)), strict=True):
            task.scan(factor, width, guards, budget * task.pairs.n_anchors // self.pairs.n_anchors)
        self.pairs.is_sampled = any(task.pairs.is_sampled for task in self.tasks)
        self.pairs.noise = max(task.pairs.noise for task in self.tasks)

    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        parameters = self.unwhitened(A)
        both = zip(self.tasks, self._factors(parameters), strict=True)
        rounded, exact, gradients = zip(*(t.evaluate(L, width) for t, L in both), strict=True)
        penalty, gradient = self._penalised(parameters, gradients)
        self.exact = sum(exact) + penalty
        return sum(rounded) + penalty, gradient


class StackProblem(MultiTaskProblem):
    """The parameters are a stack of square factors, each whitened by its own curvature."""

    _whiteners: Array
    _inverses: Array

    def whitened(self, factor: Array) -> Array:
        return factor @ self._inverses

    def unwhitened(self, A: Array) -> Array:
        return A @ self._whiteners
