"""Training by mini-batches until held-out rows stop gaining."""

from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from similearn._utils.labels import Labels
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_real, is_auto, warn
from similearn.metrics import Metric

from ._batches import MIN_BATCHES, Batch, count_batches, epoch
from ._early_stopping import EarlyStopping, HeldOut
from ._vectors import VectorLearner


class Trainee(Protocol):
    def step(self, batch: Batch, rate: float) -> float:
        """Update, and return the batch's loss before that."""

    def encode(self, rows: Array) -> tuple[Metric, Items]:
        """The rows as they are mapped now, and the metric between those."""

    def snapshot(self) -> Any:
        """A copy of the weights."""


class MiniBatchLearner(VectorLearner):
    learning_rate: Any
    batch_size: int
    n_iter_no_change: int
    tol: float
    verbose: bool

    def _train(
        self,
        model: Trainee,
        y: Any,
        held_out: HeldOut | None,
        rng: np.random.Generator,
        *,
        most_rate: float = 0.01,
    ) -> tuple[Any, bool]:
        """The best snapshot on `Labels` or constraints, and whether the score has settled."""
        check_count(self.batch_size, "batch_size", minimum=4 if isinstance(y, Labels) else 1)
        stopping = EarlyStopping(self.n_iter_no_change, self.tol)
        # Many steps to an epoch can be short ones.
        rate = min(most_rate, 0.03 / np.sqrt(max(MIN_BATCHES, count_batches(y, self.batch_size))))
        if not is_auto(self.learning_rate, "learning_rate"):
            rate = check_real(self.learning_rate, "learning_rate", closed="neither")

        def score() -> float:
            """Without held-out rows every epoch ties, so the last is the best."""
            return 0.0 if held_out is None else held_out.score(*model.encode(held_out.rows), -1)

        # Training often gets worse before it beats the start, which therefore sets no pace.
        losses, start, first_score = [], model.snapshot(), score()
        with progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report:
            for done in range(self.max_iter):
                share = 1 - done / self.max_iter if held_out is None else 1.0
                steps = [model.step(b, share * rate) for b in epoch(y, self.batch_size, rng)]
                losses.append(self._finite(float(np.mean(steps)), done + 1))
                if stopping.is_best(score()):
                    best, self.best_epoch_ = model.snapshot(), done + 1
                report("loss", losses[-1])
                if held_out is not None:
                    if stopping.is_done:
                        break
                    if stopping.n_stale and stopping.n_stale % 3 == 0:
                        rate /= 2

        if first_score > max(stopping.scores):
            best, self.best_epoch_ = start, 0
        self.loss_curve_, self.objective_ = np.array(losses), losses[max(self.best_epoch_ - 1, 0)]
        self.validation_scores_ = None if held_out is None else np.r_[first_score, stopping.scores]
        self.n_iter_ = len(losses)
        return best, held_out is None or stopping.is_done

    def _warn_of_outcome(self, *, has_settled: bool, kept_start: bool) -> None:
        name = type(self).__name__
        if not has_settled:
            warn(
                f"{name}'s held-out score may still be rising after {self.max_iter} epochs. "
                "Raise max_iter.",
                ConvergenceWarning,
            )
        elif kept_start:
            warn(f"{name} kept its untrained start, which served the held-out rows best.")

    def _finite(self, loss: float, number: int) -> float:
        if not np.isfinite(loss):
            raise ValueError(
                f"{type(self).__name__}'s loss became NaN or infinite in epoch {number}. "
                "Lower learning_rate, scale X, or give a module at least float32."
            )
        return loss
