"""A non-negative combination of kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_weights

from .base import Metric
from .kernel_pca import check_kernel


class KernelSum(Metric):
    """Σ `weights`[i] · `kernels`[i](x, x').

    Parameters
    ----------
    kernels : sequence of metric objects
        Similarities that take the same items.
    weights : array of shape (n_kernels,), optional
        Not negative; ones by default.

    Examples
    --------
    >>> from similearn.metrics import LinearKernel, RBFKernel
    >>> KernelSum([LinearKernel(), RBFKernel()], [1, 10])([2.0], [2.0])
    14.0
    """

    greater_is_closer = True

    def __init__(self, kernels: Sequence[Metric], weights: Any = None) -> None:
        self.kernels = tuple(map(check_kernel, kernels))
        self.weights = read_only_copy(check_weights(weights, len(self.kernels), "weights"))
        self._terms = [term for term in zip(self.weights, self.kernels, strict=True) if term[0]]
        if not self._terms:
            raise ValueError("KernelSum needs a kernel whose weight is above zero.")
        if len(kinds := {kernel.input_kind for kernel in self.kernels} - {"any"}) > 1:
            raise ValueError(f"The kernels must take the same items, and take {sorted(kinds)}.")
        self._declare(
            symmetric=all(kernel.symmetric for kernel in self.kernels),
            non_negative=all(kernel.non_negative for kernel in self.kernels),
            input_kind=kinds.pop() if kinds else "any",
            _thread_safe=all(kernel._thread_safe for kernel in self.kernels),
        )

    def _check_whole(self, items: Items, name: str) -> Items:
        for kernel in self.kernels:
            items = kernel._check_whole(items, name)
        return items

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        items = self._check_whole(items, "queries" if query else "references")
        return super()._encode(items, info, query=query)

    def _paired(self, queries: Items, references: Items) -> Array:
        return np.sum([w * kernel.paired(queries, references) for w, kernel in self._terms], 0)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return np.sum([w * kernel.pairwise(queries, references) for w, kernel in self._terms], 0)
