"""Several classes as binary problems, each class against the rest."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length

from .labels import encode_labels
from .typing import Array, Items
from .validation import warn


class OneVsRestMixin(ClassifierMixin):
    """`predict` and `score`, for a classifier whose `decision_function` returns `as_decisions`."""

    classes_: Array
    decision_function: Any

    def predict(self, X: Items, **info: Items) -> Array:
        """The class with the largest decision value."""
        winners = _winners(self.decision_function(X, **info))
        return self.classes_[winners]

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        labels = encode_labels(y, getattr(self, "unlabeled_label", None))
        predicted = self.predict(X)
        check_consistent_length(predicted, labels.codes, sample_weight)
        if not len(rows := labels.order):
            raise ValueError("y has no labelled row (all are NaN or None).")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        truth = labels.classes[labels.codes[rows]]
        return float(accuracy_score(truth, predicted[rows], sample_weight=weights))


def class_signs(codes: Array, n_classes: int) -> Array:
    """±1, with a row for each problem. Two classes make one problem, in which the second is +1."""
    positives = np.arange(n_classes)[1:] if n_classes == 2 else np.arange(n_classes)
    return np.where(codes == positives[:, None], 1.0, -1.0)


def as_decisions(values: Array) -> Array:
    """From a column for each problem to scikit-learn's shape, which is flat for two classes."""
    return values[:, 0] if values.shape[1] == 1 else values


def warn_of_one_class(model: Any, decisions: Array, cure: str) -> None:
    """Given the decision values of the training items."""
    if not np.ptp(_winners(decisions)) or np.ptp(decisions, axis=0).max() < 1e-9:
        warn(
            f"{type(model).__name__} has collapsed to one class, which it predicts for every "
            "training item. That is the hinge's optimum under too strong a penalty, or for a rare "
            f"class that overlaps the others. {cure}, or train on fewer items of the large classes."
        )


def _winners(decisions: Array) -> Array:
    return (decisions > 0).astype(int) if decisions.ndim == 1 else decisions.argmax(axis=1)
