"""Bounds for a model that was fixed before the sample was drawn."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import betainccinv, rel_entr

from similearn._utils.validation import check_real

from .certificate import Risk
from .theorem import IID, Theorem, hoeffding

HELD_OUT = (
    "The items played no part in fitting, scaling, tuning or choosing the model, and it is not "
    "refitted afterwards."
)
# Beyond this, the limits are too near the mean for a float, and Hoeffding's is used.
_EXACT_UP_TO = 1e14


def kl_upper_limit(mean: float, n: float, delta: float) -> float:
    """The largest p with kl(`mean` ‖ p) ≤ ln(1/δ) / n: Chernoff's limit for n terms in [0, 1]."""

    def overshoot(p: float) -> float:
        return rel_entr(mean, p) + rel_entr(1 - mean, 1 - p) + math.log(delta) / n

    pinsker = min(1.0, mean + hoeffding(n, delta))
    top = min(pinsker, math.nextafter(1, 0))
    if n > _EXACT_UP_TO or mean >= top or overshoot(top) <= 0:
        return pinsker
    return float(brentq(overshoot, mean, top, xtol=1e-15))


@dataclass(frozen=True, kw_only=True)
class HeldOutBound(Theorem):
    """A loss in [0, 1], averaged over all tuples of distinct held-out items.

    ε ≤ max{p : kl(Û ‖ p) ≤ ln(1/δ) / q}, with q = ⌊n / `arity`⌋. The mean Û is an average of means
    of q independent terms (Hoeffding, 1963), so q counts disjoint tuples and not all of them.

    Parameters
    ----------
    arity : float, default=2
        The items in a tuple. With 1, n counts independent tuples. If the mean is over some tuples
        only, and no item is in more than a share s of them, it is ns (Finner's inequality).

    Examples
    --------
    >>> round(HeldOutBound(arity=2).certificate(0.1, 200).bound, 3)
    0.189
    """

    arity: float = 2

    name = "the U-statistic bound"
    _risk = Risk(quantity="the error rate on new tuples")
    _assumptions = IID, HELD_OUT

    def __post_init__(self) -> None:
        check_real(self.arity, "arity", 1)

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        check_real(empirical, "empirical", 0, 1, closed="both")
        return {"confidence": kl_upper_limit(empirical, n // self.arity, delta) - empirical}


@dataclass(frozen=True)
class ClopperPearsonBound(Theorem):
    """A classifier with e errors on n held-out items: the 1 - δ quantile of Beta(e + 1, n - e).

    It does not hold for cross-validated counts, nor after a refit on all the data.

    Examples
    --------
    >>> round(ClopperPearsonBound().certificate(0.05, 100).bound, 4)
    0.1023
    """

    name = "Clopper-Pearson"
    _risk = Risk(quantity="the error rate on new items")
    _assumptions = IID, HELD_OUT

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        errors = n * check_real(empirical, "empirical", 0, 1, closed="both")
        if errors == n or n > _EXACT_UP_TO:
            return {"confidence": min(1 - empirical, hoeffding(n, delta))}
        return {"confidence": betainccinv(errors + 1, n - errors, delta) - empirical}


@dataclass(frozen=True)
class GivenAdmissible(Theorem):
    """From a theorem on all triplets, in which inadmissible ones cost 0, to the admissible ones.

    Its bound is divided by a lower limit on the chance of being admissible, at δ/2 each.

    Parameters
    ----------
    joint : Theorem
    share : float
        The share of admissible triplets among those of distinct items.
    averaged_share : float
        Their share among those that `joint` averages over, which may repeat an item.
    """

    joint: Theorem
    share: float
    averaged_share: float

    _least_sample = 3

    def __post_init__(self) -> None:
        self._check(shares="share averaged_share")

    @property
    def name(self) -> str:
        return self.joint.name

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        least = 1 - kl_upper_limit(1 - self.share, n // 3, delta / 2)
        overall = empirical * self.averaged_share
        added = self.joint._terms(n, delta / 2, overall)
        if self._risk.margin is None and overall + sum(added.values()) >= least:
            return {"confidence": 1 - empirical, "admissible share": 0.0}
        if least == 0:
            return dict.fromkeys([*added, "admissible share"], math.inf)
        terms = {name: value / least for name, value in added.items()}
        return terms | {"admissible share": overall / least - empirical}

    @property
    def _risk(self) -> Risk:
        return self.joint._risk

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return self.joint._assumptions
