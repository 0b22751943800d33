"""From labels or constraints to the constraints that a learner fits."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_option, warn
from similearn.constraints import Constraints, Pairs, Triplets
from similearn.constraints.checks import require_signs
from similearn.metrics import Euclidean, Metric
from similearn.optim.comparisons import Comparisons
from similearn.search import as_constraints
from similearn.search.listed import closeness
from similearn.search.mining import (
    closest_of_other_classes,
    closest_of_own_class,
    listed_pairs,
    listed_triplets,
)

#: Pairs that share queries make triplets in their product; past this many, they are sampled.
MAX_TRIPLETS_FROM_PAIRS = 500_000
ONE_SIGN = "a triplet is made of a similar and a dissimilar pair"


def count_to_draw(n_rows: int, n_constraints: Any, most: int = 200_000) -> int:
    """The user's count; for "auto", ten for each row, within 2,000 and `most`."""
    is_given = n_constraints != "auto"
    return int(n_constraints if is_given else np.clip(10 * n_rows, 2000, most))


def random_pairs(labels: Labels, n_constraints: Any, random_state: Seed) -> Pairs:
    """Half of them similar."""
    count = count_to_draw(len(labels.order), n_constraints)
    return as_constraints(labels, "pairs", count, random_state)


def mined(
    kind: str,
    points: Matrix,
    labels: Labels,
    n_neighbors: int,
    n_impostors: int,
    n_jobs: Any,
    metric: Metric | None = None,
) -> Any:
    """Pairs or triplets of each row with its closest rows of the same class and of others.

    Each row also gets one row of another class that may be far away. Without those, a metric of
    low rank is free to lay two classes that were never neighbours on top of each other.
    """
    k = int(min(n_neighbors, labels.sizes.max() - 1))
    m = int(min(n_impostors, len(labels.order) - labels.sizes.min()))
    n_constraints = len(labels.order) * (k + m + 1 if kind == "pairs" else k * (m + 1))
    check_memory(
        250 * n_constraints, f"Fitting {n_constraints} {kind}", "Lower n_neighbors or n_impostors"
    )
    # On a grid, equal distances tie in the same way whatever the units of X.
    points = points.copy()
    values = points.data if sparse.issparse(points) else points
    values.round(12, out=values)
    metric = Euclidean() if metric is None else metric
    lengths, near = closest_of_own_class(metric, points, labels, k, n_jobs)
    if np.mean(lengths[near >= 0] == 0) > 0.5:
        warn_of_copies("the learner")
    far = closest_of_other_classes(metric, points, labels, m, n_jobs)
    spread = _across_classes(points, labels)
    spread[(far == spread[:, None]).any(axis=1)] = -1
    return (listed_pairs if kind == "pairs" else listed_triplets)(near, np.c_[far, spread])


def _across_classes(points: Matrix, labels: Labels) -> Array:
    """For each labelled row, a row of another class; a class's rows go round all the others.

    The choice goes by distance from the origin, so it does not depend on the order of the rows.
    """
    rows, n_classes = labels.order, len(labels.classes)
    rows = rows[np.lexsort(((points * points).sum(axis=1)[rows], labels.codes[rows]))]
    own = labels.codes[rows]
    ranks = np.arange(len(rows)) - labels.starts[own]
    other = (own + 1 + ranks % (n_classes - 1)) % n_classes
    partners = np.full(len(labels.codes), -1)
    partners[rows] = rows[labels.starts[other] + ranks % labels.sizes[other]]
    return partners


def squared_lengths(points: Matrix, pairs: Array) -> Array:
    """Of the listed pairs of centred points; zero where they differ only by rounding."""
    squares = closeness(Euclidean(), points, pairs) ** 2
    return squares * (squares > 1e-24 * (points * points).sum() / points.shape[0])


def _coincide(points: Matrix, left: Array, right: Array) -> Array:
    """Where `squared_lengths` is zero. One projection of the points rules out most pairs."""
    direction = np.cos(np.arange(points.shape[1]) ** 1.5)
    shadows = points @ (direction / np.linalg.norm(direction))
    size = np.sqrt((points * points).sum() / points.shape[0])
    alike = ~(abs(shadows[left] - shadows[right]) > 1e-9 * size)
    alike[alike] = squared_lengths(points, np.column_stack([left[alike], right[alike]])) == 0
    return alike


def typical_square(points: Matrix, left: Array, right: Array) -> float:
    """The median squared length of the pairs that have one, which a far row does not sway."""
    squares = squared_lengths(points, np.column_stack([left, right]))
    return float(np.median(squares[squares > 0]))


def curvature_weights(points: Matrix, pairs: Comparisons, unit: float) -> Array:
    """How much each pair bends the loss, if the typical one has a d² of `unit`.

    A pair that is meant to be far, and is very far already, no longer counts for its length.
    """
    squares = squared_lengths(points, np.column_stack([pairs.left, pairs.right]))
    near, far = pairs.pair_weights(+1), pairs.pair_weights(-1)
    return near + far / np.maximum(squares / (10 * unit), 1)


