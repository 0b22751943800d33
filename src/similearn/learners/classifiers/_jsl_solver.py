"""JSL's alternation between two linear programs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from similearn._utils.items import concatenate
from similearn._utils.typing import Array
from similearn.optim.hinge_lp import Box, fit_separator, minimise_hinge

from ._jsl_similarities import InnerProduct, Similarity


class State(NamedTuple):
    #: The diagonal of A, and K at it.
    weights: Array
    values: Array
    #: A row for each problem.
    coef: Array
    objective: float


def is_multiple(weights: Array, start: Array) -> bool:
    """Whether A has at most shrunk as a whole, which prefers no feature to another."""
    size = abs(weights).max() / abs(start).max()
    return bool(size > 0 and np.allclose(weights, size * start, atol=1e-6 * size))


@dataclass(frozen=True)
class JointProblem:
    """The binary problems, a row of `signs` for each, that share one A."""

    similarity: Similarity
    signs: Array
    margin: float
    alpha: float

    def rounds(self, weights: Array) -> Iterator[State]:
        """The best separators for the given A; then, without end, a better A and those for it."""
        values = self.similarity.values(weights)
        state = self._state(weights, values, self._separators(values, None))
        yield state
        state = self._round(state)
        if is_multiple(state.weights, weights):
            state = self._dislodged(state)
        while True:
            yield state
            state = self._round(state)

    def separator_step(self, state: State) -> State:
        coef = self._separators(state.values, state.coef)
        found = self._state(state.weights, state.values, coef)
        # The solver's tolerance, and its taste for a small norm, could raise the objective.
        return found if found.objective <= state.objective + 1e-12 else state

    def similarity_step(self, state: State) -> State:
        rows = concatenate(
            [
                sparse.diags_array(signs) @ self.similarity.slopes(state.values, coef)
                for signs, coef in zip(self.signs, state.coef, strict=True)
            ]
        )
        shortfalls = self._shortfalls(state.values, state.coef).ravel()
        for low, high in self.similarity.boxes(state.weights):
            # From the box's point nearest zero, ‖a‖₁ grows by the L1 norm of the step.
            origin = np.maximum(low, 0)
            step = minimise_hinge(
                rows,
                shortfalls + rows @ (state.weights - origin),
                Box(low - origin, high - origin),
                penalty=self.alpha,
                start=state.weights - origin,
            )
            found = self._state(origin + step, self.similarity.values(origin + step), state.coef)
            if found.objective < state.objective:
                return found
        return state

    def _round(self, state: State) -> State:
        return self.separator_step(self.similarity_step(self._with_full_budget(state)))

    def _dislodged(self, state: State) -> State:
        """Rows on their margins can hold A where a joint move would gain. A larger α frees it."""
        for factor in (4, 16, 64):
            stricter = replace(self, alpha=factor * self.alpha)
            found = self._state(*stricter._round(stricter._state(*state[:3]))[:3])
            if found.objective < (1 - 1e-6) * state.objective:
                return found
        return state

    def _with_full_budget(self, state: State) -> State:
        """Spend the separators' budget where that is free, or their margins would pin A down."""
        weights, values, coef, _ = state
        used = self.margin * abs(coef).sum(axis=1, keepdims=True)
        if isinstance(self.similarity, InnerProduct) and 0 < (t := used.max()) < 1:
            # (t a, coef / t) is the same classifier, at a smaller penalty.
            weights, values, coef, used = weights * t, values * t, coef / t, used / t
        has_no_loss = self._shortfalls(values, coef).max(axis=1, keepdims=True) < 1e-7
        return self._state(weights, values, coef / np.where(has_no_loss, used, 1))

    def _separators(self, values: Array, starts: Array | None) -> Array:
        return np.array(
            [
                fit_separator(
                    values,
                    signs,
                    budget=1 / self.margin,
                    start=None if starts is None else starts[c],
                )
                for c, signs in enumerate(self.signs)
            ]
        )

    def _shortfalls(self, values: Array, coef: Array) -> Array:
        return 1 - self.signs * (coef @ values.T)

    def _state(self, weights: Array, values: Array, coef: Array) -> State:
        loss = np.maximum(self._shortfalls(values, coef), 0).mean()
        return State(weights, values, coef, float(loss + self.alpha * abs(weights).sum()))
