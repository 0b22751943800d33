"""The columns of X that vary, at a size that suits a solver, and the way back to X."""

import numpy as np
from scipy import sparse

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn.learners._embedding import fix_signs
from similearn.learners._maps import distance_map, standardiser
from similearn.learners.mahalanobis._space import along_principal_axes
from similearn.metrics import ColumnMap


class Columns:
    """`points`: the columns `used` of X, times `scales`, with typical rows at distance 1.

    Sparse rows stay sparse. Multiplied by `unit`, distances are those of X, or under
    `scale="auto"` of the standardised X. Unless `exact`, wild entries are clipped. A column that
    `keep` marks is used even if it is constant.
    """

    def __init__(
        self, X: Matrix, scale: str | None, *, exact: bool, keep: Array | None = None
    ) -> None:
        columns = distance_map(X, scale)
        if exact:
            columns = ColumnMap(columns.scales, centre=columns.centre)
        points = columns.transform(X)
        varies = abs(points).sum(axis=0) > 0
        self.width, self.used = (
            X.shape[1],
            np.flatnonzero(varies if keep is None else varies | keep),
        )
        self.points, self.scales = points[:, self.used], columns.scales[self.used]
        if not sparse.issparse(X):
            self.points = np.ascontiguousarray(self.points)
        self.plain_scales = np.ones(self.width) if scale is None else standardiser(X).scales
        self.unit = float(self.plain_scales.max() / columns.scales.max())
        #: The rounding error of each column of `points`.
        self.rounding = np.finfo(X.dtype).eps * abs(X).mean(axis=0)[self.used] * self.scales

    def widen(self, vectors: Array) -> Array:
        """From a row for each used column to a row for each column of X."""
        check_memory(
            32 * self.width * vectors.shape[1],
            f"A model of {vectors.shape[1]} directions among {self.width} features",
            "Ask for fewer, or reduce the features with PCA",
        )
        wide = np.zeros((self.width, vectors.shape[1]))
        wide[self.used] = vectors
        return wide

    def components(self, factor: Array, n_components: float | None) -> Array:
        """The same map on X, along the leading principal axes of the embedding.

        Rows of zeros make up a count that is more than the factor has.
        """
        factor, n_rows = along_principal_axes(self.points, factor, n_components)
        factor = np.pad(fix_signs(factor * self.scales), [(0, n_rows - len(factor)), (0, 0)])
        return self.widen(factor.T).T
