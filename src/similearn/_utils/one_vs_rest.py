"""Several classes as binary problems, each class against the rest."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .typing import Array, Items


class OneVsRestMixin(ClassifierMixin):
    """`predict`, for a classifier whose `decision_function` returns `as_decisions`."""

    classes_: Array
    decision_function: Any

    def predict(self, X: Items, **info: Items) -> Array:
        """The class with the largest decision value."""
        values = self.decision_function(X, **info)
        return self.classes_[
            (values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)
        ]


def class_signs(codes: Array, n_classes: int) -> Array:
    """±1, with a row for each problem. Two classes make one problem, in which the second is +1."""
    positives = np.arange(n_classes)[1:] if n_classes == 2 else np.arange(n_classes)
    return np.where(codes == positives[:, None], 1.0, -1.0)


def as_decisions(values: Array) -> Array:
    """From a column for each problem to scikit-learn's shape, which is flat for two classes."""
    return values[:, 0] if values.shape[1] == 1 else values
