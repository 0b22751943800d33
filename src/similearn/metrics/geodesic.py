"""The geodesic distance between histograms under the Fisher information."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_weights

from .histogram import HistogramMetric, as_shares
from .mahalanobis import Euclidean
from .matrices import scale_columns


class FisherGeodesic(HistogramMetric):
    """arccos Σ √(F(x)ᵢ F(x')ᵢ), where F(x) = w∘x / wᵀx. It lies between 0 and π/2.

    Parameters
    ----------
    weights : array of shape (n_bins,), optional
        w, above zero; ones by default.

    Examples
    --------
    >>> round(FisherGeodesic()([1, 0], [3, 3]) / np.pi, 9)
    0.25
    """

    symmetric = triangle_inequality = True

    def __init__(self, weights: Any = None) -> None:
        if weights is not None:
            weights = read_only_copy(check_weights(weights, max(1, np.size(weights)), "weights"))
            if not weights.all():
                raise ValueError("weights must be above zero, or a histogram could become empty.")
        self.weights = weights

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        """√F(x), on the unit sphere. The chord gives small angles exactly, as arccos does not."""
        shares = super()._encode(items, info, query=query)
        if self.weights is not None:
            self._check_width(shares, len(self.weights))
            shares = as_shares(scale_columns(shares, self.weights))
        return shares.sqrt() if sparse.issparse(shares) else np.sqrt(shares)

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return _arc(Euclidean()._paired(queries, references))

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return _arc(Euclidean()._pairwise(queries, references))

    def _push_best(self, *search: Any) -> None:
        Euclidean()._push_best(*search)

    def _values_of_keys(self, keys: Array) -> Array:
        return _arc(np.sqrt(keys))


def _arc(chords: Array) -> Array:
    return 2 * np.arcsin(chords / 2)
