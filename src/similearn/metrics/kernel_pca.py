"""The kernel PCA map, which makes any linear method a kernel method (the book's 5.1.1)."""

from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from similearn._utils.frozen import read_only_copy
from similearn._utils.items import count, plain, take
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_vectors, warn

from .base import Metric
from .maps import FeatureMap

# An axis whose variance is below this share of the kernel's values is rounding error.
_NEGLIGIBLE = 1e-12


class KernelPCAMap(FeatureMap):
    """Coordinates along orthonormal axes of a kernel's feature space; build it with `spanning`.

    An item x becomes k(x, `landmarks`) @ `coefficients` - `offset`.

    Examples
    --------
    >>> from similearn.metrics import PolynomialKernel
    >>> X = [[0.0], [1.0], [2.0]]
    >>> features = KernelPCAMap.spanning(PolynomialKernel(), X, centre=False).transform(X)
    >>> np.allclose(features @ features.T, PolynomialKernel().pairwise(X))
    True
    """

    def __init__(self, kernel: Metric, landmarks: Items, coefficients: Any, offset: Any) -> None:
        self.kernel = check_kernel(kernel)
        vectors = kernel.input_kind == "vector"
        self.landmarks = read_only_copy(check_vectors(landmarks)) if vectors else plain(landmarks)
        self.coefficients = read_only_copy(check_vectors(coefficients, "coefficients"))
        self.offset = read_only_copy(check_vectors([offset], "offset")[0])
        if self.coefficients.shape != (count(landmarks), len(self.offset)):
            raise ValueError(
                "coefficients needs a row for each landmark, a column for each offset."
            )
        self.n_outputs = len(self.offset)
        vars(self).update(input_kind=kernel.input_kind)

    @classmethod
    def spanning(
        cls,
        kernel: Metric,
        landmarks: Items,
        *,
        n_components: int | None = None,
        centre: bool = True,
    ) -> Self:
        """The principal axes of the landmarks, by falling variance.

        The map is exact on the landmarks, and projects other items on their span. With a sample of
        the items as landmarks, that is the Nyström approximation.

        Parameters
        ----------
        kernel : metric object
            A symmetric similarity. Where it is not positive semi-definite, the negative part is
            dropped with a warning.
        landmarks : collection of items
        n_components : int, optional
            The most axes to keep.
        centre : bool, default=True
            Put the origin at the landmarks' mean. That keeps distances, but not inner products.
        """
        check_kernel(kernel)
        most = None if n_components is None else check_count(n_components, "n_components")
        n = count(landmarks)
        check_memory(40 * n**2, f"Kernel PCA of {n} landmarks", "Use fewer landmarks")
        gram = kernel.pairwise(landmarks)
        if abs(gram - gram.T).max() > 1e-6 * abs(gram).max():
            raise ValueError(f"A kernel must be a symmetric similarity, and {kernel!r} is not.")
        floor = _NEGLIGIBLE * n * abs(gram).max()
        means = gram.mean(axis=0) if centre else np.zeros(n)
        spectrum, axes = linalg.eigh(gram - means - means[:, None] + means.mean(), driver="evd")
        if spectrum[-1] <= floor:
            raise ValueError(f"{kernel!r} cannot tell the items apart: its values do not vary.")
        if spectrum[0] < -max(1e-6 * spectrum[-1], floor):
            warn(f"{kernel!r} is not positive semi-definite here. Its negative part is dropped.")
        kept = np.flatnonzero(spectrum > floor)[::-1][:most]
        axes = axes[:, kept]
        # A fixed sign makes runs repeat.
        axes *= np.sign(axes[abs(axes).argmax(axis=0), np.arange(len(kept))])
        coefficients = (axes - centre * axes.mean(axis=0)) / np.sqrt(spectrum[kept])
        return cls(kernel, landmarks, coefficients, means @ coefficients)

    def transform(self, items: Items) -> Array:
        items = self.kernel._check_whole(items, "X")
        shape = count(items), len(self.offset)
        check_memory(
            8 * shape[0] * shape[1],
            f"{shape[1]} kernel features of {shape[0]} items",
            "Use fewer landmarks",
        )
        features = np.empty(shape)
        for rows in row_blocks(shape[0], len(self.coefficients)):
            block = take(items, rows)
            if sparse.issparse(block) and not sparse.issparse(self.landmarks):
                block = block.toarray()  # Which is faster, and gives the same digits.
            values = self.kernel.pairwise(block, self.landmarks)
            features[rows] = values @ self.coefficients - self.offset
        return features


def check_kernel(kernel: Any) -> Metric:
    if not (isinstance(kernel, Metric) and kernel.greater_is_closer):
        raise ValueError(
            "kernel must be a metric object that is a symmetric similarity, such as "
            f"similearn.metrics.RBFKernel(); got {kernel!r}. Wrap a function in FunctionMetric, "
            "with greater_is_closer=True."
        )
    return kernel
