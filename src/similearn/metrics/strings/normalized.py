"""String kernels that can be divided by each string's value with itself."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from similearn._utils.items import concatenate
from similearn._utils.typing import Array, Items

from .alphabet import Strings
from .base import StringMetric


class Measured:
    """Encoded strings, each with its value against itself if the kernel needs that."""

    def __init__(self, strings: Strings, own: Array) -> None:
        self.strings, self.own, self.shape = strings, own, strings.shape

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.strings[rows], self.own[rows])

    def _stack_with(self, parts: Sequence[Self]) -> Self:
        strings, own = zip(*((part.strings, part.own) for part in parts), strict=True)
        return type(self)(concatenate(strings), np.concatenate(own))


class NormalizableKernel(StringMetric):
    """With `normalize`, k(x, y) / sqrt(k(x, x) k(y, y)), or zero for a string with no features."""

    greater_is_closer = True
    normalize: bool

    @abstractmethod
    def _raw_paired(self, queries: Strings, references: Strings) -> Array: ...

    @abstractmethod
    def _raw_pairwise(self, queries: Strings, references: Strings) -> Array: ...

    def _finish(self, raw: Array, own_query: Array, own_reference: Array) -> Array:
        if not self.normalize:
            return raw
        norms = np.sqrt(own_query) * np.sqrt(own_reference)
        return np.minimum(raw / np.where(norms > 0, norms, np.inf), 1.0)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Measured:
        strings = super()._encode(items, info, query=query)
        own = self._raw_paired(strings, strings) if self.normalize else np.zeros(len(strings))
        return Measured(strings, self._checked(own))

    def _paired(self, queries: Measured, references: Measured) -> Array:
        raw = self._raw_paired(queries.strings, references.strings)
        return self._finish(raw, queries.own, references.own)

    def _pairwise(self, queries: Measured, references: Measured) -> Array:
        raw = self._raw_pairwise(queries.strings, references.strings)
        return self._finish(raw, queries.own[:, None], references.own)
