"""The log-odds of a conditional random field over edit scripts."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .affine_lattice import EDGE, AffineWeights, kinds_of
from .alignment import QUERY_ONLY, REFERENCE_ONLY, Alignment
from .alphabet import Alphabet, Strings
from .base import StringMetric
from .lattice import Lattice, cheapest_path
from .operations import Operations
from .references import PairBatch, References

# A lower weight could underflow in one step. Beside a weight of 1 it counts for nothing.
_LEAST_LOG = -150.0


class ScriptField:
    """One class's sum Z over the scripts of exp(Σ `emits[slot]` + Σ `follows[last, next]`).

    The lattice gets weights that cannot overflow: each symbol, the start and the end are divided by
    a constant, which changes no script's share of Z.
    """

    def __init__(self, operations: Operations, emits: Array, follows: Array) -> None:
        kinds = kinds_of(operations)
        tops = np.array([*(emits[kinds == kind].max() for kind in range(EDGE)), 0.0])
        emits, follows = np.where(kinds == EDGE, 0.0, emits - tops[kinds]), follows + tops
        paired, *gaps = follows[:EDGE, :EDGE].max(axis=0)
        # The root of exp(paired - 2c) + Σ exp(gap - c) = 1, so that no cell outweighs the start.
        half = np.logaddexp(*gaps) - np.log(2)
        self._per_symbol = np.logaddexp(half, np.logaddexp(2 * half, paired) / 2)
        follows -= self._per_symbol * np.array([2, 1, 1, 0])
        end = follows[:EDGE, EDGE].max()
        follows[:, EDGE] -= end
        start = np.logaddexp.reduce(follows[EDGE])
        follows[EDGE] -= start
        weights = (np.exp(np.maximum(logs, _LEAST_LOG)) for logs in (emits, follows))
        self.lattice = Lattice(operations, AffineWeights(*weights).by_state(kinds))
        self._offset = start + end

    def log_totals(self, batch: PairBatch, workers: Workers | None = None) -> Array:
        scaled = self.lattice.log_totals(batch, workers)
        return scaled + self._offset + self._per_symbol * (batch.m + batch.n)

    def gradient(self, batch: PairBatch, shares: Array, workers: Workers) -> Array:
        """Of `shares @ log_totals`: in `emits`, and then in the flattened `follows`."""
        operations, start, moves = self.lattice.expected_counts(batch, shares, workers)[1]
        return np.r_[0.0, operations[1:].sum(axis=1), moves[0, :EDGE].ravel(), start]


class EditLogOdds(StringMetric):
    """log Z₁ - log Z₀: the log-odds that two strings match. It is the `metric_` of `EditCRF`.

    Z is the sum over all their edit scripts of the exponential of a script's score, which differs
    between the classes "no match" (0) and "match" (1). The learner builds it, and the order of its
    slots is not public.

    Attributes
    ----------
    scores : array of shape (2, n_slots)
        Of each operation in each class; read their difference with `cost_table`.
    transitions : array of shape (2, 4, 4)
        The score of a kind of step (column) after another (row). The kinds are a pair of symbols,
        a deletion and an insertion. The last row is for the start, and the last column for the end.
    """

    greater_is_closer = True

    def __init__(self, operations: Operations, scores: Array, transitions: Array) -> None:
        self.operations = operations
        self.scores, self.transitions = (
            read_only_copy(np.asarray(part, np.float64)) for part in (scores, transitions)
        )
        if (self.scores.shape, self.transitions.shape) != ((2, len(operations)), (2, 4, 4)):
            raise ValueError(f"scores must be 2 x {len(operations)}, and transitions 2 x 4 x 4.")
        if not (np.isfinite(self.scores).all() and np.isfinite(self.transitions).all()):
            raise ValueError("The scores and transitions must be finite.")
        self._fields = [
            ScriptField(operations, *own) for own in zip(self.scores, self.transitions, strict=True)
        ]
        is_mirrored = (self.transitions == mirrored(self.transitions)).all()
        self._declare(
            symmetric=bool(is_mirrored) and all(map(operations.is_symmetric, self.scores))
        )

    def cost_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """Each operation's score in "no match" less that in "match", as a data frame.

        Rows are the query's symbols, columns the reference's, and "" is the gap. `symbols` picks
        some, or adds others. The `transitions` are left out.
        """
        return self.operations.frame(self.scores[0] - self.scores[1], symbols)

    def align(self, query: Any, reference: Any) -> Alignment:
        """The likeliest script if the strings match, with what each step adds to its log-odds."""
        both, strings = self._encode_two(query, reference)
        x, y = strings[:1], strings[1:]
        costs = self._fields[1].lattice.costs
        steps = np.array(cheapest_path(self.operations, costs, x, References(y))[0], np.intp)
        u, v = np.zeros((2, len(steps)), np.intp)
        u[steps != REFERENCE_ONLY], v[steps != QUERY_ONLY] = x.codes, y.codes
        scores, transitions = (own[1] - own[0] for own in (self.scores, self.transitions))
        turns = transitions[np.r_[EDGE, steps], np.r_[steps, EDGE]]
        values = scores[self.operations.slots(u, v)] + turns[:-1]
        return Alignment._of_path(both[0], both[1], steps, values, values.sum() + turns[-1])

    @property
    def _alphabet(self) -> Alphabet:
        return self.operations.alphabet

    def _paired(self, queries: Strings, references: Strings) -> Array:
        return self._listed(PairBatch.aligned(queries, References(references)))

    def _pairwise(self, queries: Strings, references: Strings) -> Array:
        values = self._listed(PairBatch.crossed(queries, References(references)))
        return values.reshape(len(queries), len(references))

    def _listed(self, batch: PairBatch) -> Array:
        return self._fields[1].log_totals(batch) - self._fields[0].log_totals(batch)


def mirrored(transitions: Array) -> Array:
    """With deletions and insertions exchanged."""
    order = np.array([0, REFERENCE_ONLY, QUERY_ONLY, EDGE])
    return transitions[..., order[:, None], order]
