"""LMNN's problem, with the answers that a checkpoint keeps."""

from collections.abc import Callable
from typing import Any

from similearn._utils.checkpoint import Checkpoint
from similearn._utils.typing import Array

from ._lmnn_problem import LargeMarginProblem


class ResumableProblem(LargeMarginProblem):
    """A recalled scan leaves no working set, and a recalled objective no slopes.

    So the last of each is owed, and is done when the first answer has to be computed.
    """

    def __init__(self, checkpoint: Checkpoint, *problem: Any) -> None:
        super().__init__(*problem)
        self._checkpoint = checkpoint
        self._owed: dict[str, Callable[[], tuple[Any, ...]]] = {}

    def count_violators(self) -> int:
        """The pairs of the working set that have a slope at the last point evaluated."""
        return int(self._recall("violators", self.pairs.count_violators))

    def lower_bound(self) -> float:
        return float(self._recall("bound", super().lower_bound))

    def gradient_in_matrix(self) -> Array:
        return self._recall("slope", super().gradient_in_matrix)

    def _scan(self, A: Array, width: float, guards: float, budget: int) -> None:
        pairs, earlier_counts, plain_scan = self.pairs, self.pairs.counts, super()._scan

        def scan() -> tuple[Any, ...]:
            pairs.counts = earlier_counts
            plain_scan(A, width, guards, budget)
            return pairs.counts, pairs.is_sampled, pairs.noise

        self._owed = {"scan": scan}
        pairs.counts, pairs.is_sampled, pairs.noise = self._checkpoint.recall("scan", A, self._pay)

    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        evaluate = super()._evaluate
        self._owed["objective"] = lambda: (*evaluate(A, width), self.exact)
        rounded, gradient, self.exact = self._checkpoint.recall("objective", A, self._pay)
        return rounded, gradient

    def _recall(self, question: str, compute: Callable[[], Any]) -> Any:
        def answer() -> tuple[Any]:
            self._pay()
            return (compute(),)

        return self._checkpoint.recall(question, 0, answer)[0]

    def _pay(self) -> tuple[Any, ...]:
        """Do what is owed, and return the last result."""
        owed, self._owed = self._owed, {}
        return [(), *(work() for work in owed.values())][-1]
