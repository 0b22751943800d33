"""What OASIS and AROMA share: triplets, dense matrices, and kernels of the same arguments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
from scipy import sparse

from similearn._kernels.rows import padded, padded_square
from similearn._kernels.simd import aligned_zeros
from similearn._utils.typing import Matrix
from similearn.learners._maps import behind
from similearn.metrics import Bilinear, Metric

from ._base import State, Update, check_dense_model
from ._forms import (
    TripletSimilarity,
    compressed,
)


class DenseBilinearLearner(TripletSimilarity):
    """The state is the matrices that the kernels end with, in their order; the first is M."""

    #: For dense rows, and for sparse ones.
    _kernels: ClassVar[tuple[Callable[..., int], Callable[..., int]]]
    _matrices: ClassVar[tuple[str, ...]]

    def _check_size(self, width: int) -> None:
        n_arrays = 2 + len(self._matrices)
        check_dense_model(type(self).__name__, width, n_arrays, "Use LORETA or HDSL")

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        width, is_sparse = points.shape[1], sparse.issparse(points)
        if is_sparse:
            longest = 2 * np.diff(points.indptr).max()
            arrays = [*compressed(points), np.empty(longest, np.intp), np.empty(longest)]
        else:
            arrays = [padded(points), aligned_zeros(4, width, np.float64)]
        matrices = [(np.array if is_sparse else padded_square)(state[n]) for n in self._matrices]
        kernel, settings = self._kernels[is_sparse], (self._margin, self.alpha_)
        yield lambda tuples, losses: kernel(
            tuples.rows, tuples.weights, losses, *settings, *arrays, *matrices
        )
        state.update(zip(self._matrices, (M[:width, :width] for M in matrices), strict=True))

    def _metric(self, state: State) -> Metric:
        metric = Bilinear(state["matrix"])
        state["matrix"] = metric._matrix  # One copy serves both, in memory and in a file.
        return behind(self.maps_, metric)
