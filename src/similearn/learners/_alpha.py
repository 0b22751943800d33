"""What `alpha="auto"` means."""

from typing import Any

import numpy as np

from similearn._utils.validation import check_real, is_auto


def fade(n_rows: int, rank: int) -> float:
    """The share of its strength that alpha="auto" keeps, which falls as n/d grows."""
    return float(1 / np.sqrt(1 + n_rows / (100 * rank)))


def resolve_alpha(
    alpha: Any, strength: float, n_rows: int, rank: int, *, positive: bool = False
) -> float:
    """The user's `alpha`; for "auto", the learner's `strength`, faded as n/d grows."""
    if is_auto(alpha, "alpha"):
        return float(strength * fade(n_rows, rank))
    return check_real(alpha, "alpha", closed="neither" if positive else "left")
