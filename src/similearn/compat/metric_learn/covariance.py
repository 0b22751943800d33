"""The inverse covariance."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import Tags

from similearn._utils.fitting import all_or_nothing
from similearn.learners.mahalanobis import covariance

from .base_metric import PointLearner


@dataclass(eq=False, repr=False)
class Covariance(PointLearner):
    """`similearn.Covariance` without shrinkage: M is the pseudo-inverse of the covariance."""

    preprocessor: Any = None

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from points. y is ignored."""
        return self._adopt(covariance.Covariance(alpha=0, scale=None).fit(self._points_to_fit(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags
