"""An extended cosine whose matrix is that of the reference's class."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors, check_weights

from ._names import check_names, named_parts
from .inner_product import _InnerProduct
from .maps import SphereMap
from .matrices import check_factors, to_dense


class ClassCosine(_InnerProduct):
    """xᵀ M_c x' / (‖x‖ ‖x'‖), where c is the class of the reference x'.

    M_c is s_c (I + Σⱼ g_cj u_cj u_cjᵀ), and is never formed, so sparse rows stay sparse.

    Parameters
    ----------
    axes : array of shape (m, r, d)
        The u.
    gains : array of shape (m, r)
        The g.
    scales : array of shape (m,)
        The s.
    centroids : array of shape (m, d)
        A reference whose class is not given takes that of the centroid most similar to it.
    names : sequence of length m, optional
        With these, `reference_info` may give each reference's class.

    Examples
    --------
    >>> metric = ClassCosine([[[1, 0]], [[0, 1]]], [[1], [3]], [1, 1], np.eye(2))
    >>> metric([2, 0], [5, 0]), metric([0, 2], [0, 5])
    (2.0, 4.0)
    """

    _info_is_optional = True

    def __init__(
        self, axes: Any, gains: Any, scales: Any, centroids: Any, *, names: Any = None
    ) -> None:
        self.axes = check_factors(axes)
        n_classes, rank, width = self.axes.shape
        self.gains, self.centroids = (
            read_only_copy(to_dense(check_vectors(given, name)).astype(np.float64))
            for given, name in ((gains, "gains"), (centroids, "centroids"))
        )
        if (self.gains.shape, self.centroids.shape) != ((n_classes, rank), (n_classes, width)):
            raise ValueError("gains and centroids must match the shape of axes.")
        self.scales = read_only_copy(check_weights(scales, n_classes, "scales"))
        self.names = check_names(names, n_classes)
        units = SphereMap().transform(self.centroids)
        images = np.einsum("cjd,cd->cj", self.axes, units) * self.gains
        self._pulls = self.scales[:, None] * (units + np.einsum("cj,cjd->cd", images, self.axes))

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        """(x, every uᵀx) for a query; for a reference, s times (x', its own class's g uᵀx')."""
        vectors, (n_classes, rank, width) = (
            super()._encode(items, None, query=query),
            self.axes.shape,
        )
        self._check_width(vectors, width)
        units = SphereMap().transform(vectors)
        images = units @ self.axes.reshape(-1, width).T
        if not query:
            classes = self._classes(units, info)
            is_own = classes[:, None] == np.arange(n_classes).repeat(rank)
            images *= is_own * self.gains.ravel() * self.scales[classes, None]
            units = sparse.diags_array(self.scales[classes]) @ units
        if sparse.issparse(units):
            return sparse.hstack([units, sparse.csr_array(images)], format="csr")
        return np.hstack([units, images])

    def _classes(self, units: Matrix, info: Items) -> Array:
        named = named_parts(self.names, info, units.shape[0], "reference")
        return np.where(named < 0, (units @ self._pulls.T).argmax(axis=1), named)
