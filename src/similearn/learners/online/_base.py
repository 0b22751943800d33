"""`fit` and `partial_fit`, for a learner that is defined by its update."""

import copy
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from similearn._utils.checkpoint import Checkpoint, checkpoint_of
from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_real, is_auto, warn
from similearn.constraints import Pairs
from similearn.learners._maps import Maps, differ_in_units, require_different_rows
from similearn.learners._supervision import (
    AllSkippedError,
    triplets_of_pairs,
    usable,
    usable_of_both_signs,
)
from similearn.learners._vectors import VectorLearner
from similearn.metrics import ColumnMap, Metric
from similearn.metrics.mapped import apply_maps
from similearn.search.sampling import SAMPLED_ROWS, make_generator, sampled_rows

from ._stream import Drawn, Listed, Stream, Tuples, as_tuples, count_per_pass
from ._tally import Tally

#: All that a learner needs to go on, as numbers, arrays and lists of them. A model file holds it.
State = dict[str, Any]
#: Takes the tuples in order, and returns how many of them changed the state. Into the array it
#: writes the unweighted loss of each before its step. A tuple of weight zero changes nothing.
#: That of a learner with a `checkpoint` also has `state()`.
Update = Callable[[Tuples, Array], int]

#: The most features for which a dense d x d matrix is learned.
MAX_DENSE_FEATURES = 10_000


