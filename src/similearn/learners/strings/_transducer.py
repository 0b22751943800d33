"""Fitting a stochastic edit model to similar pairs."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_flag, check_option, check_real, is_auto, warn
from similearn.constraints import Pairs
from similearn.learners.base import usable_pairs
from similearn.metrics import Levenshtein, StochasticEditDistance
from similearn.metrics.strings.alphabet import String
from similearn.metrics.strings.contexts import Contexts
from similearn.metrics.strings.lattice import Lattice, References, Weights
from similearn.metrics.strings.operations import Operations
from similearn.optim.em import Choices, ChoicesBuilder, expectation_maximisation
from similearn.search.mining import closest_of_own_class, listed_pairs

from ._base import StringLearner, StringPairs

EXEMPTIONS = {
    "only dissimilar pairs": "it is a model of how similar strings differ",
    "self pairs": "an unchanged string is evidence of how often symbols are kept",
}
# The start is written as counts, so many that no smoothing moves it.
_START_COUNT = 1e4


class TransducerLearner(StringLearner, ABC):
    """A subclass says which choices its lattice's weights are made of."""

    alpha: Any
    smoothing: str
    per_symbol: bool
    n_neighbors: int
    max_iter: int
    tol: float
    warm_start: bool
    n_jobs: int | None
    verbose: bool
    _auto_alpha = 1.0

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the similar `Pairs` (query, reference) of rows of X, or from labels."""
        check_option(self.smoothing, "smoothing", ("map", "bayes"))
        check_flag(self.per_symbol, "per_symbol")
        is_bayes, n_states = self.smoothing == "bayes", self._n_states()
        alpha = self._auto_alpha if is_auto(self.alpha, "alpha") else self.alpha
        self.alpha_ = check_real(alpha, "alpha", closed="neither" if is_bayes else "left")
        training = self._training_pairs(X, y, (True,))
        is_warm = self.warm_start and hasattr(self, "metric_")
        operations, contexts = (
            self._last_structure(training) if is_warm else self._structure(training)
        )
        places = _places(len(operations), n_states, 1 if contexts is None else len(contexts))
        builder = ChoicesBuilder(places.flat().size)
        self._add_choices(builder, operations, places)
        choices = builder.build()
        if is_warm and self.counts_.shape != choices.prior.shape:
            raise ValueError(
                "The model's shape has changed since the last fit. Set warm_start=False."
            )

        strings, pairs = operations.alphabet.encode(training.items), training.pairs
        marks = contexts and contexts.encode(operations.alphabet, strings, training.items)
        batch = strings, References(strings, marks), pairs.indices, pairs.weights
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:

            def expect(weights: Array) -> tuple[float, Array]:
                logs, uses = Lattice(operations, places.like(weights)).expected_counts(
                    *batch, workers
                )
                return float(pairs.weights @ logs), uses.flat()

            estimate = expectation_maximisation(
                choices,
                expect,
                self.counts_ if is_warm else _START_COUNT * self._start(choices),
                strength=self.alpha_,
                variational=is_bayes,
                max_iter=self.max_iter,
                tol=self.tol,
                report=report,
            )
        occupancy = places.like(estimate.uses).operations.sum(axis=0)
        self.metric_ = StochasticEditDistance(
            operations,
            *places.like(estimate.weights),
            contexts=contexts,
            occupancy=occupancy / occupancy.sum(),
            per_symbol=self.per_symbol,
        )
        self.counts_: Array = estimate.counts
        self.objective_curve_ = estimate.objectives / pairs.weights.sum()
        self.objective_, self.n_iter_ = (
            float(self.objective_curve_[-1]),
            len(estimate.objectives) - 1,
        )
        self._warn_if_short(estimate.converged, self.n_iter_, self.max_iter)
        return self

    @abstractmethod
    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        """`places` numbers the weights."""

    def _n_states(self) -> int:
        return 1

    def _start(self, choices: Choices) -> Array:
        return choices.prior

    def _structure(self, training: StringPairs) -> tuple[Operations, Contexts | None]:
        return training.operations(), None

    def _last_structure(self, training: StringPairs) -> tuple[Operations, Contexts | None]:
        if new := set(training.alphabet.symbols) - set(self.metric_.operations.symbols):
            warn(
                f"A warm start keeps the last fit's alphabet, so {len(new)} new symbols share the "
                "costs of an unseen one. Set warm_start=False to give them their own."
            )
        return self.metric_.operations, self.metric_.contexts

    def _pairs_of_labels(self, items: list[String], labels: Labels) -> Pairs:
        k = int(min(self.n_neighbors, labels.sizes.max() - 1))
        near = closest_of_own_class(Levenshtein(), items, labels, k, self.n_jobs)[1]
        return listed_pairs(near, near[:, :0])

    def _usable(self, pairs: Pairs, equal: Array) -> Pairs:
        """Every similar pair. The others are not used, but may still show that y has a mistake."""
        if not pairs.weights[pairs.similar & ~equal].any():
            raise ValueError(
                "Every similar pair joins two equal strings, so there are no edits to learn. Drop "
                "the duplicates, raise n_neighbors, or give pairs that differ."
            )
        doubtful = ~(equal & pairs.similar)
        usable_pairs(pairs.select(doubtful), equal[doubtful])
        return pairs.select(pairs.similar & (pairs.weights > 0))


def _places(n_slots: int, n_states: int, n_contexts: int) -> Weights:
    shapes = (n_slots, n_states), (n_states,), (n_contexts, n_states, n_states)
    size = n_states * (n_slots + 1 + n_contexts * n_states)
    check_memory(300 * size, f"A model of {size} weights", "Use fewer states or a narrower context")
    return Weights(*map(np.empty, shapes)).like(np.arange(size))
