"""A fitted `RegularizedPairMetric`, in the terms of the theorems."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn._utils.validation import check_vectors
from similearn.metrics import Cosine, LinearKernel, Mapped, PolynomialKernel, RBFKernel
from similearn.metrics.maps import row_lengths

from .certificate import Certificate
from .fitted import Fitted
from .held_out_theorems import GivenAdmissible
from .hinge_loss import HingeLoss
from .partition_theorems import gaussian_distance
from .theorem import Theorem, UnionBound


@dataclass(frozen=True)
class FeatureSpace:
    """Where M acts: on the items, or on a kernel's images of them.

    Attributes
    ----------
    radius : float
        No image is longer.
    stretch : float or None
        Images are at most this times as far apart as their items; None if that is not known.
    sigma : float or None
        The width of a Gaussian kernel, whose images are nearer than that.
    """

    radius: float
    stretch: float | None = 1.0
    sigma: float | None = None

    def move(self, distance: float) -> float:
        """How far an image moves at most, when its item moves by `distance`."""
        if self.sigma:
            return float(gaussian_distance(distance, self.sigma))
        return distance * (self.stretch or np.inf)


class PairMetric:
    """The constants of a fit, and its loss on the sample.

    A kernel map projects on a subspace, exact or not. That is part of M, and leaves its norm alone.
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.sample, model = fitted, fitted.sample, fitted.model
        self.sample.labels.require_contrast()
        self.metric = model.metric_
        self.matrix = getattr(self.metric, "metric", self.metric).matrix()
        self.kernel = None if model.kernel is None else self.metric.maps[-1].kernel
        self.space = self._feature_space()
        self.loss = HingeLoss(
            form=model.form,
            tuples=model.tuples,
            margin=model.margin,
            threshold=model.threshold_,
            radius=self.space.radius,
        )

    @property
    def item_radius(self) -> float:
        declared = self.fitted.model.radius
        return declared or float(row_lengths(check_vectors(self.sample.items)).max())

    def _feature_space(self) -> FeatureSpace:
        kernel = self.kernel
        if kernel is None or isinstance(kernel, LinearKernel):
            return FeatureSpace(self.item_radius)
        if isinstance(kernel, RBFKernel):
            return FeatureSpace(1.0, sigma=kernel.sigma)
        if isinstance(kernel, Cosine):
            return FeatureSpace(1.0, None)
        if isinstance(kernel, PolynomialKernel):
            length = (self.item_radius**2 + kernel.offset) ** 0.5
            return FeatureSpace(
                length**kernel.degree, kernel.degree * length ** (kernel.degree - 1)
            )
        self.fitted = self.fitted.also_read_off("the kernel's largest value")
        items = Mapped(self.metric.maps[:-1], kernel).features(self.sample.items)
        return FeatureSpace(float(np.sqrt(kernel.paired(items, items).max())), None)

    def score(self, farness: Array) -> Array:
        """What enters the loss: d², or -S."""
        return farness**2 if self.loss.form == "mahalanobis" else farness

    def pair_losses(self, scores: Array, similar: Array) -> Array:
        cut = self.loss.threshold if self.loss.form == "mahalanobis" else -self.loss.threshold
        return np.maximum(self.loss.margin + np.where(similar, scores - cut, cut - scores), 0)

    def mean_loss(self, *, repeats: bool = False) -> float:
        """Over the pairs, or the admissible triplets; with `repeats`, an item may meet itself."""

        def of_pairs(farness: Array, similar: Array) -> Any:
            return self.pair_losses(self.score(farness), similar).sum()

        def of_anchor(near: Array, far: Array) -> Any:
            reach, far = self.loss.margin + self.score(near), self.score(far)
            n_inside = far.searchsorted(reach)
            return np.sum(n_inside * reach - np.r_[0, far.cumsum()][n_inside])

        if self.loss.tuples == "pairs":
            return float(self.sample.pair_mean(self.metric, of_pairs, repeats=repeats))
        overall = self.sample.triplet_mean(self.metric, of_anchor, repeats=repeats)
        return max(0.0, float(overall / self.sample.admissible_share(repeats=repeats)))

    def certificate(self, theorem: Theorem, delta: float, *, by_cells: bool = False) -> Certificate:
        """The bounds `by_cells` average over all nʳ tuples, and need the items in a known ball."""
        if self.loss.tuples == "triplets":
            shares = (self.sample.admissible_share(repeats=flag) for flag in (False, by_cells))
            theorem = GivenAdmissible(theorem, *shares)
        theorem = UnionBound.evenly([theorem], self.fitted.n_settings)
        needs_radius = by_cells or not isinstance(self.kernel, RBFKernel | Cosine)
        tuples = "pairs" if self.loss.tuples == "pairs" else "admissible triplets"
        empirical = self.mean_loss(repeats=by_cells)
        return theorem.certificate(empirical, len(self.sample), delta)._qualified(
            quantity=f"the mean hinge loss on new {tuples}",
            assumptions=self.fitted.assumptions,
            reasons=self.fitted.reasons(unused=[] if needs_radius else ["the radius"]),
        )
