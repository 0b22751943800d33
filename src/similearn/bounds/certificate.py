"""What a bound says, and on what conditions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any, Self

#: The search for a sample size stops here, short of the largest float.
LARGEST_SAMPLE = 1e300


@dataclass(frozen=True, kw_only=True)
class Risk:
    """The quantity that a theorem bounds.

    Attributes
    ----------
    quantity : str
    measure : str
        What stands for it on the sample.
    trivial : float
        A bound of this or more says nothing.
    margin : float or None
        The least loss of a mistake, or None where the quantity is an error rate already.
    """

    quantity: str
    measure: str = "error"
    trivial: float = 1.0
    margin: float | None = None

    @classmethod
    def of_loss(cls, quantity: str, margin: float, loss_range: float) -> Self:
        """A mean loss. With no margin it bounds no error rate, and need only beat its range."""
        return cls(quantity=quantity, measure="loss", trivial=margin or loss_range, margin=margin)

    def is_vacuous(self, bound: float) -> bool:
        # A bound that is cut off at the trivial one may round to just below it.
        return bound >= self.trivial * (1 - 1e-12)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """An upper bound on a model's risk on new data. `print` it to get it in words.

    If the `assumptions` hold, the chance of drawing a sample whose `bound` is below the true risk
    is at most `delta`.

    Attributes
    ----------
    bound : float
        `empirical` plus the `terms`.
    empirical : float
        The risk on the sample.
    terms : dict
        What the theorem adds, by name.
    quantity : str
        What is bounded.
    error_bound : float
        The bound on the error rate that follows, at most 1. A hinge risk is divided by its margin.
    vacuous : bool
        Whether the bound says nothing: an error rate of 1, or a hinge risk of its margin or more.
        With a margin of zero, whether it is no better than the largest possible loss.
    n_samples : int
    n_needed : int or float
        The least sample size at which the bound is not vacuous, if all that was measured stays as
        it is. Infinite if there is none up to 1e300.
    delta : float
    assumptions : tuple of str
        What the theorem needs. Those that cannot be checked are the user's to meet.
    is_estimate : bool
        Whether an assumption is known to fail, so that the number is no guarantee.
    reasons : tuple of str
        Why it is an estimate.
    theorem : Theorem
        To evaluate at other sample sizes. It may combine several theorems, so rely only on the
        methods of `Theorem`.
    """

    bound: float
    empirical: float
    terms: dict[str, float] = field(hash=False)
    n_samples: int
    n_needed: float
    delta: float
    assumptions: tuple[str, ...] = field(repr=False)
    reasons: tuple[str, ...] = ()
    theorem: Any = field(repr=False)
    _risk: Risk = field(repr=False)
    _cure: str = field(default="", repr=False)

    @property
    def quantity(self) -> str:
        return self._risk.quantity

    @property
    def vacuous(self) -> bool:
        return self._risk.is_vacuous(self.bound)

    @property
    def error_bound(self) -> float:
        margin = self._risk.margin
        return 1.0 if margin == 0 else min(1.0, self.bound / (margin or 1.0))

    @property
    def is_estimate(self) -> bool:
        return bool(self.reasons)

    def _qualified(
        self,
        *,
        quantity: str | None = None,
        assumptions: Iterable[str] = (),
        reasons: Iterable[str] = (),
        cure: str = "",
    ) -> Self:
        """With what a model and its sample add to the bare theorem. `cure` is for vacuity."""
        return replace(
            self,
            _risk=replace(self._risk, quantity=quantity or self.quantity),
            assumptions=(*self.assumptions, *assumptions),
            reasons=(*self.reasons, *reasons),
            _cure=cure,
        )

    def __repr__(self) -> str:
        names = "bound", "empirical", "vacuous", "is_estimate", "delta", "n_samples", "n_needed"
        return f"Certificate({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __str__(self) -> str:
        risk, confidence = self._risk, f"{100 * (1 - Decimal(str(self.delta))):f}"
        confidence = confidence.rstrip("0").rstrip(".") if "." in confidence else confidence
        is_rate = risk.margin is None
        bound = _rate(self.error_bound) if is_rate else _rounded_up(self.bound)
        empirical = round(self.empirical, 9)
        measured = f"{100 * empirical:.3g}%" if is_rate else f"{empirical:.3g}"
        if self.is_estimate:
            opening = f"Estimate, not a guarantee: at a nominal {confidence}% confidence"
        else:
            opening = f"With {confidence}% confidence"
        sentences = [
            f"{opening}, {risk.quantity} is at most {bound} ({self.theorem.name}; the "
            f"{risk.measure} on the sample of {_size(self.n_samples)} is {measured})."
        ]
        if self.vacuous:
            sentences.append(f"{self._why_vacuous()} {self._cure}".strip())
        elif risk.margin == 0:
            sentences.append("With a margin of zero, that bounds no error rate.")
        elif not is_rate:
            sentences.append(f"So the error rate is at most {_rate(self.error_bound)}.")
        if self.is_estimate:
            sentences.append(f"It is an estimate because {'; and '.join(self.reasons)}.")
        return " ".join(sentences)

    def _why_vacuous(self) -> str:
        risk = self._risk
        verdict = "That is vacuous"
        if risk.margin is not None:
            verdict += f", as only a bound below {risk.trivial:.3g} says anything"
        if risk.is_vacuous(self.empirical):
            return f"{verdict}. More data would not help: the {risk.measure} itself is too high."
        if risk.is_vacuous(self.empirical + self.terms.get("optimisation", 0.0)):
            return f"{verdict}. The solver's duality gap alone makes it so: fit with a smaller tol."
        if math.isinf(self.n_needed):
            return f"{verdict}. It would stay so at any attainable sample size."
        return f"{verdict}. It would take a sample of {_size(self.n_needed)} to change that."


def _rounded_up(value: float) -> str:
    """To three digits, and upwards, so that what is printed is still a bound."""
    digits = Context(prec=3, rounding=ROUND_CEILING).create_decimal(f"{value:.12g}")
    return f"{float(digits):g}"


def _rate(share: float) -> str:
    return f"{_rounded_up(100 * share)}%"


def _size(n: float) -> str:
    return f"{n:,.0f}" if n < 1e9 else f"{n:.1e}"
