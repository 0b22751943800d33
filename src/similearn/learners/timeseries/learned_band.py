"""Dynamic time warping with a band that is learned for each class."""

from collections import deque
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import encode_labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, inner_step, progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_flag, is_auto
from similearn.learners.base import Description
from similearn.metrics import DTW, ClassBandDTW
from similearn.metrics.series.warping import fill_columns, shape_of

from ._base import Sample, Verdict, WarpingLearner

#: Fills the distances to these references, under these widths.
Fill = Callable[[Array, Array, Array], None]


class LearnedBandDTW(WarpingLearner):
    """`DTW` within a band whose width varies along the series, and from class to class.

    A reference of class c allows |i - j| ≤ r_c(i) at step i of the query. The search climbs on the
    leave-one-out 1-NN error: it widens or narrows a stretch of one band, keeps that if it helps,
    and otherwise tries each half of the stretch.

    This is a reconstruction of Ratanamahatana and Keogh's search, which the book only cites. By
    default it starts from the best single width, not from 0. Between equal errors, a change helps
    if it makes the own class nearer, beside the others. On few series the bands can overfit, so
    compare `n_segments=1, per_class=False`, which is one cross-validated width.

    Parameters
    ----------
    per_class : bool, default=True
        Otherwise all the classes share one band.
    n_segments : int, default=8
        No stretch is shorter than the series over this.
    init : int or "auto", default="auto"
        The width to start from, in steps.
    max_samples : int or None, default=300
        About the most series to climb on. The time grows as its square.
    scale : "auto" or None, default="auto"
        Whether to standardise each channel, over all the series together. Use None if the channels
        share a unit.
    max_iter : int, default=5000
        The most changes to try.
    tol : float, default=1e-3
        The least gain that helps between equal errors: in the mean of (b - a) / (b + a), for the
        distances a to the own class and b to the others.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : ClassBandDTW, or DTW without `per_class`
        It takes a reference's class as `reference_info`, which a task passes on for the training
        series. Any other reference has the width `band_`.
    bands_ : array of shape (n_classes, length), or (1, length)
        The widths, along the median length.
    band_ : int
        The width that the search started from.
    classes_ : array
    reference_info_ : array
    objective_ : float
        The leave-one-out error, which is optimistic.
    n_iter_ : int

    References
    ----------
    Ratanamahatana and Keogh, "Making time-series classification more accurate using learned
    constraints", SDM 2004.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.3.
    """

    description = Description(
        family="timeseries",
        input_kind="series",
        supervision=("labels",),
        form="warping",
        global_optimum=False,
        cost="O(n² l r d), for series of l steps and a width of r",
        reference="Ratanamahatana and Keogh (2004)",
        priority=3,
        settings=({"per_class": False, "n_segments": 1},),
    )

    def __init__(
        self,
        *,
        per_class: bool = True,
        n_segments: int = 8,
        init: int | str = "auto",
        max_samples: int | None = 300,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.per_class = per_class
        self.n_segments = n_segments
        self.init = init
        self.max_samples = max_samples
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from series, and their class labels."""
        check_count(self.n_segments, "n_segments")
        check_flag(self.per_class, "per_class")
        sample = Sample.of(self, self._check_fit_input(X, y), y, self.max_samples)
        length, rows = sample.length, np.arange(len(sample.series))
        if is_auto(self.init, "init"):
            widths = np.unique(np.r_[0, np.geomspace(1, length, 24).round()].astype(int)).tolist()
        else:
            widths = [check_count(self.init, "init", minimum=0)]
        steps = DTW(local=sample.local)._steps(sample.series, query=True)
        groups = np.split(rows, sample.labels.starts[1:-1]) if self.per_class else [rows]

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("LearnedBandDTW", self.max_iter, show=self.verbose) as report,
        ):

            def fill(distances: Array, columns: Array, band: Any) -> None:
                fill_columns(steps, steps, columns, shape_of(band), workers, distances)

            def at_width(width: int) -> Array:
                fill(distances := np.empty((len(rows), len(rows))), rows, width)
                return distances

            self.band_ = sample.best_of(widths, at_width, inner_step)[0]
            self.bands_ = np.full((len(groups), length), self.band_)
            verdict = self._climb(sample, at_width(self.band_), groups, fill, report)

        self.objective_, self.classes_ = verdict.error, sample.labels.classes
        options: dict[str, Any] = {"local": sample.local, "n_jobs": self.n_jobs}
        if self.per_class:
            self.metric_ = ClassBandDTW(self.bands_, self.classes_.tolist(), self.band_, **options)
            codes = encode_labels(y).codes
            self.reference_info_: Array | None = np.array([*self.classes_.tolist(), None], object)[
                codes
            ]
        else:
            self.metric_, self.reference_info_ = DTW(self.bands_[0], **options), None
        return self

    def _climb(
        self, sample: Sample, distances: Array, groups: list[Array], fill: Fill, report: Report
    ) -> Verdict:
        """Changes `bands_` in place."""
        length, best = sample.length, sample.judge(distances)
        step, shortest = max(1, round(length / 50)), max(1, length // self.n_segments)
        waiting = deque((group, 0, length, step) for group in range(len(groups)))
        self.n_iter_ = 0
        while waiting and self.n_iter_ < self.max_iter:
            group, start, stop, change = waiting.popleft()
            band, trial = self.bands_[group].copy(), distances.copy()
            band[start:stop] = np.clip(band[start:stop] + change, 0, length)
            fill(trial, groups[group], band)
            verdict, self.n_iter_ = sample.judge(trial), self.n_iter_ + 1
            if verdict < (best.error, best.crowding - self.tol):
                best, distances, self.bands_[group] = verdict, trial, band
                waiting.append((group, start, stop, change))
            elif change > 0:
                waiting.appendleft((group, start, stop, -step))
            elif stop - start >= 2 * shortest:
                middle = (start + stop) // 2
                waiting += (group, start, middle, step), (group, middle, stop, step)
            report("error", best.error)
        self._warn_if_short(not waiting, self.n_iter_, self.max_iter)
        return best
