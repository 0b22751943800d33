"""Mini-batches of rows, with their labels or the constraints among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array
from similearn.constraints import Pairs

#: An epoch on few rows goes over them again until it has this many batches.
MIN_BATCHES = 8
#: Rows of a class come in groups of this many, so that each has similar rows in its batch.
_GROUP = 4


class Batch(NamedTuple):
    """Either `codes`, or `tuples` of places in `rows`, whose `weights` average 1 over all."""

    rows: Array
    codes: Array | None = None
    tuples: Array | None = None
    weights: Array | None = None
    similar: Array | None = None


def count_batches(y: Any, batch_size: int) -> int:
    """In one pass."""
    return -(-(len(y.order) if isinstance(y, Labels) else y.n_constraints) // batch_size)


def epoch(y: Any, batch_size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Of `Labels`, `batch_size` rows at a time; of constraints, that many of them."""
    n_batches = count_batches(y, batch_size)
    for _ in range(-(-MIN_BATCHES // n_batches)):
        if isinstance(y, Labels):
            for rows in np.array_split(_in_groups(y, rng), n_batches):
                yield Batch(rows, y.codes[rows])
            continue
        weights = y.weights / y.weights.mean()
        for chosen in np.array_split(rng.permutation(y.n_constraints), n_batches):
            rows, places = np.unique(y.indices[chosen], return_inverse=True)
            similar = y.similar[chosen] if isinstance(y, Pairs) else None
            yield Batch(rows, None, places.reshape(len(chosen), -1), weights[chosen], similar)


def _in_groups(labels: Labels, rng: np.random.Generator) -> Array:
    rows = rng.permutation(labels.order)
    rows = rows[np.argsort(labels.codes[rows], kind="stable")]
    begins_group = (np.arange(len(rows)) - labels.starts[labels.codes[rows]]) % _GROUP == 0
    groups = np.cumsum(begins_group) - 1
    return rows[np.argsort(rng.permutation(groups[-1] + 1)[groups], kind="stable")]
