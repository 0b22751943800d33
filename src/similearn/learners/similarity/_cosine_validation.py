"""Items set aside, on which a learner of a cosine chooses its penalty or when to stop."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Matrix
from similearn.constraints import Constraints, Pairs
from similearn.metrics import Cosine
from similearn.search.index import ReferenceIndex
from similearn.search.listed import closeness

#: With fewer, the held-out loss is too noisy to stop on.
MIN_HELD_OUT_QUERIES = 50
_MAX_SCORED_ROWS, _NEIGHBOURS = 500, 5


def hold_out_queries(
    comparisons: Constraints, share: float | None, rng: np.random.Generator
) -> tuple[Constraints, Constraints | None]:
    """Those that no held-out query appears in, and those that begin with one, if enough do."""
    rows = comparisons.indices
    queries = np.unique(rows[:, 0])
    if (count := round((share or 0) * len(queries))) < MIN_HELD_OUT_QUERIES:
        return comparisons, None
    is_held = np.isin(rows, rng.choice(queries, count, replace=False))
    if is_held.any(axis=1).all():
        return comparisons, None
    return comparisons.select(~is_held.any(axis=1)), comparisons.select(is_held[:, 0])


def hold_out_items(
    points: Matrix, pairs: Pairs, labels: Labels | None, direction: Array
) -> tuple[Pairs, Callable[[Array], float]] | None:
    """The pairs without a fifth of the items, and a score of L on those; None if pairs are too few.

    The items are every fifth along `direction`, so they do not depend on the order of the rows.
    """
    held = np.argsort((points @ direction).round(9), kind="stable")[2::5]
    is_held = np.isin(pairs.indices, held).any(axis=1)
    training, unseen = pairs.select(~is_held), pairs.select(is_held)
    if any(part.similar.all() or not part.similar.any() for part in (training, unseen)):
        return None

    def auc(factor: Array) -> float:
        cosines = closeness(Cosine(), points @ factor.T, unseen.indices)
        return roc_auc_score(unseen.similar, cosines.round(12), sample_weight=unseen.weights)

    if labels is None:
        return training, auc
    rest = np.setdiff1d(np.arange(points.shape[0]), held)
    queries, codes = held[:: -(-len(held) // _MAX_SCORED_ROWS)], labels.codes

    def agreement(factor: Array) -> float:
        """Unlike the AUC, it falls when a few classes merge."""
        images = points @ factor.T
        index = ReferenceIndex(Cosine(), images[rest])
        found = index.best(images[queries], min(_NEIGHBOURS, len(rest)), n_jobs=1)[1]
        return float(np.mean(codes[rest[found]] == codes[queries, None]))

    return training, agreement
