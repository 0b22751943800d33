"""Bounds that cut the ball of items into cells, within which the loss varies little."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.typing import Array

from .certificate import Risk
from .theorem import IID, IN_BALL, Theorem
from .tuple_theorems import ALL_TUPLES, tuple_risk

# As shares of the ball's diameter. Its size enters through a logarithm beside K, so it is cheap.
_DIAMETERS = 2 ** (-np.arange(2048) / 32)


def gaussian_distance(distance: Any, sigma: float) -> Array:
    """‖φ(x) - φ(x')‖ under `RBFKernel(sigma)`, for items at the given distance."""
    return np.sqrt(-2 * np.expm1(-0.5 * np.square(distance / sigma)))


@dataclass(frozen=True, kw_only=True)
class _PartitionBound(Theorem):
    """The best of G partitions, each at δ/G."""

    loss_range: float
    n_features: int
    radius: float = 1.0
    n_classes: int = 2
    arity: int = 2
    margin: float = 1.0

    _assumptions = (
        IID,
        IN_BALL,
        ALL_TUPLES,
        "The diameters of the cells were fixed before the sample was seen.",
        "No class beyond those counted can occur.",
    )

    def __post_init__(self) -> None:
        self._check(
            positive="radius", non_negative="loss_range margin", counts="n_features n_classes arity"
        )

    @abstractmethod
    def _partitions(self) -> tuple[Array, dict[str, Array]]:
        """The diameters, and for each the terms that do not depend on n."""

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        diameters, terms = self._partitions()
        # Balls of radius γ/2 make cells of diameter γ. K overflows a float, so it is kept in logs.
        log_cover = self.n_features * np.log1p(4 * self.radius / diameters)
        log_cells = math.log(self.n_classes) + np.where(diameters < 2 * self.radius, log_cover, 0)
        log_sum = np.logaddexp(
            log_cells + math.log(math.log(2)), math.log(math.log(len(diameters) / delta))
        )
        with np.errstate(over="ignore"):
            deviation = np.exp((log_sum + math.log(2 / n)) / 2)
            scale = self.arity * self.loss_range
            terms["cells"] = scale * deviation if scale else np.zeros(len(diameters))
            best = np.sum(list(terms.values()), axis=0).argmin()
        return {name: values[best] for name, values in terms.items()}

    @property
    def _risk(self) -> Risk:
        return tuple_risk(self.arity, self.margin, self.loss_range)


@dataclass(frozen=True, kw_only=True)
class RobustnessBound(_PartitionBound):
    """Algorithmic robustness: the loss varies by at most ω over cells of diameter γ.

    ε ≤ ε_T + ω + rL·√((2K ln 2 + 2 ln(1/δ)) / n), with K = `n_classes` · (1 + 4B/γ)ᵈ cells and ε_T
    the mean over all nʳ tuples. The random event does not involve the model, so ω and L may be
    those of the fitted one.

    This is theorem 8.17 and equation 8.5 of Bellet, Habrard and Sebban, *Metric Learning* (2015).
    Their B is the range of the loss, and the cover is by balls of radius γ/2 throughout, where
    examples 8.22 to 8.24 print γ.

    Parameters
    ----------
    slope : float
        ω/γ: the loss moves by at most this times the farthest move of an item.
    loss_range : float
        L.
    n_features : int
        d.
    radius : float, default=1.0
        B, of the items before any kernel.
    n_classes : int, default=2
    arity : int, default=2
        r.
    diameter : float, optional
        γ. By default the best for each n, from a fixed grid of 2048 that share δ.
    sigma : float, optional
        The width of an `RBFKernel`, if `slope` refers to moves in its feature space.
    margin : float, default=1.0
        The least loss of a mistake, which decides what is vacuous.
    """

    slope: float
    diameter: float | None = None
    sigma: float | None = None

    name = "algorithmic robustness"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(positive="diameter sigma", non_negative="slope")

    def _partitions(self) -> tuple[Array, dict[str, Array]]:
        diameters = np.array([self.diameter]) if self.diameter else 2 * self.radius * _DIAMETERS
        moves = gaussian_distance(diameters, self.sigma) if self.sigma else diameters
        return diameters, {"variation": self.slope * moves}


@dataclass(frozen=True, kw_only=True)
class PseudoRobustnessBound(_PartitionBound):
    """Pseudo-robustness: only for a share p of the training tuples is the variation at most ω.

    ε ≤ ε_T + pω + (1 - p)L + rL·√((2K ln 2 + 2 ln(1/δ)) / n): theorem 8.19 of Bellet, Habrard and
    Sebban, *Metric Learning* (2015), read as `RobustnessBound` reads 8.17. p and ω may depend on
    the sample.

    Parameters
    ----------
    diameter, variation, share : float, or tuples of one length
        γ, ω and p. Of G partitions, the best for each n is used, at δ/G.
    loss_range, n_features, radius, n_classes, arity, margin
        As for `RobustnessBound`.
    """

    diameter: float | tuple[float, ...]
    variation: float | tuple[float, ...]
    share: float | tuple[float, ...]

    name = "pseudo-robustness"

    def __post_init__(self) -> None:
        super().__post_init__()
        diameter, variation, share = self._columns()
        if not len(diameter) == len(variation) == len(share) > 0:
            raise ValueError("diameter, variation and share need one entry for each partition.")
        if not ((diameter > 0) & (variation >= 0) & (share >= 0) & (share <= 1)).all():
            raise ValueError(
                "diameter must be positive, variation at least 0, and share in [0, 1]."
            )

    def _columns(self) -> list[Array]:
        return [np.array(c, float, ndmin=1) for c in (self.diameter, self.variation, self.share)]

    def _partitions(self) -> tuple[Array, dict[str, Array]]:
        diameters, variation, share = self._columns()
        return diameters, {
            "variation": share * variation,
            "other tuples": (1 - share) * self.loss_range,
        }
