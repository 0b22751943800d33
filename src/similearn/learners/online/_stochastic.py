"""The state of mini-batch SGD, between its stored form and the arrays that the kernels change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from similearn._kernels import stochastic as kernels
from similearn._utils.frozen import read_only_view
from similearn._utils.typing import Array, Matrix

from ._base import State
from ._stream import Tuples

FORMS = {"full": kernels.FULL, "low_rank": kernels.LOW_RANK, "diagonal": kernels.DIAGONAL}
LOSSES = {
    "hinge": kernels.HINGE,
    "smooth_hinge": kernels.SMOOTH_HINGE,
    "squared_hinge": kernels.SQUARED_HINGE,
    "logistic": kernels.LOGISTIC,
    "contrastive": kernels.CONTRASTIVE,
}


class Settings(NamedTuple):
    form: str
    is_distance: bool
    loss: str
    margin: float
    alpha: float
    learning_rate: float
    batch_size: int


def new_state(parameters: Array, form: str, threshold: float) -> State:
    """`parameters` is laid out as `_kernels.stochastic` says."""
    return {
        "parameters": parameters,
        "prior": parameters if form == "low_rank" else np.zeros((0, 0)),
        "threshold": np.array([threshold]),
        "squares": np.zeros(len(parameters) + 1),
        "n_pending": 0,
        "pending_rows": np.zeros(0, np.int64),
        "pending_gradient": np.zeros((0, parameters.shape[1])),
        "pending_threshold": np.zeros(1),
    }


class Descent:
    """Works on a copy of `state`. A mini-batch under way is held as the sum of its gradients."""

    def __init__(self, state: State, settings: Settings) -> None:
        self._state, parameters = state, np.array(state["parameters"], order="C")
        n_rows, rank = parameters.shape
        has_two_factors = settings.form == "low_rank" and not settings.is_distance
        width = n_rows // 2 if has_two_factors else n_rows
        self._is_projected = settings.form == "full" and settings.is_distance
        self.model = kernels.Model(
            FORMS[settings.form], settings.is_distance, LOSSES[settings.loss], settings.margin,
            parameters, state["threshold"].copy(), n_rows - width,
        )  # fmt: skip
        self._schedule = kernels.Schedule(
            settings.learning_rate, settings.alpha, settings.batch_size,
            read_only_view(state["prior"]),
            state["squares"].copy(), np.zeros(n_rows, np.int64), np.array([0, state["n_pending"]]),
        )  # fmt: skip
        pending = state["pending_rows"]
        self.gradient = gradient = kernels.Gradient(
            np.zeros((n_rows, rank)), state["pending_threshold"].copy(),
            np.zeros(n_rows, np.int64), np.zeros(n_rows, bool), np.array([len(pending)]),
        )  # fmt: skip
        gradient.parameters[pending] = state["pending_gradient"]
        gradient.touched[: len(pending)], gradient.is_touched[pending] = pending, True
        self.scratch = kernels.Scratch(
            np.arange(width), np.zeros(width), np.zeros(width), np.full(width, -1),
            np.zeros(rank), np.zeros(rank),
        )  # fmt: skip

    def update(self, points: kernels.Points, tuples: Tuples, losses: Array) -> int:
        """As `Update`, with a step at the end of each mini-batch."""
        first = n_updates = 0
        rows, signs, weights = map(np.ascontiguousarray, tuples[:3])
        while first < len(losses):
            n_taken, n_active = kernels.descend(
                self.model, self._schedule, points, rows[first:], signs[first:], weights[first:],
                losses[first:], self.gradient, self.scratch,
            )  # fmt: skip
            first, n_updates = first + n_taken, n_updates + n_active
            if self._schedule.counts[1] >= self._schedule.batch_size:
                self._step()
        return n_updates

    def add(self, sums: Array, threshold_sum: Array, n_tuples: int) -> None:
        """Take in the gradient of tuples that were seen elsewhere."""
        gradient = self.gradient
        gradient.parameters[:] += sums
        gradient.threshold[:] += threshold_sum
        gradient.touched[:], gradient.n_touched[0] = np.arange(len(sums)), len(sums)
        gradient.is_touched[:] = True
        self._schedule.counts[1] += n_tuples
        if self._schedule.counts[1] >= self._schedule.batch_size:
            self._step()

    def finish(self) -> None:
        """Take the step of a mini-batch that is not full."""
        if self._schedule.counts[1]:
            self._step()
            self._catch_up()

    def state(self) -> State:
        self._catch_up()
        gradient = self.gradient
        pending = gradient.touched[: gradient.n_touched[0]].copy()
        return self._state | {
            "parameters": self.model.parameters,
            "threshold": self.model.threshold,
            "squares": self._schedule.squares,
            "n_pending": int(self._schedule.counts[1]),
            "pending_rows": pending,
            "pending_gradient": gradient.parameters[pending],
            "pending_threshold": gradient.threshold,
        }

    def _catch_up(self) -> None:
        if not self._is_projected:
            kernels.catch_up_all(self.model, self._schedule)

    def _step(self) -> None:
        if not self._is_projected:
            kernels.take_step(self.model, self._schedule, self.gradient)
            return
        # The projection onto M ⪰ 0 is the right one only if all of M has one step size.
        matrix, schedule, sums = self.model.parameters, self._schedule, self.gradient.parameters
        slope = (sums + sums.T) / (2 * schedule.batch_size)
        schedule.squares[:-1] += np.vdot(slope, slope) / len(matrix)
        if schedule.squares[0] > 0:
            step = schedule.learning_rate / np.sqrt(schedule.squares[0])
            matrix -= step * slope
            matrix.flat[:: len(matrix) + 1] += step * schedule.alpha
            matrix /= 1 + step * schedule.alpha
            _project_in_place(matrix)
        kernels.step_threshold(self.model, schedule, self.gradient)
        sums[:] = self.gradient.is_touched[:] = self.gradient.n_touched[0] = schedule.counts[1] = 0


def gradient_at(
    parameters: Array, threshold: Array, settings: Settings, points: Array, blocks: Iterable[Tuples]
) -> tuple[Array, Array, float, int]:
    """What `Descent.add` takes; the weighted loss; and how many tuples have a gradient."""
    descent = Descent(new_state(parameters, settings.form, threshold[0]), settings)
    table, total, n_active = kernel_points(points), 0.0, 0
    for tuples in blocks:
        rows, signs, weights = (np.require(column, None, ["C", "W"]) for column in tuples[:3])
        losses = np.empty(len(rows))
        n_active += kernels.add_gradient(
            descent.model, table, rows, signs, weights, losses, descent.gradient, descent.scratch
        )
        total += float(losses @ weights)
    return descent.gradient.parameters, descent.gradient.threshold, total, n_active


@dataclass
class DescentOn:
    """An `Update` whose state can be read between two calls."""

    descent: Descent
    points: kernels.Points

    def __call__(self, tuples: Tuples, losses: Array) -> int:
        return self.descent.update(self.points, tuples, losses)

    def state(self) -> State:
        return self.descent.state()


def _project_in_place(matrix: Array) -> None:
    """Onto M ⪰ 0. Cholesky's factorisation tells, at a tenth of the cost, if it is there."""
    if lapack.dpotrf(matrix)[1] and np.isfinite(matrix).all():
        values, axes = np.linalg.eigh(matrix)
        root = axes * np.sqrt(np.maximum(values, 0))
        matrix[:] = root @ root.T


def kernel_points(points: Matrix) -> kernels.Points:
    if not sparse.issparse(points):
        none = read_only_view(np.zeros(0, np.int64))
        return kernels.Points(read_only_view(points), read_only_view(np.zeros(0)), none, none)
    points = sparse.csr_array(points)
    indices, indptr = (read_only_view(part, np.int64) for part in (points.indices, points.indptr))
    return kernels.Points(
        read_only_view(np.zeros((0, 0))), read_only_view(points.data), indices, indptr
    )
