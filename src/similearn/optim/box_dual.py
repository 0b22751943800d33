"""The box-constrained dual of the hinge.

[e]₊ is the largest u·e over 0 ≤ u ≤ 1, so a problem with hinges has a dual with one such u for
each constraint.
"""

import numpy as np

from similearn._utils.typing import Array


class DualHinge:
    """Proximal ascent on the dual: the method of multipliers.

    The loss is the largest u·e - width (u - u₀)² / 2 over the box, which is smooth in e. Minimising
    it in the primal, then calling `ascend`, is one proximal step from the duals u₀. The steps
    converge to the exact hinge's optimum though the width stays above zero.
    """

    def __init__(self, n_constraints: int, margin: float) -> None:
        self.duals = np.full(n_constraints, 0.5)
        self.width = self._margin = margin or 1.0

    def __call__(self, excess: Array) -> tuple[Array, Array]:
        slopes = np.clip(self.duals + excess / self.width, 0, 1)
        return slopes * excess - self.width / 2 * (slopes - self.duals) ** 2, slopes

    def ascend(self, excess: Array) -> None:
        self.duals = self(excess)[1]
        if self.width > self._margin / 20:
            self.narrow()

    def narrow(self) -> None:
        """Longer dual steps, at the price of a stiffer primal."""
        self.width = max(self.width / 2, 1e-7 * self._margin)
