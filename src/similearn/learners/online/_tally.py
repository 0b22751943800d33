"""How far a fit has come, and what it has lost on the way."""

from dataclasses import dataclass

import numpy as np

from similearn._utils.typing import Array

from ._history import extend_history


@dataclass
class Tally:
    """All numbers and arrays, so that a checkpoint can hold it."""

    #: Of the draws of the fit.
    seed: int
    #: As `extend_history` keeps them, since the first fit.
    steps: Array
    totals: Array
    n_updates: int = 0
    n_passes: int = 0
    #: Of the pass under way.
    n_blocks: int = 0
    loss: float = 0.0
    weight: float = 0.0
    #: The mean loss of the last whole pass.
    objective: float = np.nan

    def add(self, losses: Array, weight: float, n_updates: int) -> None:
        """A block of tuples, with their weighted losses."""
        self.steps, self.totals = extend_history(self.steps, self.totals, losses)
        self.loss, self.weight = self.loss + losses.sum(), self.weight + weight
        self.n_updates, self.n_blocks = self.n_updates + n_updates, self.n_blocks + 1

    def end_pass(self) -> None:
        self.objective, self.n_passes = float(self.loss / self.weight), self.n_passes + 1
        self.n_blocks, self.loss, self.weight = 0, 0.0, 0.0
