"""The weights of an edit lattice."""

from typing import NamedTuple, Self

import numpy as np

from similearn._utils.typing import Array


class Weights(NamedTuple):
    """The weights of a lattice; or anything with an entry for each, such as expected counts.

    Attributes
    ----------
    operations : array of shape (n_slots, n_states)
        Slot 0 is for ending in that state.
    start : array of shape (n_states,)
    moves : array of shape (n_contexts, n_states, n_states)
    """

    operations: Array
    start: Array
    moves: Array

    @classmethod
    def memoryless(cls, values: Array, unit: float = 1.0) -> Self:
        return cls(values[:, None], np.full(1, unit), np.full((1, 1, 1), unit))

    def flat(self) -> Array:
        return np.concatenate([part.ravel() for part in self])

    def like(self, flat: Array) -> Self:
        """The inverse of `flat`."""
        parts = np.split(flat, np.cumsum([part.size for part in self])[:-1])
        return type(self)(*(new.reshape(old.shape) for new, old in zip(parts, self, strict=True)))
