"""The outcome of a clustering run, and the choice among runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from similearn._utils.progress import Report
from similearn._utils.typing import Array


@dataclass(frozen=True)
class Partition:
    """`centres` are means, or the rows of medoids."""

    centres: Array
    labels: Array
    inertia: float
    n_iter: int
    converged: bool
    broken_weight: int = 0

    @property
    def objective(self) -> tuple[int, float]:
        return self.broken_weight, self.inertia


def best_of(runs: Iterable[Partition], report: Report) -> Partition:
    """The first run with the least objective."""

    def reported() -> Iterator[Partition]:
        for run in runs:
            report("inertia", run.inertia)
            yield run

    return min(reported(), key=lambda run: run.objective)
