"""What metric-learn's estimators share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.typing import Array, Matrix
from similearn.metrics import Mahalanobis
from similearn.optim.projections import triangular_factor

from ._arguments import DEPRECATED, is_deprecated, warn_of_new_name
from ._util import Preprocessor, check_points, check_preprocessor, check_tuples


class BaseMetricLearner(BaseEstimator, ABC):
    """An estimator that measures pairs. As a dataclass, its fields are its arguments."""

    #: From an argument's old name to its new one.
    _renamed: ClassVar[dict[str, str]] = {}
    preprocessor_: Preprocessor

    def __init__(self, preprocessor: Any = None) -> None:
        self.preprocessor = preprocessor

    def __post_init__(self) -> None:
        for old, new in self._renamed.items():
            if not is_deprecated(value := getattr(self, old)):
                warn_of_new_name(old, new)
                setattr(self, new, value)
                setattr(self, old, DEPRECATED)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. An old name sets the new one."""
        super().set_params(**params)
        self.__post_init__()
        return self

    @abstractmethod
    def pair_distance(self, pairs: Any) -> Array:
        """The distance of each pair, not squared."""

    @abstractmethod
    def get_metric(self) -> Callable[..., float]:
        """A function of two points."""

    def pair_score(self, pairs: Any) -> Array:
        """Minus the distance of each pair."""
        return -self.pair_distance(pairs)

    def score_pairs(self, pairs: Any) -> Array:
        """The old name of `pair_distance`."""
        warnings.warn(
            "score_pairs is deprecated: use pair_distance, which it equals, or pair_score.",
            FutureWarning,
            stacklevel=2,
        )
        return self.pair_distance(pairs)

    def _points_to_fit(self, X: Any) -> Array:
        self.preprocessor_ = check_preprocessor(self.preprocessor)
        return check_points(X, self.preprocessor_)

    def _tuples_to_fit(self, tuples: Any, size: int) -> Array:
        self.preprocessor_ = check_preprocessor(self.preprocessor)
        return check_tuples(tuples, size, self.preprocessor_)


class MetricTransformer(ABC):
    """An estimator that maps points to where its metric is the Euclidean distance."""

    @abstractmethod
    def transform(self, X: Any) -> Array: ...


class MahalanobisMixin(BaseMetricLearner, MetricTransformer):
    """An estimator whose distance is ‖Lx - Lx'‖, where L is `components_`."""

    components_: Array

    def transform(self, X: Any) -> Array:
        """X Lᵀ. X may be sparse, or with a preprocessor a list of identifiers."""
        check_is_fitted(self, "components_")
        return self._mapped(check_points(X, self.preprocessor_, takes_sparse=True))

    def pair_distance(self, pairs: Any) -> Array:
        """The distance of each pair, not squared."""
        return self._distances(pairs, [(0, 1)])[0]

    def get_metric(self) -> Callable[..., float]:
        """`f(u, v, squared=False)`, which no later fit changes. It can be pickled."""
        check_is_fitted(self, "components_")
        return _Distance(self.components_.copy())

    def get_mahalanobis_matrix(self) -> Array:
        """M = LᵀL."""
        check_is_fitted(self, "components_")
        return self.components_.T @ self.components_

    @property
    def metric_(self) -> Mahalanobis:
        """The same distance, for similearn's searches and tasks, and for `similearn.save`."""
        return Mahalanobis(factor=self.components_)

    def _mapped(self, X: Matrix) -> Array:
        if X.shape[1] != (width := self.components_.shape[1]):
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {width} "
                "features as input."
            )
        return np.asarray(X @ self.components_.T)

    def _distances(self, tuples: Any, places: list[tuple[int, int]]) -> list[Array]:
        """For each two places in a tuple."""
        check_is_fitted(self, "components_")
        tuples = check_tuples(tuples, 1 + max(map(max, places)), self.preprocessor_)
        return [
            np.linalg.norm(self._mapped(tuples[:, a] - tuples[:, b]), axis=1) for a, b in places
        ]

    def _adopt(self, learner: Any, n_rows: int | None = None, before: Array | None = None) -> Self:
        """Take a fitted learner's L as `n_rows` rows; by default, as Cholesky's factor of M.

        `before` is a map that its points had been through.
        """
        factor = learner.components_ if before is None else learner.components_ @ before
        width = self.n_features_in_ = factor.shape[1]
        factor = np.pad(factor, [(0, (n_rows or width) - len(factor)), (0, 0)])
        if n_rows is None:
            factor = triangular_factor(factor)
            factor = factor * np.where(factor.diagonal() < 0, -1, 1)[:, None] + 0.0
        self.components_ = factor
        if hasattr(self, "max_iter"):
            self.n_iter_ = int(learner.n_iter_)
        return self


class PointLearner(TransformerMixin, MahalanobisMixin):
    """Fitted on points."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@dataclass(frozen=True, eq=False)
class _Distance:
    factor: Array

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        u, v = (np.atleast_1d(np.squeeze(np.asarray(point, np.float64))) for point in (u, v))
        if not u.shape == v.shape == self.factor.shape[1:]:
            raise ValueError(f"u and v must be vectors of {self.factor.shape[1]} features.")
        image = self.factor @ (u - v)
        return image @ image if squared else np.sqrt(image @ image)
