"""Checks that supervision fits its items and has something to say."""

from typing import Any

from similearn._utils.items import count
from similearn._utils.typing import Items

from .base import Constraints
from .pairs import Pairs

_SPLIT_ADVICE = (
    "If this is a cross-validation fold: a split by item keeps only the constraints inside it, "
    "so use ComponentKFold, QueryKFold or split_constraints."
)


def check_supervision(X: Items, y: Any) -> None:
    """y has an entry for each row of X, and some constraint if it is constraints."""
    if count(y) != count(X):
        size = f"n_samples={len(y)}" if isinstance(y, Constraints) else f"{count(y)} rows"
        raise ValueError(f"X and y have inconsistent lengths: X has {count(X)} rows, y {size}.")
    if isinstance(y, Constraints) and not y.weights.any():
        found = "only zero weights" if y.n_constraints else f"no {y.kind}"
        raise ValueError(f"y has {found}. {_SPLIT_ADVICE}")


def require_signs(pairs: Pairs, purpose: str, signs: tuple[bool, ...] = (True, False)) -> None:
    for sign in signs:
        if not pairs.weights[pairs.similar == sign].any():
            name = "similar" if sign else "dissimilar"
            if (pairs.similar == sign).any():
                raise ValueError(f"{purpose} needs {name} pairs, and all in y have weight zero.")
            raise ValueError(f"{purpose} needs {name} pairs, and y has none. {_SPLIT_ADVICE}")
