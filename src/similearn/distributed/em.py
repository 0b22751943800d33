"""The shards of a model of edits. Its own fit sums the E-step over them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn.learners._edits import EMLearner, are_equal, similar_pairs
from similearn.learners._paired import Paired

from .shuffle import Shard
from .training import Training


def fit_em(learner: EMLearner, training: Training) -> None:
    learner._check_parameters()
    learner._check_shared_parameters()
    with training.shards() as shards:
        paired = shards.map(_paired, clone(learner)).warned()
        weights = np.array(paired.gather(_weights))
        if not weights[:, 0].any():
            raise ValueError(f"{type(learner).__name__} needs similar pairs, and y gives none.")
        learner._require_edits(weights[:, 1].sum())
        learner._fit_shards(paired.where(weights[:, 0] > 0))


def _paired(shard: Shard, workers: Workers, learner: Any) -> Paired | None:
    if isinstance(pairs := shard.y, Labels) and pairs.sizes.max(initial=0) < 2:
        return None
    items = learner._check_items(shard.items)
    if isinstance(pairs, Labels):
        pairs = learner._pairs_of_labels(items, pairs)
    return Paired(items, shard.rows, similar_pairs(pairs, are_equal(items, pairs.indices)))


def _weights(shard: Paired | None, workers: Workers) -> tuple[float, float]:
    """Of all the pairs, and of those whose items differ."""
    if shard is None:
        return 0, 0
    weights = shard.pairs.weights
    return weights.sum(), weights[~are_equal(shard.items, shard.pairs.indices)].sum()
