"""Comparisons from similar pairs alone."""

import numpy as np

from similearn._utils.typing import Array
from similearn.constraints import Pairs, Triplets


def against_other_references(
    pairs: Pairs, references: Array | None, count: int, rng: np.random.Generator
) -> Triplets:
    """Each similar pair against references that are not known to be similar to its query.

    Against all of them if that makes at most `count` triplets, else against an equal number drawn
    at random. By default the references are those of the pairs.
    """
    n_rows, (queries, near) = pairs.n_samples, pairs.indices.T
    references = np.unique(near) if references is None else references
    if (each := max(1, count // len(near))) >= len(references):
        far = np.tile(references, (len(near), 1))
    else:
        far = rng.choice(references, (len(near), each))
    known = np.r_[queries * n_rows + near, near * n_rows + queries]
    is_other = ~np.isin(queries[:, None] * n_rows + far, known) & (far != queries[:, None])
    pair, place = np.nonzero(is_other)
    if not len(pair):
        raise ValueError(
            "Every reference is similar to every query, so there is nothing to compare the similar "
            "pairs with. Add other pairs, or pass more references in a TwoSided X."
        )
    rows = np.column_stack([pairs.indices[pair], far[pair, place]])
    return Triplets(rows, n_samples=n_rows, weights=pairs.weights[pair])
