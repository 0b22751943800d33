"""Fitting a model of tree edits to similar pairs, by EM."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple

from sklearn.base import clone

from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.ragged import Bundle
from similearn._utils.shards import Shards
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners._edits import START_COUNT, EMLearner
from similearn.learners._mappings import MappedPairs, mapped, operations_in
from similearn.learners._paired import Paired, total_weight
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

    def _check_parameters(self) -> None:
        self.alpha_ = check_real(1.0 if is_auto(self.alpha, "alpha") else self.alpha, "alpha")

    def _check_items(self, X: Items) -> list[Any]:
        return check_trees(X)

    def _fit_shards(self, shards: Shards) -> None:
        (operations,) = operations_in(shards, self._unit_metric([]))
        choices = self._choices(operations)
        factor = DirichletChoices(choices, START_COUNT * choices.prior, self.alpha_, False)
        encoded = shards.map(_encoded, clone(self), operations, factor.final())
        with progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report:
            expect = partial(encoded.total, _expected_uses)
            estimate = expectation_maximisation([factor], expect, self.max_iter, self.tol, report)
        self.metric_ = self._finished(self._metric(operations, estimate.weights))
        self._record(estimate.objectives, estimate.converged, total_weight(shards))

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


class _Encoded(NamedTuple):
    learner: TreeLearner
    operations: Operations
    training: MappedPairs
    trees: Bundle
    pair_weights: Array


def _encoded(
    shard: Paired, workers: Workers, learner: TreeLearner, operations: Operations, weights: Array
) -> _Encoded:
    """All the metrics on the way have one alphabet, and so one encoding."""
    training = mapped(shard, [operations])
    trees = training.sides(learner._metric(operations, weights))[0]
    return _Encoded(learner, operations, training, trees, shard.pairs.weights)


def _expected_uses(shard: _Encoded, workers: Workers, weights: Array) -> tuple[float, Array]:
    learner, operations, training, trees, pair_weights = shard
    metric = learner._metric(operations, weights)
    return learner._expect(metric, weights, training, trees, pair_weights, workers)
