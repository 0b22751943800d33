"""Relevant component analysis."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn.constraints import Pairs
from similearn.learners.mahalanobis import rca

from ._arguments import DEPRECATED, check_rank
from ._util import check_targets
from .base_metric import PointLearner
from .constraints import Constraints

_DEFAULT_CHUNKS = 100


class _RCA(PointLearner):
    n_components: int | None

    def _fit(self, X: Array, chunks: Array) -> Self:
        n_rows = check_rank(self.n_components, X.shape[1])
        X, chunks = X[chunks >= 0], chunks[chunks >= 0]
        y: Any = chunks
        if len(np.unique(chunks)) == 1:  # As labels, one class would be refused.
            y = Pairs(np.c_[np.zeros(len(X) - 1, int), 1 : len(X)], True, n_samples=len(X))
        self._adopt(rca.RCA(n_components=self.n_components, alpha=0).fit(X, y), n_rows)
        if n_rows == X.shape[1]:
            self.components_ = linalg.polar(self.components_)[1]
        return self


@dataclass(eq=False, repr=False)
class RCA(_RCA):
    """`similearn.RCA` without shrinkage, unless the chunks' scatter is singular."""

    n_components: int | None = None
    preprocessor: Any = None

    @all_or_nothing
    def fit(self, X: Any, chunks: Any) -> Self:
        """Learn from points and the number of each one's chunk, or -1."""
        X = self._points_to_fit(X)
        return self._fit(X, check_targets(chunks, X).astype(int))


@dataclass(eq=False, repr=False)
class RCA_Supervised(_RCA):
    """`RCA` on chunks drawn from labels. Where the default 100 are too many, it takes all."""

    _renamed: ClassVar = {"num_chunks": "n_chunks"}

    n_components: int | None = None
    n_chunks: int = _DEFAULT_CHUNKS
    chunk_size: int = 2
    preprocessor: Any = None
    random_state: Seed = None
    num_chunks: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        X, n_chunks = self._points_to_fit(X), self.n_chunks
        constraints = Constraints(check_targets(y, X))
        if n_chunks == _DEFAULT_CHUNKS:
            n_chunks = min(n_chunks, constraints._most_chunks(self.chunk_size) or 1)
        chunks = constraints.chunks(n_chunks, self.chunk_size, self.random_state)
        return self._fit(X, chunks)
