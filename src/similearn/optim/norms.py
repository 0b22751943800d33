"""Matrix norms, each with its dual and its proximal map."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from similearn._utils.typing import Array

from .projections import shrink_entries, shrink_rows, shrink_singular_values, shrink_whole


class Norm(NamedTuple):
    """An ℓp norm of the `sizes` of a matrix's parts, for p = `order`."""

    sizes: Callable[[Array], Array]
    order: int
    shrink: Callable[[Array, float], Array]

    def of(self, matrix: Array) -> float:
        return float(np.linalg.norm(self.sizes(matrix), self.order))

    def dual(self, matrix: Array) -> float:
        return float(np.linalg.norm(self.sizes(matrix), np.inf if self.order == 1 else 2))


FROBENIUS = Norm(np.ravel, 2, shrink_whole)
L1 = Norm(np.ravel, 1, shrink_entries)
L21 = Norm(
    lambda matrix: np.linalg.norm(matrix, axis=0),
    1,
    lambda matrix, amount: shrink_rows(matrix.T, amount).T,
)
TRACE = Norm(np.linalg.svdvals, 1, shrink_singular_values)
