"""What the online distances have in common, and what the online similarities have."""

import numpy as np
from scipy import linalg, sparse

from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_real, is_auto
from similearn.learners._embedding import Embedding, fix_signs
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._maps import Maps, distance_map, similarity_maps
from similearn.metrics import ColumnMap, Mahalanobis

from ._base import OnlineLearner, check_dense_model

DENSE_DIFFERENCES = "each update is a dense d x d matrix, whatever the rows"
FAR_ROWS = "the length of its steps is set by the spread of all the rows"
WIDE = "its model is a dense d x d matrix, and the span of a stream is not known in advance"


class OnlineDistance(Embedding, OnlineLearner):
    """Learns a Mahalanobis distance from pairs, on points of which two are typically 1 apart."""

    _kind = "pairs"
    _sparse_alternative = "Use StochasticMetric with a low rank or a diagonal"

    def _fit_maps(self, X: Matrix, *, as_given: bool) -> Maps:
        return () if as_given else (distance_map(X, self.scale),)

    def _identity(self, points: Matrix) -> Array:
        check_dense_model(type(self).__name__, points.shape[1], 8, self._sparse_alternative)
        return np.eye(points.shape[1])

    def _distance_of(self, matrix: Array) -> Mahalanobis:
        return Mahalanobis(factor=fix_signs(symmetric_root(matrix) * column_scales(self.maps_)))


class OnlineSimilarity(InnerProductEmbedding, OnlineLearner):
    """Learns a similarity on rows of length 1."""

    def _fit_maps(self, X: Matrix, *, as_given: bool) -> Maps:
        return similarity_maps(X, self.scale, as_given=as_given)


class TripletSimilarity(OnlineSimilarity):
    """Its loss is [margin - xᵀM(near - far)]₊."""

    _kind = "triplets"

    margin: float | str

    def _check_parameters(self) -> None:
        if not is_auto(self.margin, "margin"):
            check_real(self.margin, "margin", closed="neither")

    @property
    def _margin(self) -> float:
        """Cosines seldom differ by 1, and to reach that M would have to forget its start."""
        return float((0.3 if self.maps_ else 1) if self.margin == "auto" else self.margin)


def symmetric_root(matrix: Array) -> Array:
    """Of all the factors of M, one that moves little when M does."""
    values, axes = linalg.eigh(matrix, driver="evd")
    return (axes * np.sqrt(np.maximum(values, 0))) @ axes.T


def compressed(points: Matrix) -> tuple[Array, Array, Array]:
    """The data, sorted indices and offsets of the rows, in the types that the kernels take."""
    table = sparse.csr_array(points, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    return table.data, table.indices.astype(np.intp), table.indptr.astype(np.intp)


def column_scales(maps: Maps) -> Array | float:
    """What a distance keeps of its maps: it ignores shifts, and only learning clips far entries."""
    return maps[0].scales if maps and isinstance(maps[0], ColumnMap) else 1.0
