"""What every bound shares, and the union bound that joins several."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from similearn._utils.validation import check_count, check_real

from .certificate import LARGEST_SAMPLE, Certificate, Risk

IID = "The items are independent draws from the distribution that new items come from."
FIXED = "The theorem's constants were fixed before the sample was seen."
IN_BALL = "The radius holds for every possible item, not only for those of the sample."

# An LP solver may overstep a limit on the norm by about this share.
_SLACK = 1e-6
_LOWEST_RUNG = -60


class Theorem(ABC):
    """A bound with its constants: true risk ≤ empirical risk + `excess`, but for a chance `delta`.

    It needs no model or data, so it also serves for planning. `empirical`, the risk on the sample,
    affects the terms of the held-out bounds alone.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """How a sentence refers to the bound."""

    def terms(self, n: float, delta: float = 0.05, *, empirical: float = 0.0) -> dict[str, float]:
        """What is added to the empirical risk of a sample of `n`, by name."""
        # NumPy cannot check an integer beyond 64 bits.
        n = check_real(float(n) if isinstance(n, int) else n, "n", self._least_sample)
        terms = self._terms(n, check_delta(delta), check_real(empirical, "empirical"))
        return {name: float(value) for name, value in terms.items()}

    def excess(self, n: float, delta: float = 0.05, *, empirical: float = 0.0) -> float:
        """The sum of the `terms`."""
        return sum(self.terms(n, delta, empirical=empirical).values())

    def sample_size(self, excess: float, delta: float = 0.05, *, empirical: float = 0.0) -> float:
        """The least n that adds at most `excess`; infinite if there is none up to 1e300."""
        check_real(excess, "excess", closed="neither")
        return self._least_n(lambda n: self.excess(n, delta, empirical=empirical) <= excess)

    def certificate(self, empirical: float, n: int, delta: float = 0.05) -> Certificate:
        """The bound for an empirical risk on a sample of `n`. No assumption is checked."""
        terms, risk = self.terms(n, delta, empirical=empirical), self._risk

        def says_something(n: float) -> bool:
            return not risk.is_vacuous(empirical + self.excess(n, delta, empirical=empirical))

        return Certificate(
            bound=float(empirical) + sum(terms.values()),
            empirical=float(empirical),
            terms=terms,
            n_samples=int(n),
            n_needed=math.inf if risk.is_vacuous(empirical) else self._least_n(says_something),
            delta=float(delta),
            assumptions=self._assumptions,
            theorem=self,
            _risk=risk,
        )

    @abstractmethod
    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        """The terms, whose sum must not rise with n."""

    @property
    @abstractmethod
    def _risk(self) -> Risk: ...

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return IID, FIXED

    @property
    def _least_sample(self) -> int:
        return math.ceil(getattr(self, "arity", 1))

    def _check(
        self, *, positive: str = "", non_negative: str = "", counts: str = "", shares: str = ""
    ) -> None:
        """Validate the constants that are named, and not None."""
        checks: list[tuple[str, Callable[[Any, str], Any]]] = [
            (positive, lambda value, name: check_real(value, name, closed="neither")),
            (non_negative, check_real),
            (counts, check_count),
            (shares, lambda value, name: check_real(value, name, 0, 1, closed="right")),
        ]
        for names, check in checks:
            for name in names.split():
                if (value := getattr(self, name)) is not None:
                    check(value, name)

    def _least_n(self, suffices: Callable[[float], bool]) -> float:
        """Bisect, in logs while the range is wide. The terms are steps in n, so roots won't do."""
        low, high = self._least_sample - 1, self._least_sample + 1
        while not suffices(high):
            if high >= LARGEST_SAMPLE:
                return math.inf
            low, high = high, min(high**2, int(LARGEST_SAMPLE))
        while high - low > max(1, high >> 50):
            middle = math.isqrt(low * high) if 0 < 4 * low < high else (low + high) // 2
            low, high = (low, middle) if suffices(middle) else (middle, high)
        return high if high < 2**50 else float(high)


@dataclass(frozen=True)
class UnionBound(Theorem):
    """The sum of theorems of one kind, each at its share of δ."""

    parts: tuple[Theorem, ...]
    shares: tuple[float, ...]

    @classmethod
    def evenly(cls, parts: Sequence[Theorem], n_settings: int) -> "UnionBound":
        """A part for each binary problem of a model that is one of `n_settings` tried."""
        share = 1 / (len(parts) * check_count(n_settings, "n_settings"))
        return cls(tuple(parts), (share,) * len(parts))

    @property
    def name(self) -> str:
        return self.parts[0].name

    def _terms(self, n: float, delta: float, empirical: float) -> dict[str, float]:
        total: dict[str, float] = defaultdict(float)
        for part, share in zip(self.parts, self.shares, strict=True):
            for name, value in part._terms(n, delta * share, empirical).items():
                total[name] += value
        return total

    @property
    def _risk(self) -> Risk:
        return self.parts[0]._risk

    @property
    def _assumptions(self) -> tuple[str, ...]:
        return self.parts[0]._assumptions

    @property
    def _least_sample(self) -> int:
        return self.parts[0]._least_sample


def at_fitted_norm(
    theorem_at: Callable[[float], Theorem], norm: float, prior: float, n: int, delta: float
) -> Theorem:
    """The tightest theorem that covers a fitted `norm`, from a ladder that was fixed beforehand.

    Rung j is the limit `prior` · √2ʲ. Rung 0 has half of δ, and any other 1 / (4|j|(|j| + 1)) of
    it. These sum to one, so all rungs hold at once and the choice among them is free.
    """
    prior *= 1 + _SLACK
    lowest = max(_LOWEST_RUNG, math.ceil(2 * math.log2(norm / prior))) if norm else _LOWEST_RUNG
    rungs = [
        UnionBound((theorem_at(prior * 2 ** (j / 2)),), (1 / (4 * abs(j) * (abs(j) + 1) or 2),))
        for j in range(lowest, max(lowest, 0) + 1)
    ]
    return min(rungs, key=lambda rung: rung.excess(n, delta))


def check_delta(delta: Any) -> float:
    return check_real(delta, "delta", 0, 1, closed="neither")


def hoeffding(n: float, delta: float) -> float:
    """√(ln(1/δ) / 2n): how far a mean of n terms in [0, 1] may fall short."""
    return math.sqrt(-math.log(delta) / (2 * n))
