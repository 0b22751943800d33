"""Training-sample bounds for a loss on pairs or triplets that is Lipschitz in the matrix."""

import math
from dataclasses import dataclass

from .certificate import Risk
from .theorem import FIXED, IID, IN_BALL, Theorem, hoeffding

ALL_TUPLES = "The empirical risk is over all tuples of the sample, not a mined or chosen few."
MINIMISER = "The model minimises the stated objective on this very sample, to within the gap."


def tuple_risk(arity: int, margin: float, loss_range: float) -> Risk:
    tuples = {1: "items", 2: "pairs", 3: "triplets"}.get(arity, "tuples")
    return Risk.of_loss(f"the mean loss on new {tuples}", margin, loss_range)


@dataclass(frozen=True, kw_only=True)
class StabilityBound(Theorem):
    """Uniform stability, for the minimiser of a convex loss on all nʳ tuples plus λ‖M‖_F².

    ε ≤ Û + rκ/n + (2κ + rL)·√(ln(1/δ) / 2n) + 2k·√(η/λ), with κ = rk²/λ and Û the mean over
    tuples of distinct items.

    For pairs this is theorem 8.11 of Bellet, Habrard and Sebban, *Metric Learning* (2015), with
    half its κ, one-sided, with Û for the mean over all n² pairs, and with a term for an inexact
    solver. `HingeLoss.stability` fills in the constants, which the book's lemma 8.12 gets wrong.

    Parameters
    ----------
    lipschitz : float
        k: the loss moves by at most k‖M - M'‖_F.
    alpha : float
        λ.
    loss_range : float
        L: the loss of a minimiser lies in [0, L].
    arity : int, default=2
        r.
    gap : float, default=0.0
        η: a proven limit on how far the objective is above its minimum.
    margin : float, default=1.0
        The least loss of a mistake, which decides what is vacuous.
    """

    lipschitz: float
    alpha: float
    loss_range: float
    arity: int = 2
    gap: float = 0.0
    margin: float = 1.0

    name = "uniform stability"
    _assumptions = IID, FIXED, IN_BALL, ALL_TUPLES, MINIMISER

    def __post_init__(self) -> None:
        self._check(
            positive="alpha", non_negative="lipschitz loss_range gap margin", counts="arity"
        )

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        kappa = self.arity * self.lipschitz**2 / self.alpha
        return {
            "stability": self.arity * kappa / n,
            "confidence": (2 * kappa + self.arity * self.loss_range) * hoeffding(n, delta),
            "optimisation": 2 * self.lipschitz * math.sqrt(self.gap / self.alpha),
        }

    @property
    def _risk(self) -> Risk:
        return tuple_risk(self.arity, self.margin, self.loss_range)


@dataclass(frozen=True, kw_only=True)
class UniformBound(Theorem):
    """Uniform convergence, for every M with ‖M‖_F ≤ W at once, whatever found it.

    ε ≤ Û + 2kW / √⌊n/r⌋ + rL·√(ln(1/δ) / 2n), with Û the mean over tuples of distinct items. The
    loss must be a 1-Lipschitz function of ⟨M, Φ⟩, for features Φ of the tuple with ‖Φ‖_F ≤ k. The
    L1, L2,1 and trace norms are at least the Frobenius norm, so they are covered. A learned offset
    of at most c, added to ⟨M, Φ⟩ or taken from it, turns kW into kW + c.

    It follows from Hoeffding's split into disjoint tuples, contraction and McDiarmid's inequality.

    Parameters
    ----------
    lipschitz : float
        k.
    max_norm : float
        W.
    max_offset : float, default=0.0
        c.
    loss_range, arity, margin
        As for `StabilityBound`.
    """

    lipschitz: float
    max_norm: float
    loss_range: float
    max_offset: float = 0.0
    arity: int = 2
    margin: float = 1.0

    name = "uniform convergence"
    _assumptions = IID, FIXED, IN_BALL, ALL_TUPLES

    def __post_init__(self) -> None:
        self._check(non_negative="lipschitz max_norm max_offset loss_range margin", counts="arity")

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        reach = self.lipschitz * self.max_norm + self.max_offset
        return {
            "complexity": 2 * reach / math.sqrt(n // self.arity),
            "confidence": self.arity * self.loss_range * hoeffding(n, delta),
        }

    @property
    def _risk(self) -> Risk:
        return tuple_risk(self.arity, self.margin, self.loss_range)
