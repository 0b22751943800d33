"""Metric learning for temporal sequence alignment."""

from typing import Any, Self

import numpy as np

from similearn._kernels.series.path import AREA, HAMMING
from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, inner_step, progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_real, is_auto, warn
from similearn.constraints import Pairs
from similearn.evaluation.alignment import (
    alignment_error,
    area_loss,
    column_ranges,
    hamming_loss,
    true_paths,
)
from similearn.learners.base import Description
from similearn.metrics import DTW, Mahalanobis
from similearn.metrics.series.warping import best_path, shape_of
from similearn.optim import convex
from similearn.optim.cuts import Cuts
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import Frobenius
from similearn.optim.problem import Problem
from similearn.optim.projections import psd_factor, triangular_factor
from similearn.optim.solution import Solution

from ._base import WarpingLearner

_LOSSES = {"area": (AREA, area_loss), "hamming": (HAMMING, hamming_loss)}
_MAX_CUTS, _STRENGTH = 40, 0.1


class MLTSA(WarpingLearner):
    """The local cost of `DTW`, learned from pairs of series whose true alignment is known.

    Matching two steps costs (a - b)ᵀW(a - b), and a path Y costs their sum c(Y). Over W ⪰ 0, it
    minimises the structural hinge loss

        (α / 2) ‖W‖²  +  mean over pairs of  max over Y of [ℓ(Y, Y*) + c(Y*) - c(Y)]

    where Y* is the true path. The book's area loss is a concave relaxation, which is loose on long
    series. Here ℓ is the area itself, ½ Σⱼ (|firstⱼ - first*ⱼ| + |lastⱼ - last*ⱼ|) for the first
    and last rows of a path in column j, or else the Hamming loss. With either, the maximum is one
    exact dynamic programme, and cutting planes solve the problem to a proven gap.

    y is `Pairs` whose `values` have each pair's alignment, of shape (k, 2): times in the query, and
    those in the reference that correspond. It can be a whole path, or a few points, which may be
    fractional and are joined by straight lines.

    Parameters
    ----------
    loss : {"area", "hamming"}, default="area"
        ℓ. The Hamming loss counts the cells that are on only one of the paths.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" follows the size of the losses and the costs, and fades with more
        pairs.
    scale : "auto" or None, default="auto"
        Whether to standardise each channel first. The metric still takes the series as they are.
    max_iter : int, default=200
        The most passes, each of which aligns every pair.
    tol : float, default=1e-3
        The fit ends when the duality gap is within this share of the objective.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : DTW
        `metric_.local.matrix()` is W.
    feature_weights_ : array of shape (n_channels,)
        The diagonal of W.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Lajugie, Garreau, Bach and Arlot, "Metric learning for temporal sequence alignment", NIPS 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.3.
    """

    description = Description(
        family="timeseries",
        input_kind="series",
        supervision=("alignments",),
        form="warping",
        global_optimum=True,
        cost="O(l² d) a pair, for series of l steps",
        reference="Lajugie, Garreau, Bach and Arlot (2014)",
    )

    def __init__(
        self,
        *,
        loss: str = "area",
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 200,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from series, and `Pairs` of them whose `values` are their true alignments."""
        check_option(self.loss, "loss", _LOSSES)
        series = self._check_fit_input(X, y)
        pairs, paths = true_paths(series, y)
        used = [series[row] for row in np.unique(pairs.indices)]
        scales, centre = self._channel_scales(used), used[0].mean(axis=0)
        check_memory(
            24 * _MAX_CUTS * len(paths) * len(scales) ** 2,
            f"Fitting {len(paths)} pairs of {len(scales)} channels",
            "Use fewer of either",
        )
        bar = progress_bar("MLTSA", self.max_iter, show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:
            points = [(one - centre) * scales for one in series]
            solution = self._solve(_Hinges(points, pairs, paths, self.loss, workers), report)
        factor = solution.factor * scales
        if not factor.any():
            warn(
                "MLTSA's metric has collapsed to zero: under none are the true paths cheaper than "
                "wrong ones. Check the alignments."
            )
        self.metric_ = DTW(local=Mahalanobis(factor=factor), n_jobs=self.n_jobs)
        self.feature_weights_, self.n_iter_ = np.sum(factor**2, axis=0), solution.n_iter
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        return self

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """For true alignments, minus `evaluation.alignment_error`; else as for any learner."""
        values = y.values if isinstance(y, Pairs) else None
        if values is None or not len(values) or np.ndim(values[0]) != 2:
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            raise ValueError(
                "Alignments are weighed by their pairs' weights, not by sample_weight."
            )
        return -alignment_error(self, X, y)

    def _solve(self, hinges: "_Hinges", report: Report) -> Solution:
        """In units where the loss of W = 0 is 1, and so is about the best multiple of I."""
        width, weights = hinges.n_channels, hinges.weights
        losses, slopes = hinges.planes(np.zeros((width, width)))
        worst = weights @ losses or 1.0
        unit = worst / (weights @ np.linalg.norm(slopes, axis=(1, 2)) or 1.0)
        if is_auto(self.alpha, "alpha"):
            self.alpha_ = _STRENGTH * worst / unit**2 / np.sqrt(len(weights))
        else:
            self.alpha_ = check_real(self.alpha, "alpha", closed="neither")
        cuts, ridge = Cuts(width, weights, _MAX_CUTS), Frobenius(self.alpha_ * unit**2 / worst / 2)
        master, descent = Problem([cuts, ridge], scale=1.0), FactorDescent(None, least_size=0.1)
        cuts.add(losses / worst, slopes * unit / worst)
        # The least of the first cuts' mean. W = 0 would be within tol for a large α, and useless.
        falling = psd_factor(-np.tensordot(weights, slopes, 1) * unit / worst)
        best = model = probe = falling / np.sqrt(
            max(2 * ridge.alpha, np.sum((falling.T @ falling) ** 2))
        )
        least, bound, n_iter = np.inf, 0.0, 0
        while True:
            losses, slopes = hinges.planes(probe * np.sqrt(unit))
            cuts.add(losses / worst, slopes * unit / worst)
            if (value := master.objective(probe)) < least:
                best, least = probe, value
            share = max(self.tol / 4, (1 - bound / least) / 20 if least else 0)
            optimum = convex.solve(master, descent, model, 300, share, inner_step, prune=False)
            model, n_iter = optimum.point, n_iter + 1
            bound = max(bound, optimum.objective - optimum.duality_gap)
            report("objective", least * worst)
            if least - bound <= self.tol * least or n_iter == self.max_iter:
                break
            # The model's optimum is far off while it has few cuts, so the next are taken part way.
            probe = triangular_factor(np.vstack([best, model]) / np.sqrt(2))
        gap = max(least - bound, 0.0)
        return Solution(
            best * np.sqrt(unit), least * worst, gap * worst, n_iter, gap <= self.tol * least
        )


class _Hinges:
    """Each pair's hinge is the largest, over the paths, of a loss plus ⟨slope, W⟩."""

    def __init__(
        self, series: list[Array], pairs: Pairs, paths: list[Array], loss: str, workers: Workers
    ) -> None:
        self.n_channels, self.weights = series[0].shape[1], pairs.weights / pairs.weights.sum()
        self._sides = [(series[a], series[b]) for a, b in pairs.indices]
        self._truths = [column_ranges(path) for path in paths]
        self._moments = [
            _moment(*sides, path) for sides, path in zip(self._sides, paths, strict=True)
        ]
        (self._code, self._loss), self._workers = _LOSSES[loss], workers

    def planes(self, factor: Array) -> tuple[Array, Array]:
        """The losses and slopes of the paths that attain the hinges at W = LᵀL."""

        def plane(pair: int) -> tuple[float, Array]:
            (a, b), truth = self._sides[pair], self._truths[pair]
            path = best_path(a @ factor.T, b @ factor.T, shape_of(None), self._code, truth)
            return self._loss(column_ranges(path), truth), self._moments[pair] - _moment(a, b, path)

        work = sum(len(a) * b.size for a, b in self._sides)
        losses, slopes = zip(*self._workers.map(plane, range(len(self._sides)), work), strict=True)
        return np.array(losses), np.array(slopes)


def _moment(a: Array, b: Array, path: Array) -> Array:
    gaps = a[path[:, 0]] - b[path[:, 1]]
    return gaps.T @ gaps
