"""Dealing labelled rows into groups, so that each row finds others of its class in its own."""

from typing import NamedTuple, Self

import numpy as np

from similearn._utils.typing import Array

#: A class goes to no more groups than can each have this many of its rows.
_TOGETHER = 16


class Deal(NamedTuple):
    """Class c goes round the `spans[c]` groups from `firsts[c]` on."""

    n_groups: int
    firsts: Array
    spans: Array

    @classmethod
    def of_classes(cls, sizes: Array, n_groups: int, rng: np.random.Generator) -> Self:
        """A large class is spread over all the groups, and a small one is kept whole."""
        spans = np.clip(sizes // _TOGETHER, 1, n_groups)
        # By falling size of their shares, so that going round leaves the groups about equal.
        order = np.lexsort((rng.random(len(sizes)), -(sizes // spans)))
        firsts = np.empty_like(spans)
        firsts[order] = np.cumsum(spans[order]) - spans[order]
        return cls(n_groups, firsts, spans)

    def groups(self, codes: Array, rng: np.random.Generator, n_dealt: Array | int = 0) -> Array:
        """The group of each row. `n_dealt` says how many of its class came in earlier calls."""
        order = np.lexsort((rng.random(len(codes)), codes))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
        return (self.firsts[codes] + (ranks + n_dealt) % self.spans[codes]) % self.n_groups
