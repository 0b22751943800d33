"""Non-negative combinations of kernels, and of distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_weights

from .base import Metric
from .kernel_pca import check_kernel


class _WeightedSum(Metric):
    def __init__(self, parts: tuple[Metric, ...], weights: Any, noun: str) -> None:
        self._parts = parts
        self.weights = read_only_copy(check_weights(weights, len(parts), "weights"))
        self._terms = [term for term in zip(self.weights, parts, strict=True) if term[0]]
        if not self._terms:
            raise ValueError(f"{type(self).__name__} needs a {noun} whose weight is above zero.")
        if len(kinds := {part.input_kind for part in parts} - {"any"}) > 1:
            raise ValueError(f"The {noun}s must take the same items, and take {sorted(kinds)}.")
        self._declare(
            symmetric=all(part.symmetric for part in parts),
            non_negative=all(part.non_negative for part in parts),
            triangle_inequality=all(part.triangle_inequality for part in parts),
            input_kind=kinds.pop() if kinds else "any",
            _thread_safe=all(part._thread_safe for part in parts),
        )

    def _check_whole(self, items: Items, name: str) -> Items:
        for part in self._parts:
            items = part._check_whole(items, name)
        return items

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        items = self._check_whole(items, "queries" if query else "references")
        return super()._encode(items, info, query=query)

    def _paired(self, queries: Items, references: Items) -> Array:
        return np.sum([w * part.paired(queries, references) for w, part in self._terms], 0)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return np.sum([w * part.pairwise(queries, references) for w, part in self._terms], 0)


class KernelSum(_WeightedSum):
    """Σ wᵢ kᵢ(x, x'), for the `weights` w and the `kernels` k.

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
        super().__init__(self.kernels, weights, "kernel")


class DistanceSum(_WeightedSum):
    """Σ wᵢ dᵢ(x, x'), for the `weights` w and the `distances` d.

    Parameters
    ----------
    distances : sequence of metric objects
        They take the same items.
    weights : array of shape (n_distances,), optional
        Not negative; ones by default.

    Examples
    --------
    >>> from similearn.metrics import Euclidean, Minkowski
    >>> DistanceSum([Euclidean(), Minkowski(1)], [1, 10])([0, 0], [3, 4])
    75.0
    """

    def __init__(self, distances: Sequence[Metric], weights: Any = None) -> None:
        is_listed = isinstance(distances, Sequence)
        if not is_listed or any(
            not isinstance(d, Metric) or d.greater_is_closer for d in distances
        ):
            raise TypeError(
                "distances must be a list of metric objects under which smaller is closer, such "
                f"as similearn.metrics.Euclidean(); got {distances!r}."
            )
        self.distances = tuple(distances)
        super().__init__(self.distances, weights, "distance")
