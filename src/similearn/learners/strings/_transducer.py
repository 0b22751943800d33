"""Fitting a stochastic edit model to similar pairs."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_flag, check_option, check_real, is_auto
from similearn.learners._edits import START_COUNT, EMLearner
from similearn.metrics import Levenshtein, StochasticEditDistance
from similearn.metrics.strings.alphabet import String
from similearn.metrics.strings.contexts import Contexts, annotate
from similearn.metrics.strings.lattice import Lattice
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.references import PairBatch
from similearn.metrics.strings.weights import Weights
from similearn.optim.choices import ChoicesBuilder, DirichletChoices
from similearn.optim.em import Factor, expectation_maximisation

from ._base import StringLearner, StringPairs


class TransducerLearner(StringLearner, EMLearner, ABC):
    """A subclass says which choices its lattice's weights are made of."""

    alpha: Any
    smoothing: str
    per_symbol: bool
    tol: float
    warm_start: bool
    verbose: bool
    state_: list[Array]

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the similar `Pairs` (query, reference) of rows of X, or from labels."""
        check_option(self.smoothing, "smoothing", ("map", "bayes"))
        check_flag(self.per_symbol, "per_symbol")
        is_bayes, n_states = self.smoothing == "bayes", self._n_states()
        alpha = 1.0 if is_auto(self.alpha, "alpha") else self.alpha
        self.alpha_ = check_real(alpha, "alpha", closed="neither" if is_bayes else "left")
        training = self._training_pairs(X, y, (True,))
        is_warm = self.warm_start and hasattr(self, "metric_")
        operations, contexts = (
            self._last_structure(training) if is_warm else self._structure(training)
        )
        places = _places(len(operations), n_states, 1 if contexts is None else len(contexts))
        factors = self._factors(operations, contexts, places)
        if is_warm:
            self._resume(factors)

        strings, pairs = operations.alphabet.encode(training.items), training.pairs
        references = annotate(contexts, operations.alphabet, strings, training.items)
        batch = PairBatch(strings, references, pairs.indices)
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:

            def expect(weights: Array) -> tuple[float, Array]:
                lattice = Lattice(operations, places.like(weights))
                logs, uses = lattice.expected_counts(batch, pairs.weights, workers)
                return float(pairs.weights @ logs), uses.flat()

            estimate = expectation_maximisation(factors, expect, self.max_iter, self.tol, report)
        occupancy = places.like(estimate.uses).operations.sum(axis=0)
        self.metric_ = StochasticEditDistance(
            operations,
            *places.like(estimate.weights),
            contexts=contexts,
            occupancy=occupancy / occupancy.sum(),
            per_symbol=self.per_symbol,
        )
        self.state_ = [factor.state for factor in factors]
        self._record(estimate.objectives, estimate.converged, pairs)
        return self

    @abstractmethod
    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        """`places` numbers the weights."""

    def _n_states(self) -> int:
        return 1

    def _factors(self, operations: Operations, contexts: Any, places: Weights) -> list[Factor]:
        """At the start, which is the prior."""
        builder = ChoicesBuilder(places.flat().size)
        self._add_choices(builder, operations, places)
        choices, is_bayes = builder.build(), self.smoothing == "bayes"
        return [DirichletChoices(choices, START_COUNT * choices.prior, self.alpha_, is_bayes)]

    def _resume(self, factors: list[Factor]) -> None:
        if [factor.state.shape for factor in factors] != [state.shape for state in self.state_]:
            raise ValueError("The model has changed since the last fit. Set warm_start=False.")
        for factor, state in zip(factors, self.state_, strict=True):
            factor.state = state

    def _structure(self, training: StringPairs) -> tuple[Operations, Contexts | None]:
        return training.operations(), None

    def _last_structure(self, training: StringPairs) -> tuple[Operations, Contexts | None]:
        return self._last_operations(training), self.metric_.contexts

    def _unit_metric(self, items: list[String]) -> Levenshtein:
        return Levenshtein()


def _places(n_slots: int, n_states: int, n_contexts: int) -> Weights:
    shapes = (n_slots, n_states), (n_states,), (n_contexts, n_states, n_states)
    size = n_states * (n_slots + 1 + n_contexts * n_states)
    check_memory(300 * size, f"A model of {size} weights", "Use fewer states or a narrower context")
    return Weights(*map(np.empty, shapes)).like(np.arange(size))
