"""Guo and Ying's bounds, and the Rademacher average in them."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state

from similearn._utils.memory import row_blocks
from similearn._utils.typing import Matrix, Seed
from similearn._utils.validation import check_option
from similearn.learners._norms import check_norm
from similearn.metrics.maps import largest_entries, row_lengths

from .certificate import Risk
from .classifier_theorems import RISKS
from .theorem import FIXED, IID, IN_BALL, Theorem, hoeffding

_FACTORS = {"similarity": 6, "classifier": 4}


@dataclass(frozen=True, kw_only=True)
class RademacherBound(Theorem):
    """The hinge risk of a symmetric bilinear similarity with ‖M‖ ≤ W, or of its classifier.

    ε ≤ ε_T + cWRₙ/γ + (2WX*/γ)·√(2 ln(1/δ) / n): theorems 8.35 (the similarity, c = 6) and 8.39
    (the classifier, c = 4) of Bellet, Habrard and Sebban, *Metric Learning* (2015), after Guo and
    Ying (2014). They print 1/λ for W, which is right for the penalty λ‖M‖ and not for the squared
    norm of (8.11). For the classifier, ε_T is its own hinge loss, so that α need not be optimal.

    ================  =======  ====================================
    norm              X*       √n·Rₙ at most
    ================  =======  ====================================
    Frobenius, trace  B²       B²
    L1                B∞²      B∞·min(2B∞·√(e·ln(d + 1)), B)
    L2,1              B·B∞     B·B∞
    ================  =======  ====================================

    The book has only the first argument of the minimum, and for L2,1 a further factor of
    2√(e·ln(d + 1)), which a symmetric M does not need: |vᵀMx| ≤ ‖M‖₂,₁ ‖v‖₂ ‖x‖∞.

    Parameters
    ----------
    max_norm, margin : float
        W and γ.
    of : {"classifier", "similarity"}, default="classifier"
    norm : {"frobenius", "squared_frobenius", "l1", "l21", "trace"}, default="frobenius"
        The norm that W limits; W itself is never squared.
    n_features : int, optional
        d, which can tighten the L1 bound.
    radius : float, default=1.0
        B.
    max_entry : float, optional
        B∞, a limit on each feature's size. By default B.
    average : float, optional
        An estimate of √n·Rₙ, in place of the closed form.
    average_error : float, default=0.0
        How far `average` may fall short.
    """

    max_norm: float
    margin: float
    of: str = "classifier"
    norm: str = "frobenius"
    n_features: int | None = None
    radius: float = 1.0
    max_entry: float | None = None
    average: float | None = None
    average_error: float = 0.0

    name = "Rademacher complexity"
    _assumptions = IID, FIXED, IN_BALL

    def __post_init__(self) -> None:
        check_option(self.of, "of", _FACTORS)
        check_norm(self.norm)
        self._check(
            positive="margin radius max_entry",
            non_negative="max_norm average average_error",
            counts="n_features",
        )

    def _constants(self) -> tuple[float, float]:
        """X*, and the closed form of √n·Rₙ."""
        B, entry = self.radius, self.max_entry or self.radius
        if self.norm == "l1":
            by_width = 2 * entry * math.sqrt(math.e * math.log((self.n_features or math.inf) + 1))
            return entry**2, entry * min(by_width, B)
        size = B * entry if self.norm == "l21" else B**2
        return size, size

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        size, closed_form = self._constants()
        unit = _FACTORS[self.of] * self.max_norm / (self.margin * math.sqrt(n))
        terms = {"complexity": unit * closed_form}
        if self.average is not None:
            terms = {"complexity": unit * self.average, "estimation": unit * self.average_error}
        return terms | {"confidence": 4 * self.max_norm * size / self.margin * hoeffding(n, delta)}

    @property
    def _risk(self) -> Risk:
        if self.of == "classifier":
            return RISKS["hinge"]
        return Risk.of_loss("the similarity's mean hinge loss on new items", 1.0, math.inf)


def estimate_average(
    points: Matrix, theorem: RademacherBound, delta: float, n_draws: int, random_state: Seed
) -> tuple[float, float]:
    """√n·Rₙ by Monte Carlo, and how far it may fall short but for a chance `delta`.

    Rₙ is a constant times E‖Σσᵢxᵢ‖/n, in the maximum norm for L1 and L2,1 and otherwise the
    Euclidean one. Half of δ covers the draws of σ (McDiarmid). The other half covers the sample:
    Z = E_σ‖Σσᵢxᵢ‖ / sup‖x‖ is self-bounding, so P(Z ≤ EZ - t) ≤ exp(-t² / 2EZ) (Boucheron, Lugosi
    and Massart, *Concentration Inequalities*, 2013). The sum never exceeds the closed form.
    """
    rng, n = check_random_state(random_state), points.shape[0]
    lengths = largest_entries if theorem.norm in ("l1", "l21") else row_lengths
    size, closed_form = theorem._constants()
    longest = (lengths is largest_entries and theorem.max_entry) or theorem.radius
    total = 0.0
    for draws in row_blocks(n_draws, max(points.shape)):
        signs = rng.choice([-1.0, 1.0], (draws.stop - draws.start, n))
        total += lengths(signs @ points).sum()
    mean, log_odds = total / (n_draws * longest), math.log(2 / delta)
    given_sample = mean + np.linalg.norm(lengths(points) / longest) * math.sqrt(
        2 * log_odds / n_draws
    )
    expected = (math.sqrt(log_odds / 2) + math.sqrt(log_odds / 2 + given_sample)) ** 2
    estimate, limit = (min(size * value / math.sqrt(n), closed_form) for value in (mean, expected))
    return estimate, limit - estimate
