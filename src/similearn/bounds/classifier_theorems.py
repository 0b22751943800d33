"""Training-sample bounds for a binary linear classifier f on a similarity.

With `loss="ramp"`, the mean of min(1, [1 - y·f]₊) on the sample bounds the error rate. With
`loss="hinge"`, the mean of [1 - y·f]₊ bounds the hinge risk, which is at least the error rate.
"""

import math
from dataclasses import dataclass

from similearn._utils.validation import check_option

from .certificate import Risk
from .hinge_loss import minimiser_norm
from .partition_theorems import RobustnessBound
from .theorem import FIXED, IID, IN_BALL, Theorem, hoeffding
from .tuple_theorems import MINIMISER, StabilityBound

RISKS = {
    "ramp": Risk(quantity="the error rate on new items", measure="ramp loss"),
    "hinge": Risk.of_loss("the mean hinge loss on new items", 1.0, math.inf),
}


@dataclass(frozen=True, kw_only=True)
class _MarginBound(Theorem):
    loss: str = "ramp"

    def __post_init__(self) -> None:
        check_option(self.loss, "loss", RISKS)

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return IID, FIXED, IN_BALL

    @property
    def _risk(self) -> Risk:
        return RISKS[self.loss]

    def _loss_range(self, largest_value: float) -> float:
        return 1.0 if self.loss == "ramp" else 1 + largest_value

    def _uniform_terms(
        self, complexity: float, largest_value: float, n: float, delta: float
    ) -> dict[str, float]:
        """For functions up to `largest_value`, of Rademacher average `complexity` / √n."""
        return {
            "complexity": 2 * complexity / math.sqrt(n),
            "confidence": self._loss_range(largest_value) * hoeffding(n, delta),
        }


@dataclass(frozen=True, kw_only=True)
class SLLCBound(_MarginBound):
    """SLLC's classifier f(x) = xᵀMμ/γ, where μ is the mean of y·x over the reasonable points.

    With l = ln(1/δ), and L = 1 for the ramp or 1 + WB²/γ for the hinge:

    - "uniform", for any reasonable points and solver: ε ≤ ε_T + 2WB²/(γ√n) + L·√(l/2n).
    - "stability", for reasonable points that are independent of the sample:
      ε ≤ ε_T + κ/n + (2κ + L)·√(l/2n) + (2B²/γ)·√(η/λ), with κ = B⁴/(λγ²).

    They replace theorem 8.33 of Bellet, Habrard and Sebban, *Metric Learning* (2015). Its proof
    takes the loss to be at most 1, which it is not, and rests on lemma 8.32, which is false when
    the reasonable points are part of the sample.

    Parameters
    ----------
    alpha, margin : float
        λ and γ.
    method : {"uniform", "stability"}, default="uniform"
    loss : {"ramp", "hinge"}, default="ramp"
        The ramp bounds the error rate. The hinge bounds the ε of the similarity's goodness.
    radius : float, default=1.0
        B.
    max_norm : float, optional
        W, a limit on ‖Mμ‖/B. By default that on a minimiser's ‖M‖_F, min(1/√(2λ), B²/(2λγ)).
    gap : float, default=0.0
        η, the duality gap, which only "stability" pays for.
    """

    alpha: float
    margin: float
    method: str = "uniform"
    radius: float = 1.0
    max_norm: float | None = None
    gap: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.method, "method", ("uniform", "stability"))
        self._check(positive="alpha margin radius", non_negative="max_norm gap")

    @property
    def name(self) -> str:
        return f"SLLC's {self.method} bound"

    @property
    def _norm_limit(self) -> float:
        if self.max_norm is not None:
            return self.max_norm
        by_gradient = self.radius**2 / (2 * self.alpha * self.margin)
        return min(minimiser_norm(1.0, self.alpha, "squared_frobenius"), by_gradient)

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        lipschitz = self.radius**2 / self.margin
        largest = lipschitz * self._norm_limit
        if self.method == "uniform":
            return self._uniform_terms(largest, largest, n, delta)
        return StabilityBound(
            lipschitz=lipschitz,
            alpha=self.alpha,
            loss_range=self._loss_range(largest),
            arity=1,
            gap=self.gap,
        )._terms(n, delta, empirical)

    @property
    def _assumptions(self) -> tuple[str, ...]:
        apart = MINIMISER, "The reasonable points are independent of the sample."
        return super()._assumptions + (apart if self.method == "stability" else ())


