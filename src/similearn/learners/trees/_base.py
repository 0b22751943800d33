"""Fitting a model of tree edits to similar pairs, by EM."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners._edits import START_COUNT, EMLearner
from similearn.learners._mappings import MappedPairs
from similearn.metrics import ZhangShasha
from similearn.metrics.strings.operations import Operations
from similearn.optim.choices import Choices, DirichletChoices
from similearn.optim.em import expectation_maximisation
from similearn.structures.tree import check_trees


class TreeLearner(EMLearner, ABC):
    """A subclass says which choices its weights are made of, and what metric they give."""

    _unit_class: ClassVar[Any] = ZhangShasha
    alpha: Any
    tol: float
    verbose: bool

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the similar `Pairs` (query, reference) of the trees X, or from labels."""
        self.alpha_ = check_real(1.0 if is_auto(self.alpha, "alpha") else self.alpha, "alpha")
        trees = check_trees(X)
        pairs = self._pairs_to_fit(trees, y, (True,))
        training = MappedPairs(trees, pairs.indices)
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:
            (operations,) = training.operations(self._unit_metric(trees), workers)
            choices = self._choices(operations)
            factor = DirichletChoices(choices, START_COUNT * choices.prior, self.alpha_, False)
            # All the metrics on the way have one alphabet, and so one encoding.
            encoded = training.sides(self._metric(operations, factor.final()))[0]

            def expect(weights: Array) -> tuple[float, Array]:
                metric = self._metric(operations, weights)
                return self._expect(metric, weights, training, encoded, pairs.weights, workers)

            estimate = expectation_maximisation([factor], expect, self.max_iter, self.tol, report)
        self.metric_ = self._finished(self._metric(operations, estimate.weights))
        self._record(estimate.objectives, estimate.converged, pairs)
        return self

    @abstractmethod
    def _choices(self, operations: Operations) -> Choices:
        """The weights are those of the slots, and then any others."""

    @abstractmethod
    def _metric(self, operations: Operations, weights: Array) -> Any: ...

    def _finished(self, metric: Any) -> Any:
        return metric

    def _expect(
        self, metric: Any, weights: Array, training: MappedPairs, encoded: Bundle,
        pair_weights: Array, workers: Workers,
    ) -> tuple[float, Array]:  # fmt: skip
        """The log-likelihood, and the expected uses of each weight."""
        logs, uses = metric.expected_uses(encoded, training.pairs, pair_weights, workers)
        return float(pair_weights @ logs), uses[: len(weights)]

    def _unit_metric(self, items: list[Any]) -> Any:
        return self._unit_class(n_jobs=self.n_jobs)
