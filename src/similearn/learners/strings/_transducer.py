"""Fitting a stochastic edit model to similar pairs."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.shards import Shards
from similearn._utils.typing import Array
from similearn._utils.validation import check_flag, check_option, check_real, is_auto
from similearn.learners._edits import START_COUNT, EMLearner
from similearn.learners._paired import Paired, total_weight
from similearn.metrics import Levenshtein, StochasticEditDistance
from similearn.metrics.strings.alphabet import Alphabet, String, symbols_of
from similearn.metrics.strings.contexts import Contexts, annotate
from similearn.metrics.strings.lattice import Lattice
from similearn.metrics.strings.operations import Operations, joined_operations
from similearn.metrics.strings.references import PairBatch
from similearn.metrics.strings.weights import Weights
from similearn.optim.choices import ChoicesBuilder, DirichletChoices
from similearn.optim.em import Factor, expectation_maximisation

from ._base import StringLearner, StringPairs, alphabet_of


class TransducerLearner(StringLearner, EMLearner, ABC):
    """A subclass says which choices its lattice's weights are made of."""

    alpha: Any
    smoothing: str
    per_symbol: bool
    tol: float
    warm_start: bool
    verbose: bool
    state_: list[Array]

    def _check_parameters(self) -> None:
        check_option(self.smoothing, "smoothing", ("map", "bayes"))
        check_flag(self.per_symbol, "per_symbol")
        self._n_states()
        alpha = 1.0 if is_auto(self.alpha, "alpha") else self.alpha
        closed: Any = "neither" if self.smoothing == "bayes" else "left"
        self.alpha_ = check_real(alpha, "alpha", closed=closed)

    def _fit_shards(self, shards: Shards) -> None:
        alphabet = alphabet_of(shards.gather(_symbols))
        if is_warm := self.warm_start and hasattr(self, "metric_"):
            contexts, operations = self._last_contexts(), self._last_operations(alphabet)
        else:
            contexts = self._contexts(shards, alphabet)
            operations = joined_operations(shards.gather(_operations, alphabet))
        n_contexts = 1 if contexts is None else len(contexts)
        places = _places(len(operations), self._n_states(), n_contexts)
        factors = self._factors(operations, contexts, places)
        if is_warm:
            self._resume(factors)

        encoded = shards.map(_encoded, operations, contexts, places)
        with progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report:
            expect = partial(encoded.total, _expected_counts)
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
        self._record(estimate.objectives, estimate.converged, total_weight(shards))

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

    def _contexts(self, shards: Shards, alphabet: Alphabet) -> Contexts | None:
        return None

    def _last_contexts(self) -> Contexts | None:
        return self.metric_.contexts

    def _unit_metric(self, items: list[String]) -> Levenshtein:
        return Levenshtein()


class _Encoded(NamedTuple):
    batch: PairBatch
    pair_weights: Array
    operations: Operations
    places: Weights


def _symbols(shard: Paired, workers: Workers) -> String:
    return symbols_of(shard.items[row] for row in np.unique(shard.pairs.indices))


def _operations(shard: Paired, workers: Workers, alphabet: Alphabet) -> Operations:
    return StringPairs(
        shard.items, alphabet, alphabet.encode(shard.items), shard.pairs
    ).operations()


def _encoded(
    shard: Paired, workers: Workers, operations: Operations, contexts: Any, places: Weights
) -> _Encoded:
    strings = operations.alphabet.encode(shard.items)
    references = annotate(contexts, operations.alphabet, strings, shard.items)
    batch = PairBatch(strings, references, shard.pairs.indices)
    return _Encoded(batch, shard.pairs.weights, operations, places)


def _expected_counts(shard: _Encoded, workers: Workers, weights: Array) -> tuple[float, Array]:
    lattice = Lattice(shard.operations, shard.places.like(weights))
    logs, uses = lattice.expected_counts(shard.batch, shard.pair_weights, workers)
    return float(shard.pair_weights @ logs), uses.flat()


def _places(n_slots: int, n_states: int, n_contexts: int) -> Weights:
    shapes = (n_slots, n_states), (n_states,), (n_contexts, n_states, n_states)
    size = n_states * (n_slots + 1 + n_contexts * n_states)
    check_memory(300 * size, f"A model of {size} weights", "Use fewer states or a narrower context")
    return Weights(*map(np.empty, shapes)).like(np.arange(size))