class OnlineLearner(VectorLearner, ABC):
    """A subclass gives the start, the update and the metric; this feeds it the tuples."""

    #: The parameters that shape the state, and so cannot change in mid-stream.
    _structure: ClassVar[tuple[str, ...]] = ("scale",)
    _allows_zero_alpha: ClassVar[bool] = False
    #: Whether a pass that changes nothing is the last.
    _stops_when_idle: ClassVar[bool] = True

    alpha: float | str
    n_constraints: int | str
    shuffle: bool
    random_state: Seed
    verbose: bool

    @property
    @abstractmethod
    def _kind(self) -> str:
        """What the update takes: "pairs" or "triplets"."""

    @abstractmethod
    def _check_parameters(self) -> None:
        """Those that are the learner's own."""

    @abstractmethod
    def _fit_maps(self, X: Matrix, *, as_given: bool) -> Maps:
        """From the rows of X to the points that the update sees."""

    @abstractmethod
    def _auto_alpha(self, points: Matrix) -> float: ...

    @abstractmethod
    def _start(self, points: Matrix, rng: np.random.Generator) -> State: ...

    @abstractmethod
    def _updater(self, state: State, points: Matrix) -> AbstractContextManager[Update]:
        """On leaving, it has replaced the entries of `state`. It never writes into one."""

    @abstractmethod
    def _metric(self, state: State) -> Metric:
        """On the rows of X. It may set further fitted attributes."""

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Make `max_iter` passes over the tuples in y, or over fresh ones if y is labels."""
        resumes = self._resumes
        X, y = self._check_batch(X, y, whole=True, resumes=resumes)
        require_different_rows(X)
        points = self._fit_points(X, resumes=resumes)
        stream = self._stream(points, y, whole=True)
        with checkpoint_of(self, X, y) as checkpoint:
            if not (self._learn(points, stream, self.max_iter, checkpoint) or resumes):
                self._warn_of_no_change()
        return self

    @all_or_nothing
    def partial_fit(self, X: Items, y: Any) -> Self:
        """Make one pass over a batch: the constraints in y, in order, on the rows of this X.

        Labels give tuples within the batch, and so do pairs for a learner of triplets. The first
        batch fixes the scaling of the columns.
        """
        resumes = hasattr(self, "metric_")
        X, y = self._check_batch(X, y, whole=False, resumes=resumes)
        if resumes:
            _warn_of_ignored_columns(self.maps_, X)
        points = self._points(X) if resumes else self._fit_points(X, resumes=False)
        try:
            self._learn(points, self._stream(points, y, whole=False), 1, Checkpoint())
        except AllSkippedError as error:
            if not resumes:
                raise
            warn(f"The batch was skipped. {error}")
        return self

    def losses(self, X: Items, y: Any) -> Array:
        """The loss that the model, held fixed, suffers at each step of `partial_fit(X, y)`.

        For the regret against this model, subtract their running sum from another learner's
        `cumulative_loss_` on the same constraints.
        """
        check_is_fitted(self)
        X, y = self._check_batch(X, y, whole=False, resumes=True)
        model, points, parts = copy.copy(self), self._points(X), []
        stream = model._stream(points, y, whole=False)
        with model._updater(dict(self.state_), points) as update:
            for tuples in stream.one_pass(self._generator()):
                idle = tuples._replace(weights=np.zeros_like(tuples.weights))
                parts.append(tuples.weights * _in_short_calls(update, idle)[0])
        return np.concatenate(parts)

    def _check_batch(self, X: Items, y: Any, *, whole: bool, resumes: bool) -> tuple[Matrix, Any]:
        self._check_settings(resumes=resumes)
        # A warm start has its own error for another width, but not for other names.
        is_plain_warm_start = whole and not hasattr(X, "columns")
        X, kind = self._check_fit_input(X, y, reset=not resumes or is_plain_warm_start)
        if kind != "labels":
            return X, y
        # In one batch of many, a class with a single row is no cause for a warning.
        rows, labels = self._labels_by_class(y, needed=2 if whole else 1)
        as_given = np.argsort(rows)
        X = X if len(rows) == X.shape[0] else X[rows[as_given]]
        return X, Labels(labels.classes, labels.codes[as_given])

    def _check_settings(self, *, resumes: bool) -> None:
        self._check_parameters()
        check_scalar(self.shuffle, "shuffle", (bool, np.bool_))
        if not is_auto(self.alpha, "alpha"):
            check_real(self.alpha, "alpha", closed="left" if self._allows_zero_alpha else "neither")
        for name in self._structure if resumes else ():
            if getattr(self, name) != self.structure_[name]:
                raise ValueError(
                    f"{name} was {self.structure_[name]!r} when learning began, and cannot change "
                    "while it goes on. Set it back, or call fit with warm_start=False."
                )

    def _fit_points(self, X: Matrix, *, resumes: bool) -> Matrix:
        is_whole = sparse.issparse(X) or len(X) <= SAMPLED_ROWS
        if is_whole and not sparse.issparse(X):  # Sums round by the layout, and steps amplify that.
            X = np.ascontiguousarray(X)
        self._begin(X if is_whole else X[sampled_rows(len(X))], resumes=resumes)
        return self._points(X)

    def _begin(self, X: Matrix, *, resumes: bool) -> None:
        """Fit the maps and start. If it `resumes`, the maps change only for X in other units."""
        maps = self._fit_maps(X, as_given=self.scale is None and not is_auto(self.alpha, "alpha"))
        if resumes:
            self.maps_: Maps = maps if differ_in_units(maps, self.maps_) else self.maps_
            return
        self.maps_ = maps
        self.structure_: dict[str, Any] = {name: getattr(self, name) for name in self._structure}
        self.n_steps_ = self.n_updates_ = 0
        self.loss_steps_, self.cumulative_loss_ = np.zeros(0, np.int64), np.zeros(0)
        self.state_: State = self._start(self._points(X), self._generator())

    def _points(self, X: Matrix) -> Matrix:
        return mapped_points(self.maps_, X)

    def _resolve_alpha(self, points: Matrix) -> float:
        return float(self._auto_alpha(points) if self.alpha == "auto" else self.alpha)

    def _generator(self) -> np.random.Generator:
        """It moves on with the steps, or every batch of one size would get the same draws."""
        return np.random.default_rng([self._seed(), self.n_steps_])

    def _seed(self) -> int:
        return int(make_generator(self.random_state).integers(2**63))

    def _stream(self, points: Matrix, y: Any, *, whole: bool) -> Stream:
        """`whole` says that y is all there is to learn from, not one batch of many."""
        name = type(self).__name__
        if isinstance(y, Labels):
            count = count_per_pass(points.shape[0], self.n_constraints)
            if self.n_constraints == "auto" and not whole:  # The floor would overfit a small batch.
                count = 10 * points.shape[0]
            return Drawn(y, self._kind, count)
        if isinstance(y, Pairs) and self._kind == "triplets":
            y = usable(triplets_of_pairs(y, points, name, self.random_state), points)
        elif isinstance(y, Pairs) and whole and "one sign" in self.description.exemptions:
            y = usable_of_both_signs(y, points, name)
        else:
            y = usable(y, points)
        return Listed(as_tuples(y), shuffle=whole and self.shuffle)

    def _learn(self, points: Matrix, stream: Stream, n_passes: int, checkpoint: Checkpoint) -> int:
        """Set the fitted attributes, and return how many tuples made a change."""
        self.alpha_ = self._resolve_alpha(points)
        state, tally = self._standing(checkpoint)
        rng = np.random.default_rng([tally.seed, self.n_steps_])
        for _ in range(tally.n_passes):  # The draws that came before the checkpoint.
            deque(stream.one_pass(rng), maxlen=0)
        with (
            progress_bar(type(self).__name__, n_passes, show=self.verbose) as report,
            self._updater(state, points) as update,
        ):
            while tally.n_passes < n_passes:
                before = tally.n_updates
                for tuples in islice(stream.one_pass(rng), tally.n_blocks, None):
                    losses, n_updates = _in_short_calls(update, tuples)
                    tally.add(losses * tuples.weights, tuples.weights.sum(), n_updates)
                    checkpoint.offer(lambda: update.state() | vars(tally))  # type: ignore[attr-defined]
                tally.end_pass()
                report("mean loss", tally.objective)
                if self._stops_when_idle and tally.n_updates == before:
                    break
        self._conclude(state, tally)
        return tally.n_updates

    def _standing(self, checkpoint: Checkpoint) -> tuple[State, Tally]:
        """Where a fit begins, or where the checkpoint says that it had come to."""
        if (saved := checkpoint.last_state()) is None:
            return dict(self.state_), Tally(self._seed(), self.loss_steps_, self.cumulative_loss_)
        tally = Tally(*(saved[field.name] for field in fields(Tally)))
        return {name: saved[name] for name in self.state_}, tally

    def _conclude(self, state: State, tally: Tally) -> None:
        if not _is_finite([tally.objective, *state.values()]):
            raise ValueError(
                f"{type(self).__name__} diverged: its steps are too long for rows of this size. "
                "Raise alpha, or use scale='auto'."
            )
        self.loss_steps_, self.cumulative_loss_ = tally.steps, tally.totals
        self.n_steps_, self.n_updates_ = int(tally.steps[-1]), self.n_updates_ + tally.n_updates
        self.objective_, self.n_iter_ = tally.objective, tally.n_passes
        self.metric_, self.state_ = self._metric(state), state

    def _warn_of_no_change(self) -> None:
        warn(f"{type(self).__name__} kept its starting metric: no tuple called for a change.")


def mapped_points(maps: Maps, X: Matrix) -> Matrix:
    """In float64. Many dense rows are mapped in blocks, so that only the result is held whole."""
    if sparse.issparse(X) or len(X) <= SAMPLED_ROWS:
        return apply_maps(maps, X.astype(np.float64, copy=False))
    shape = len(X), mapped_points(maps, X[:1]).shape[1]
    check_memory(8 * shape[0] * shape[1], f"Fitting on {len(X)} rows", "Use partial_fit")
    points = np.empty(shape)
    for rows in row_blocks(*shape):
        points[rows] = apply_maps(maps, X[rows].astype(np.float64))
    return points


def _in_short_calls(update: Update, tuples: Tuples) -> tuple[Array, int]:
    """The losses and the number of changes. Between calls, Python can answer Ctrl-C."""
    losses, first, length, n_updates = np.empty(len(tuples.rows)), 0, 16, 0
    while first < len(losses):
        began, part = time.perf_counter(), slice(first, first + length)
        n_updates += update(tuples.part(part), losses[part])
        first += length
        length *= 4 if time.perf_counter() - began < 0.05 else 1
    return losses, n_updates


def _is_finite(value: Any) -> bool:
    return (
        all(map(_is_finite, value)) if isinstance(value, list) else bool(np.isfinite(value).all())
    )


def _warn_of_ignored_columns(maps: Maps, X: Matrix) -> None:
    for step in maps:
        if isinstance(step, ColumnMap) and len(ignored := np.flatnonzero(step.scales == 0)):
            ends = [X[:, ignored].min(axis=0), X[:, ignored].max(axis=0)]
            ends = [end.toarray().ravel() if sparse.issparse(end) else end for end in ends]
            if n_varying := np.sum(~np.isclose(ends, step.centre[ignored], atol=0).all(axis=0)):
                warn(
                    f"{n_varying} columns were constant in the first batch, so the metric ignores "
                    "them. Begin with a larger batch, or scale X yourself and set scale=None."
                )


def check_dense_model(name: str, width: int, n_arrays: int, alternative: str) -> None:
    """Refuse `n_arrays` dense square matrices that are too large to hold or to update."""
    cure = f"{alternative}, or reduce the features with PCA"
    if width > MAX_DENSE_FEATURES + 1:  # The maps may have appended one.
        raise MemoryError(
            f"{name} learns a dense d x d matrix, for at most {MAX_DENSE_FEATURES} features. "
            f"{cure}."
        )
    check_memory(8 * n_arrays * width**2, f"Learning a {width} x {width} matrix", cure)