def usable(constraints: Any, points: Matrix, keep: tuple[bool, ...] = ()) -> Any:
    """Without those that have no weight or that no metric can meet; see `usable_pairs`."""
    rows = constraints.indices
    if isinstance(constraints, Pairs):
        return usable_pairs(constraints, _coincide(points, *rows.T), keep)
    a, b, c, d = (rows[:, k] for k in ((0, 1, 0, 2) if rows.shape[1] == 3 else range(4)))
    hopeless = _coincide(points, c, d) | ((a == c) & (b == d)) | ((a == d) & (b == c))
    kept = constraints.select(~hopeless & (constraints.weights > 0))
    cause = "the far pair is at distance zero, or is the near pair again"
    if not kept.n_constraints:
        raise AllSkippedError(
            f"No metric can meet any of the {constraints.kind}: in each, {cause}. "
            "Drop the duplicate rows and the contradictions."
        )
    if hopeless.any():
        warn(f"{hopeless.sum()} {constraints.kind} were skipped: {cause}.")
    return kept


def usable_of_both_signs(
    pairs: Pairs, points: Matrix, name: str, keep: tuple[bool, ...] = ()
) -> Pairs:
    require_signs(pairs, name)
    return still_of_both_signs(usable(pairs, points, keep), name)


def still_of_both_signs(pairs: Pairs, name: str) -> Pairs:
    """Once those of equal items have been dropped."""
    if pairs.similar.all() or not pairs.similar.any():
        lost = "dissimilar" if pairs.similar.all() else "similar"
        raise ValueError(
            f"{name} needs {lost} pairs of items that differ, and each of them joins two equal "
            "items. Drop the duplicate rows, or add other pairs."
        )
    return pairs


def triplets_of_pairs(pairs: Pairs, points: Matrix, name: str, random_state: Seed) -> Triplets:
    """Each usable similar pair with each usable dissimilar pair of the same query."""
    pairs = usable_of_both_signs(pairs, points, name, keep=(True,))
    triplets = as_constraints(pairs, "triplets", MAX_TRIPLETS_FROM_PAIRS, random_state)
    # Contradictory pairs, which have had their warning, make triplets that say nothing.
    says_something = triplets.indices[:, 1] != triplets.indices[:, 2]
    return triplets.select(says_something) if says_something.any() else triplets


def check_bounds(bounds: Any) -> Array | None:
    """(u, v), or None for "auto"."""
    if isinstance(bounds, str):
        check_option(bounds, "bounds", ("auto",))
        return None
    given = np.array(bounds, dtype=np.float64)
    if given.shape != (2,) or not 0 < given[0] <= given[1] < np.inf:
        raise ValueError(f"bounds must be 'auto' or (u, v) with 0 < u <= v; got {bounds}.")
    return given


def rows_used(constraints: Constraints) -> int:
    return int(np.count_nonzero(np.bincount(constraints.indices.ravel())))


class AllSkippedError(ValueError):
    """None of the constraints is usable."""


def usable_pairs(pairs: Pairs, coincide: Array, keep: tuple[bool, ...] = ()) -> Pairs:
    """Drop the pairs that no metric can affect (`coincide`), and warn of doubtful ones.

    Those of a sign in `keep` stay, for a learner in which they still bear on something else.
    """
    left, right = pairs.indices.T
    problems = []
    if n_pairs := np.count_nonzero(left == right):
        problems.append(f"{n_pairs} pairs of an item with itself were skipped")
    if n_pairs := np.count_nonzero(coincide & ~pairs.similar & (left != right)):
        fate = "count only towards the threshold" if False in keep else "were skipped"
        problems.append(f"{n_pairs} dissimilar pairs at distance zero {fate}")
    keys = np.minimum(left, right) * pairs.n_samples + np.maximum(left, right)
    # Sorted by pair and then by sign, a contradiction is an even code and the next number.
    codes = np.sort(2 * keys + pairs.similar)
    if n_both := np.count_nonzero((codes[1:] ^ codes[:-1]) == 1):
        problems.append(f"{n_both} pairs are contradictory: both similar and dissimilar")
    stays = ~coincide | (np.isin(pairs.similar, keep) & (left != right))
    usable = pairs.select(stays & (pairs.weights > 0))
    if not pairs.weights[~coincide].any():
        raise AllSkippedError(
            "Every pair joins two equal items, so no metric can change its distance."
        )
    if problems:
        warn("; ".join(problems) + ".")
    return usable


def warn_of_copies(name: str, parameter: str = "n_neighbors") -> None:
    warn(
        f"Most targets are exact copies of their row, which teach {name} nothing. "
        f"Drop the duplicate rows, or raise {parameter}."
    )
