"""Constraints on the points of a space, as the regularised fit uses them."""

from typing import Protocol

import numpy as np

from similearn._utils.typing import Array
from similearn.constraints import Constraints
from similearn.learners._supervision import curvature_weights, squared_lengths, typical_square
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.losses import MARGIN_LOSSES
from similearn.optim.terms import Term

from ._penalties import Load
from ._recipe import Recipe
from ._shapes import Shape
from ._space import WorkingSpace


class Evidence(Protocol):
    """The methods are called in this order."""

    kind: str
    load: Load

    def typical_square(self, space: WorkingSpace) -> float:
        """The median d² of the distinct pairs that have one."""

    def pose(self, shape: Shape, recipe: Recipe, unit: float) -> tuple[Term, Array, float]:
        """The loss; and the pairs' scatter under `curvature_weights`, with the sum of those."""

    def verdict(self, point: Array, cut: Array | None) -> tuple[float, float]:
        """The largest excess at the point; and the threshold there, or for a `cut` factor."""


class Listed:
    """Constraints that this process holds."""

    def __init__(self, constraints: Constraints) -> None:
        self.kind, self.load = constraints.kind, Load.of(constraints)
        self._pairs = Comparisons(constraints)

    def typical_square(self, space: WorkingSpace) -> float:
        return typical_square(space.points, self._pairs.left, self._pairs.right)

    def pose(self, shape: Shape, recipe: Recipe, unit: float) -> tuple[Term, Array, float]:
        pairs, self._points = self._pairs, shape.space.points
        loss = MARGIN_LOSSES[recipe.loss]
        self._loss = MarginLoss(shape.form, pairs, loss, recipe.margin, recipe.threshold)
        weights = curvature_weights(self._points, pairs, unit)
        return self._loss, shape.form.scatter(pairs.left, pairs.right, weights), weights.sum()

    def verdict(self, point: Array, cut: Array | None) -> tuple[float, float]:
        worst = self._loss.excess(point).max()  # This also moves the threshold there.
        if cut is not None:
            ends = np.c_[self._pairs.left, self._pairs.right]
            self._loss.excess_at(squared_lengths(self._points @ cut.T, ends))
        return worst, self._loss.threshold
