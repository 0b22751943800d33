"""Turning one kind of supervision into another, where that keeps its meaning."""

from collections.abc import Callable
from typing import Any

import numpy as np

from similearn._utils.typing import Seed
from similearn._utils.validation import check_option
from similearn.constraints import Constraints, Pairs, Quadruplets, Triplets

from .sampling import (
    draw_from_ranges,
    make_generator,
    sample_pairs,
    sample_quadruplets,
    sample_triplets,
)

#: Each kind can become any later one. The other way, something would have to be made up: a
#: triplet does not say that its near item is similar, nor do pairs name classes.
KINDS = ("labels", "pairs", "triplets", "quadruplets")
_SAMPLERS: dict[str, Callable[..., Constraints]] = {
    "pairs": sample_pairs,
    "triplets": sample_triplets,
    "quadruplets": sample_quadruplets,
}


def converts(source: str, target: str) -> bool:
    return source == target or (
        source in KINDS and target in KINDS and KINDS.index(source) < KINDS.index(target)
    )


def as_constraints(y: Any, kind: str, n_constraints: int, random_state: Seed = None) -> Any:
    """y as pairs, triplets or quadruplets.

    `n_constraints` is how many to draw from labels, and the most to build from pairs.
    """
    check_option(kind, "kind", _SAMPLERS)
    if not isinstance(y, Constraints):
        return _SAMPLERS[kind](y, n_constraints, random_state=random_state)
    if not converts(y.kind, kind):
        raise ValueError(f"{y.kind.capitalize()} cannot become {kind} without changing meaning.")
    if isinstance(y, Pairs) and kind != "pairs":
        y = _triplets_from_pairs(y, n_constraints, random_state)
    if isinstance(y, Triplets) and kind == "quadruplets":
        y = Quadruplets(y.indices[:, [0, 1, 0, 2]], n_samples=y.n_samples, weights=y.weights)
    return y


def _triplets_from_pairs(pairs: Pairs, limit: int, random_state: Seed) -> Triplets:
    """Each similar pair with each dissimilar pair of the same query; weights multiply."""
    near, far = pairs.select(pairs.similar), pairs.select(~pairs.similar)
    far = far.select(np.argsort(far.indices[:, 0], kind="stable"))
    first, stop = (
        np.searchsorted(far.indices[:, 0], near.indices[:, 0], side) for side in ("left", "right")
    )
    chosen, step = draw_from_ranges(stop - first, limit, make_generator(random_state))
    if not len(chosen):
        raise ValueError(
            "Triplets need a query with both a similar and a dissimilar pair, and these pairs "
            "have none. Add such pairs, or use a learner that takes pairs."
        )
    partners = first[chosen] + step
    return Triplets(
        np.column_stack([near.indices[chosen], far.indices[partners, 1]]),
        n_samples=pairs.n_samples,
        weights=near.weights[chosen] * far.weights[partners],
    )
