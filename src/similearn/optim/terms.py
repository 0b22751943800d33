"""The terms whose sum is a convex objective in M.

A *point* stands for M: it is a factor L, with M = LᵀL, or a vector of non-negative weights of
fixed rank-one matrices, or for an M that is not constrained the vector of its entries. A *slope* is
a gradient in M itself, or in that vector.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from similearn._utils.typing import Array


class Tangent(NamedTuple):
    """At any M', the term is at least `value` - `slack` + ⟨`slope`, M' - M⟩."""

    value: float
    slope: Array
    slack: float = 0.0


class Term(ABC):
    """A loss or a penalty. One with corners is minimised through a smooth stand-in."""

    @abstractmethod
    def __call__(self, point: Array) -> tuple[float, Array]:
        """The value as minimised, and its gradient in the point."""

    @abstractmethod
    def tangent(self, point: Array) -> Tangent:
        """The exact value, and a linear bound from below."""

    def exact(self, point: Array) -> tuple[float, float]:
        """The `value` and `slack` of the tangent, whose slope may be too large to form."""
        return self(point)[0], 0.0

    def advance(self, point: Array) -> None:  # noqa: B027  (a smooth term has nothing to do)
        """Move the stand-in, so that its minimum comes closer to the exact one."""

    def sharpen(self) -> None:  # noqa: B027
        """Make the stand-in closer to the exact term, and harder to minimise."""

    def sparsify(self, point: Array) -> Array:
        """The point with the exact zeros that the stand-in only comes close to."""
        return point


def inner(slope: Array, point: Array) -> float:
    """⟨slope, M⟩."""
    return float(slope @ point if point.ndim == 1 else np.vdot(point @ slope, point))
