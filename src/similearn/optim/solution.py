"""What a solver hands back."""

from dataclasses import dataclass

from similearn._utils.typing import Array


@dataclass(frozen=True)
class Solution:
    factor: Array
    objective: float
    duality_gap: float
    n_iter: int
    converged: bool
