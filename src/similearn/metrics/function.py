"""A metric from a plain function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.typing import Array, Items

from .base import Metric


class FunctionMetric(Metric):
    """`function(query, reference)` on items of any kind, called once for each pair.

    It cannot be saved in a model file, which holds no code.

    Examples
    --------
    >>> shared = FunctionMetric(lambda a, b: len(set(a) & set(b)), greater_is_closer=True)
    >>> shared.pairwise(["cat"], ["cart", "dog"]).tolist()
    [[3.0, 0.0]]
    """

    _thread_safe = False

    def __init__(
        self, function: Callable[[Any, Any], float], *, greater_is_closer: bool = False
    ) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable; got {function!r}.")
        self.function = function
        self._declare(greater_is_closer=bool(greater_is_closer))

    def _encode(self, items: Items, info: Items, *, query: bool) -> list[Any]:
        if sparse.issparse(items):
            return list(sparse.csr_matrix(items))
        return list(np.asarray(items) if hasattr(items, "shape") else items)

    def _paired(self, queries: Items, references: Items) -> Array:
        return np.array([self.function(a, b) for a, b in zip(queries, references, strict=True)])

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return np.array([[self.function(a, b) for b in references] for a in queries])
