"""Pairs from multi-label targets, in which rows that share a label are similar."""

import numpy as np

from similearn._utils.typing import Array, Matrix
from similearn.constraints import Pairs

_MAX_ROUNDS = 20


def share_a_label(indicator: Matrix, pairs: Array) -> Array:
    return (indicator[pairs[:, 0]] * indicator[pairs[:, 1]]).sum(axis=1) > 0


def pairs_of_tags(indicator: Matrix, n_constraints: int, rng: np.random.Generator) -> Pairs:
    """Up to `n_constraints` distinct pairs, half of them similar. Every row has a label.

    A similar pair is a random use of a label, with another use of it.
    """
    uses, n_rows = indicator.tocsc(), indicator.shape[0]
    sizes = np.diff(uses.indptr)
    firsts, sizes = uses.indptr[:-1].repeat(sizes), sizes.repeat(sizes)

    def draw(count: int, *, similar: bool) -> Array:
        if not similar:
            pairs = rng.integers(n_rows, size=(count, 2))
            return pairs[~share_a_label(indicator, pairs)]
        first = rng.integers(len(sizes), size=count)
        return uses.indices[np.c_[first, firsts[first] + rng.integers(sizes[first])]]

    halves = []
    for similar, wanted in ((True, n_constraints // 2), (False, -(-n_constraints // 2))):
        keys = np.empty(0, np.int64)
        for _ in range(_MAX_ROUNDS):
            pairs = np.sort(draw(2 * wanted + 100, similar=similar)).astype(np.int64)
            keys = np.union1d(keys, pairs[pairs[:, 0] < pairs[:, 1]] @ [n_rows, 1])
            if len(keys) >= wanted:
                break
        halves.append(np.column_stack(np.divmod(rng.permutation(keys)[:wanted], n_rows)))
    if not len(halves[1]):
        raise ValueError(
            "Nearly every two rows of y share a label, so no dissimilar pair was found. Drop the "
            "labels that most rows have."
        )
    signs = np.repeat([True, False], [*map(len, halves)])
    return Pairs(np.vstack(halves), signs, n_samples=n_rows)
