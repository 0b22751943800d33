"""The edit distance of a stochastic transducer."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array
from similearn._utils.validation import check_count, check_flag, check_weights

from .alphabet import String, Strings
from .contexts import Contexts, annotate
from .edit_metric import EditMetric
from .lattice import Lattice
from .operations import Operations
from .prefix_tree import Candidates
from .references import PairBatch, References
from .weights import Weights


class StochasticEditDistance(EditMetric):
    """Minus the log probability of a pair of strings, summed over all their edit scripts.

    It is the `metric_` of `RistadYianilos` and `BilenkoMooney`, whose probabilities are joint, and
    of `OncinaSebban` and `ConstrainedStateMachine`, whose are given the reference. It is not zero
    between equal strings. The learners build it, and the order of its slots is not public.

    Attributes
    ----------
    probabilities : array of shape (n_slots, n_states)
        Of each operation in each state; read them with `cost_table`.
    start : array of shape (n_states,)
    moves : array of shape (n_contexts, n_states, n_states)
        From the state that has just operated to the next.
    occupancy : array of shape (n_states,)
        The share of the training pairs' operations that each state made.
    per_symbol : bool
        Whether the value is divided by the sum of the two lengths.
    """

    _summing = True

    def __init__(
        self,
        operations: Operations,
        probabilities: Array,
        start: Array,
        moves: Array,
        *,
        contexts: Contexts | None = None,
        occupancy: Array | None = None,
        per_symbol: bool = False,
    ) -> None:
        copies = (np.array(part, np.float64) for part in (probabilities, start, moves))
        self._lattice = Lattice(operations, Weights(*copies))
        self.operations, self.contexts = operations, contexts
        self.probabilities, self.start, self.moves = self._weights
        shares = check_weights(occupancy, len(self.start), "occupancy")
        self.occupancy = read_only_copy(shares / (len(shares) if occupancy is None else 1))
        if len(self.moves) != (1 if contexts is None else len(contexts)):
            raise ValueError("moves needs one matrix for each context.")
        if max(self.probabilities.max(), self.start.sum(), self.moves.sum(2).max()) > 1 + 1e-9:
            raise ValueError("Probabilities cannot exceed 1, alone or over a state's moves.")
        if len(self.start) == 1 and (abs(np.r_[self.start, self.moves.ravel()] - 1) > 1e-9).any():
            raise ValueError("A single state is entered and kept with probability 1.")
        self._declare(
            per_symbol=check_flag(per_symbol, "per_symbol"), symmetric=self._is_symmetric()
        )

    def cost_table(
        self, symbols: Iterable[Hashable] | None = None, *, state: int | None = None
    ) -> Any:
        """Minus the log probability of each operation, as a data frame.

        Rows are the query's symbols, columns the reference's, and "" is the gap; ("", "") is the
        end. `symbols` picks some, or adds others. With several states, name a `state`, or get
        the cost of the probability averaged by `occupancy`.
        """
        if state is not None and check_count(state, "state", minimum=0) >= len(self.start):
            raise ValueError(f"state must be below {len(self.start)}; got {state}.")
        shares = self.occupancy if state is None else np.eye(len(self.start))[state]
        with np.errstate(divide="ignore"):
            return self.operations.frame(0.0 - np.log(self.probabilities @ shares), symbols)

    @property
    def _costs(self) -> Weights:
        return self._lattice.costs

    @property
    def _weights(self) -> Weights:
        return self._lattice.weights

    def _scan(self, queries: Strings, candidates: Candidates) -> Array:
        if len(self.start) == 1 or self._lattice._affine is None:
            return super()._scan(queries, candidates)
        # Pairs in lanes can use the zeros of an affine model, which a scan multiplies out.
        values = self._listed(PairBatch.crossed(queries, candidates.references))
        return values.reshape(len(queries), len(candidates.lengths))

    def _with_contexts(self, strings: Strings, items: list[String]) -> References:
        return annotate(self.contexts, self._alphabet, strings, items)

    def _listed(self, batch: PairBatch) -> Array:
        costs = np.maximum(-self._lattice.log_totals(batch), 0.0)
        return costs / np.maximum(batch.m + batch.n, 1) if self.per_symbol else costs

    def _is_symmetric(self) -> bool:
        """Whether swapping the strings only renames the states."""
        if self.contexts is not None:
            return False
        used = self.operations.multiplicity > 0
        own, mirrored = (
            self.probabilities[used].T,
            self.probabilities[self.operations.mirror()][used].T,
        )
        twins = np.array([(own == state).all(axis=1).argmax() for state in mirrored])
        return bool(
            (np.sort(twins) == np.arange(len(twins))).all()
            and (own[twins] == mirrored).all()
            and (self.start[twins] == self.start).all()
            and (self.moves[0][twins][:, twins] == self.moves[0]).all()
        )
