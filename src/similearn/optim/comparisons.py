"""Pairs, triplets and quadruplets as sums of squared distances, and a loss on them."""

from functools import partial

import numpy as np
from scipy import sparse

from similearn._kernels.triplets import dual_hinge_of_triplets
from similearn._utils.typing import Array
from similearn.constraints import Constraints, Pairs, Triplets

from .box_dual import DualHinge
from .forms import PairForm
from .losses import Loss, hinge
from .scalar import MovingRoot
from .terms import Tangent, Term


class Comparisons:
    """For each constraint, the quantity that it wants small: d²(near) - d²(far), or ±d².

    The distinct pairs are (`left`, `right`), so a distance that many triplets share is computed
    once. With `ordered`, for a metric that is not symmetric, `left` is the query.
    """

    def __init__(self, constraints: Constraints, *, ordered: bool = False) -> None:
        rows, self.weights = constraints.indices, constraints.weights
        #: For pairs, +1 if similar and -1 if not. None for the other kinds.
        self.signs: Array | None = None
        if isinstance(constraints, Pairs):
            signs = self.signs = np.where(constraints.similar, 1.0, -1.0)
        else:
            rows = rows[:, [0, 1, 0, 2]] if isinstance(constraints, Triplets) else rows
            signs = np.tile([1.0, -1.0], len(rows))
        ends = rows.reshape(-1, 2) if ordered else np.sort(rows.reshape(-1, 2), axis=1)
        keys, columns = np.unique(ends @ [len(constraints), 1], return_inverse=True)
        self.left, self.right = np.array(np.divmod(keys, len(constraints)), np.int32)
        offsets = np.arange(0, len(signs) + 1, rows.shape[1] // 2)
        self._sums = sparse.csr_array((signs, columns, offsets), shape=(len(rows), len(keys)))
        self._spread = self._sums.T
        #: The pairs of each constraint in turn, the near one first.
        self.ends = columns.astype(np.int32)

    def of(self, values: Array) -> Array:
        """From the pairs' squared distances."""
        return self._sums @ values

    def to_pairs(self, slopes: Array) -> Array:
        """From derivatives in the comparisons to derivatives in the pairs' squared distances."""
        return self._spread @ slopes

    def pair_weights(self, sign: int) -> Array:
        """The weight of the constraints that want each pair near (+1), or far (-1)."""
        return (sign * self._spread).maximum(0) @ self.weights


class MarginLoss(Term):
    """Σ weight · loss(margin + d²(near) - d²(far)), or for pairs loss(margin ± (d² - b)).

    Unless it is given, the threshold b is at every point the best one there.
    """

    def __init__(
        self,
        form: PairForm,
        comparisons: Comparisons,
        loss: Loss,
        margin: float,
        threshold: float | None = None,
    ) -> None:
        self.form, self.comparisons, self.margin = form, comparisons, margin
        self._exact_loss = loss
        #: The loss as it is minimised.
        self.stand_in = DualHinge(len(comparisons.weights), margin) if loss is hinge else loss
        self._learns_threshold = threshold is None
        self.threshold, self._root = threshold or 0.0, MovingRoot()

    def __call__(self, point: Array) -> tuple[float, Array]:
        pairs = self.comparisons
        losses, slopes = self.stand_in(self.excess(point))
        pulls = pairs.to_pairs(pairs.weights * slopes)
        return float(pairs.weights @ losses), self.form.gradient(pairs.left, pairs.right, pulls)

    def exact(self, point: Array) -> tuple[float, float]:
        return self._exact(point)[:2]

    def tangent(self, point: Array) -> Tangent:
        pairs = self.comparisons
        value, slack, slopes = self._exact(point)
        pulls = pairs.to_pairs(pairs.weights * slopes)
        return Tangent(value, self.form.scatter(pairs.left, pairs.right, pulls), slack)

    def advance(self, point: Array) -> None:
        if isinstance(self.stand_in, DualHinge):
            self.stand_in.ascend(self.excess(point))

    def sharpen(self) -> None:
        if isinstance(self.stand_in, DualHinge):
            self.stand_in.narrow()

    def _exact(self, point: Array) -> tuple[float, float, Array]:
        excess, weights = self.excess(point), self.comparisons.weights
        losses, slopes = self._exact_loss(excess)
        if not isinstance(self.stand_in, DualHinge):
            return float(weights @ losses), 0.0, slopes
        slopes = self.stand_in(excess)[1]
        return float(weights @ losses), float(weights @ (losses - slopes * excess)), slopes

    def excess(self, point: Array) -> Array:
        pairs = self.comparisons
        self.form.embed(point)
        return self.excess_at(self.form.values(pairs.left, pairs.right))

    def excess_at(self, values: Array) -> Array:
        """From the pairs' squared distances. It moves a learned threshold to the best for them."""
        pairs = self.comparisons
        excess = self.margin + pairs.of(values)
        if pairs.signs is None:
            return excess
        if self._learns_threshold:
            self.threshold = self._root.find(partial(self.threshold_slope, excess))
        return excess - pairs.signs * self.threshold

    def threshold_slope(self, excess: Array, threshold: float) -> float:
        """Zero where similar and dissimilar pairs pull equally. `excess` is that at b = 0."""
        signs = self.comparisons.signs
        assert signs is not None
        slopes = self.stand_in(excess - signs * threshold)[1]
        return -float((signs * self.comparisons.weights) @ slopes)


class TripletHinge(MarginLoss):
    """The hinge with a margin of 1 on triplets, fused, for forms that cost less than the loss."""

    def __init__(self, form: PairForm, comparisons: Comparisons) -> None:
        super().__init__(form, comparisons, hinge, 1.0)
        self._hinge = self.stand_in = DualHinge(len(comparisons.weights), 1.0)
        self._weights = np.array(comparisons.weights, np.float64)

    def __call__(self, point: Array) -> tuple[float, Array]:
        pairs, state = self.comparisons, (self._hinge.duals, self._hinge.width)
        self.form.embed(point)
        values, pulls = self.form.values(pairs.left, pairs.right), np.zeros(len(pairs.left))
        total = dual_hinge_of_triplets(values, pairs.ends, self._weights, *state, pulls)
        return total, self.form.gradient(pairs.left, pairs.right, pulls)
