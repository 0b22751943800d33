"""Scores and splitters.

Every score is called as `score(model, X, y)`, where the model is a metric object, a fitted
learner or a fitted pipeline. So each also serves as scikit-learn's `scoring=`.
"""

from .alignment import alignment_error
from .distances import stress
from .ordering import comparison_accuracy, pair_auc, triplet_accuracy
from .retrieval import (
    hit_rate_at_k,
    mean_average_precision,
    mean_reciprocal_rank,
    ndcg,
    precision_at_k,
    recall_at_k,
)
from .splitters import ComponentKFold, QueryKFold, constraint_folds, split_constraints

__all__ = [
    "ComponentKFold",
    "QueryKFold",
    "alignment_error",
    "comparison_accuracy",
    "constraint_folds",
    "hit_rate_at_k",
    "mean_average_precision",
    "mean_reciprocal_rank",
    "ndcg",
    "pair_auc",
    "precision_at_k",
    "recall_at_k",
    "split_constraints",
    "stress",
    "triplet_accuracy",
]
