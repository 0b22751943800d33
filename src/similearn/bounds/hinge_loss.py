"""The constants of the hinge loss on pairs and on triplets."""

import math
from dataclasses import dataclass
from typing import Any

from similearn._utils.validation import check_option, check_real
from similearn.learners._norms import check_norm

from .partition_theorems import RobustnessBound
from .tuple_theorems import StabilityBound, UniformBound


def minimiser_norm(loss_at_zero: float, alpha: float, norm: str) -> float:
    """The largest norm that a minimiser of a non-negative convex loss plus λ·`norm` can have."""
    check_norm(norm)
    check_real(alpha, "alpha", closed="neither")
    if norm == "squared_frobenius":
        # The penalty is λ‖M‖², and by strong convexity M = 0 costs at least λ‖M‖² more again.
        return math.sqrt(loss_at_zero / (2 * alpha))
    return loss_at_zero / alpha


@dataclass(frozen=True, kw_only=True)
class HingeLoss:
    """A hinge loss on pairs or triplets, which supplies the constants of the theorems.

    With y = +1 for a similar pair and -1 otherwise, a pair costs [b + y(d² - c)]₊ and a triplet
    [b + d²ᵢⱼ - d²ᵢₖ]₊; for a bilinear similarity, [b + y(c - S)]₊ and [b - Sᵢⱼ + Sᵢₖ]₊. Bellet,
    Habrard and Sebban, *Metric Learning* (2015), section 8.2.2, print the pair loss with the
    opposite sign, which penalises similar pairs for being close, and with b = 0.

    Parameters
    ----------
    form : {"mahalanobis", "bilinear"}, default="mahalanobis"
        A Mahalanobis M is positive semi-definite; a bilinear one is free.
    tuples : {"pairs", "triplets"}, default="pairs"
    margin, threshold : float, default=1.0
        b and c.
    radius : float, default=1.0
        B: no item is longer. With a kernel, in its feature space.

    Examples
    --------
    >>> loss = HingeLoss()
    >>> loss.uniform(loss.max_norm(alpha=1.0)).sample_size(0.5)
    1782
    """

    form: str = "mahalanobis"
    tuples: str = "pairs"
    margin: float = 1.0
    threshold: float = 1.0
    radius: float = 1.0

    def __post_init__(self) -> None:
        check_option(self.form, "form", ("mahalanobis", "bilinear"))
        check_option(self.tuples, "tuples", ("pairs", "triplets"))
        check_real(self.margin, "margin")
        check_real(self.threshold, "threshold", -math.inf, closed="neither")
        check_real(self.radius, "radius", closed="neither")

    @property
    def arity(self) -> int:
        return 2 if self.tuples == "pairs" else 3

    @property
    def lipschitz(self) -> float:
        """k: the loss moves by at most k‖M - M'‖_F."""
        if self.tuples == "pairs":
            return self._reach
        # ⟨uuᵀ, vvᵀ⟩ ≥ 0, so the two squared distances differ by less than the sum of their sizes.
        return self._reach * (math.sqrt(2) if self.form == "mahalanobis" else 2)

    def loss_range(self, max_norm: float) -> float:
        """L: the largest loss of any M with ‖M‖_F ≤ `max_norm`."""
        b, c, reach = self.margin, self.threshold, self._reach * max_norm
        if self.form == "bilinear":
            return b + (abs(c) + reach if self.tuples == "pairs" else 2 * reach)
        return max(b + c, b - c + reach) if self.tuples == "pairs" else b + reach

    def slope(self, max_norm: float) -> float:
        """The loss moves by at most this times the farthest move of an item."""
        per_value = (8 if self.form == "mahalanobis" else 2) * self.radius * max_norm
        return per_value * (self.arity - 1)

    def max_norm(self, alpha: float, norm: str = "squared_frobenius") -> float:
        """W: the largest ‖M‖_F of a minimiser of the mean loss plus `alpha` · `norm`.

        It is √(g₀/2λ) for the squared Frobenius norm and g₀/λ for an unsquared norm, where g₀ is
        the largest loss at M = 0. The c/λ of the book's lemma 8.12 is false for the former.
        """
        return minimiser_norm(self.loss_range(0.0), alpha, norm)

    def stability(self, alpha: float, *, gap: float = 0.0) -> StabilityBound:
        """For the minimiser of the mean over all nʳ tuples plus `alpha` · ‖M‖_F²."""
        constants = self._constants(self.max_norm(alpha))
        return StabilityBound(lipschitz=self.lipschitz, alpha=alpha, gap=gap, **constants)

    def uniform(self, max_norm: float) -> UniformBound:
        """For any M with ‖M‖_F ≤ `max_norm`."""
        constants = self._constants(max_norm)
        return UniformBound(lipschitz=self.lipschitz, max_norm=max_norm, **constants)

    def robustness(self, max_norm: float, n_features: int, **cells: Any) -> RobustnessBound:
        """For any M with ‖M‖_F ≤ `max_norm`. `cells` are further arguments of `RobustnessBound`."""
        constants: dict[str, Any] = {**self._constants(max_norm), "radius": self.radius, **cells}
        return RobustnessBound(slope=self.slope(max_norm), n_features=n_features, **constants)

    @property
    def _reach(self) -> float:
        """The largest squared distance, or similarity, at ‖M‖_F = 1."""
        return (4 if self.form == "mahalanobis" else 1) * self.radius**2

    def _constants(self, max_norm: float) -> dict[str, Any]:
        loss_range = self.loss_range(check_real(max_norm, "max_norm"))
        return {"loss_range": loss_range, "arity": self.arity, "margin": self.margin}
