"""Random constraints from class labels, in time and memory that do not grow as n²."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_count, check_real
from similearn.constraints import Pairs, Quadruplets, Triplets

SAMPLED_ROWS = 50_000


def sample_pairs(
    y: Any,
    n_constraints: int,
    *,
    similar_share: float = 0.5,
    unlabeled_label: Any = None,
    random_state: Seed = None,
) -> Pairs:
    """Distinct pairs, drawn uniformly from those within a class and those across classes.

    Parameters
    ----------
    y : array of shape (n_samples,)
        Class labels. Unlabelled rows (None, NaN, `pd.NA`) are never drawn.
    n_constraints : int
        How many pairs. A sign that has fewer pairs than its share gives all that it has.
    similar_share : float, default=0.5
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1.
    random_state : int, RandomState or None

    Returns
    -------
    Pairs
        Over the rows of y as given.
    """
    labels, rng = _prepare(y, n_constraints, unlabeled_label, random_state)
    n_similar = round(n_constraints * check_real(similar_share, "similar_share", 0, 1, "both"))
    similar = draw_pairs(labels, n_similar, rng, similar=True)
    dissimilar = draw_pairs(labels, n_constraints - n_similar, rng, similar=False)
    signs = np.repeat([True, False], [len(similar), len(dissimilar)])
    return Pairs(np.vstack([similar, dissimilar]), signs, n_samples=len(labels.codes))


def sample_triplets(
    y: Any, n_constraints: int, *, unlabeled_label: Any = None, random_state: Seed = None
) -> Triplets:
    """Independent triplets: a random anchor, a row of its class, and a row of another.

    The arguments are those of `sample_pairs`. A triplet may be drawn twice.
    """
    labels, rng = _prepare(y, n_constraints, unlabeled_label, random_state)
    return Triplets(TripletSampler(labels).draw(n_constraints, rng), n_samples=len(labels.codes))


class TripletSampler:
    """Draws independent triplets, each in a time that does not depend on the number of rows."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self._codes = labels, labels.codes[labels.order]
        self._anchors = np.flatnonzero(labels.sizes[self._codes] > 1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """The rows (anchor, near, far), of shape (count, 3)."""
        labels, anchor = self._labels, rng.choice(self._anchors, count)
        codes = self._codes[anchor]
        start, size = labels.starts[codes], labels.sizes[codes]
        near = start + rng.integers(size - 1)
        far = rng.integers(len(self._codes) - size)
        places = np.column_stack([anchor, near + (near >= anchor), far + size * (far >= start)])
        return labels.order[places]


def sample_quadruplets(
    y: Any, n_constraints: int, *, unlabeled_label: Any = None, random_state: Seed = None
) -> Quadruplets:
    """Quadruplets that set a random similar pair against a random dissimilar pair.

    The arguments are those of `sample_pairs`. Pairs recur only when there are too few.
    """
    labels, rng = _prepare(y, n_constraints, unlabeled_label, random_state)
    halves = [
        rng.permutation(np.resize(draw_pairs(labels, n_constraints, rng, sign), (n_constraints, 2)))
        for sign in (True, False)
    ]
    return Quadruplets(np.hstack(halves), n_samples=len(labels.codes))


def make_generator(random_state: Seed) -> np.random.Generator:
    """A `Generator`, which unlike `RandomState` draws distinct numbers without listing them all."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def repeatable_generator(random_state: Seed) -> np.random.Generator:
    """The same each time without a seed, so that a sampled fit repeats as an exact one does."""
    return make_generator(0 if random_state is None else random_state)


def sampled_rows(n_rows: int) -> Array:
    """Those that the scaling of a large X is read from. They depend on their number alone."""
    if n_rows <= SAMPLED_ROWS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLED_ROWS, replace=False))


def _prepare(
    y: Any, n_constraints: int, unlabeled_label: Any, random_state: Seed
) -> tuple[Labels, np.random.Generator]:
    check_count(n_constraints, "n_constraints")
    labels = y if isinstance(y, Labels) else encode_labels(y, unlabeled_label)
    labels.require_contrast()
    return labels, make_generator(random_state)


def draw_pairs(labels: Labels, wanted: int, rng: np.random.Generator, similar: bool) -> Array:
    """In class order, each row's later partners of one sign are a range, so pairs have numbers."""
    places = np.arange(len(labels.order))
    class_stop = labels.starts[labels.codes[labels.order] + 1]
    first, stop = (places + 1, class_stop) if similar else (class_stop, len(places))
    left, step = draw_from_ranges(stop - first, wanted, rng)
    pairs = labels.order[np.column_stack([left, first[left] + step])]
    return rng.permuted(pairs, axis=1)  # Or the query would always be of the earlier class.


def draw_from_ranges(sizes: Array, wanted: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Up to `wanted` distinct (range, place within it), uniformly; all if there are no more."""
    ends = np.cumsum(sizes, dtype=np.int64)
    total = int(ends[-1]) if len(ends) else 0
    numbers = np.arange(total) if total <= wanted else rng.choice(total, wanted, replace=False)
    ranges = np.searchsorted(ends, numbers, side="right")
    return ranges, numbers - (ends - sizes)[ranges]
