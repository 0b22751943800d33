"""One instance of the general regularised problem."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A loss, one or more penalties, and a form."""

    loss: str
    penalties: tuple[str, ...]
    form: str
    margin: float = 1.0
    threshold: float | None = None
    basis: Any = None

    @property
    def rotates(self) -> bool:
        """Whether the problem is the same in any orthonormal basis."""
        return self.form in ("full", "low_rank") and not {"l1", "l21"} & set(self.penalties)

    def natural_square(self, kind: str) -> float:
        """The median d² of the compared pairs under the natural metric, M₀."""
        return self.threshold or (self.margin or 1.0) * (10 if kind == "pairs" else 1)