@dataclass(frozen=True, kw_only=True)
class JSLBound(_MarginBound):
    """JSL's classifier f(x) = Σ αⱼ K_a(x, uⱼ), for any ‖α‖₁ ≤ 1/γ, |aₖ| ≤ 1 and landmarks.

    ε ≤ ε_T + 2ρ/(γ√n) + L·√(ln(1/δ) / 2n), with L = 1 for the ramp or 1 + sup|K|/γ for the hinge.
    ρ is B² for "bilinear", 1 + (3 + √d)B² for "mahalanobis" and 1 + (3 + √d)B²/σ² for "rbf".

    This is a Rademacher bound, since γf lies in the symmetric convex hull of the K_a(·, u). It
    has no covering number, and so is far tighter than the one by `robustness`.

    Parameters
    ----------
    margin : float
        γ.
    n_features : int
        d.
    similarity : {"bilinear", "mahalanobis", "rbf"}, default="bilinear"
        xᵀ diag(a) u; 1 - d²_a; or exp(-d²_a / (2σ²)) with a ≥ 0.
    sigma : float, default=1.0
    radius : float, default=1.0
        B, for items and landmarks alike.
    loss : {"ramp", "hinge"}, default="ramp"

    Examples
    --------
    >>> JSLBound(margin=1.0, n_features=10).sample_size(0.5)
    42
    """

    margin: float
    n_features: int
    similarity: str = "bilinear"
    sigma: float = 1.0
    radius: float = 1.0

    name = "JSL's consistency bound"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.similarity, "similarity", ("bilinear", "mahalanobis", "rbf"))
        self._check(positive="margin sigma radius", counts="n_features")

    def robustness(self, *, diameter: float | None = None) -> RobustnessBound:
        """The robustness bound on the same loss, over cells of the given or the best diameter."""
        _, largest, slope = self._similarity_constants()
        return RobustnessBound(
            slope=slope / self.margin,
            loss_range=self._loss_range(largest / self.margin),
            n_features=self.n_features,
            radius=self.radius,
            arity=1,
            diameter=diameter,
        )

    def _similarity_constants(self) -> tuple[float, float, float]:
        """ρ, sup|K|, and K's Lipschitz constant in x."""
        B, squares = self.radius, (3 + math.sqrt(self.n_features)) * self.radius**2
        if self.similarity == "bilinear":
            return B**2, B**2, B
        if self.similarity == "mahalanobis":
            return 1 + squares, 1 + 4 * B**2, 4 * B
        return 1 + squares / self.sigma**2, 1.0, math.exp(-0.5) / self.sigma

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        rho, largest, _ = self._similarity_constants()
        return self._uniform_terms(rho / self.margin, largest / self.margin, n, delta)


@dataclass(frozen=True, kw_only=True)
class LandmarkBound(_MarginBound):
    """A classifier f(x) = Σ αⱼ S(x, uⱼ) on m fixed landmarks, with |S| ≤ 1 and ‖α‖₁ ≤ Λ.

    ε ≤ ε_T + 2Λ·√(2 ln(2m) / n) + L·√(ln(1/δ) / 2n), with L = 1 for the ramp or 1 + Λ for the
    hinge, by Massart's lemma. It covers the fitted α, of which theorem 8.28 of Bellet, Habrard and
    Sebban, *Metric Learning* (2015), says nothing.

    Parameters
    ----------
    max_norm : float
        Λ.
    n_landmarks : int
    loss : {"ramp", "hinge"}, default="ramp"
    """

    max_norm: float
    n_landmarks: int

    name = "the landmark bound"
    _assumptions = (
        IID,
        FIXED,
        "The similarity lies in [-1, 1] for all possible items.",
        "The similarity and the landmarks are independent of the labelled sample.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(non_negative="max_norm", counts="n_landmarks")

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        complexity = self.max_norm * math.sqrt(2 * math.log(2 * self.n_landmarks))
        return self._uniform_terms(complexity, self.max_norm, n, delta)
