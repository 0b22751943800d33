"""Solving the problem of `RegularizedPairMetric` on vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.learners._embedding import fix_signs
from similearn.learners._norms import Coordinates, NormProblem, degree
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Mahalanobis
from similearn.optim.all_tuples import AllPairs, AllTriplets, AllTuples, Distances, Similarities
from similearn.optim.convex import Optimum
from similearn.optim.descent import whitening
from similearn.optim.projections import psd_factor

from ._shapes import without_zero_rows
from ._space import along_principal_axes
from ._start import lifted

# Of the hinge's rounded corner, as a share of the loss at M = 0.
_FIRST_WIDTH = 0.1
# Spent before asking whether the tuples are separable.
_FIRST_ITERATIONS = 200
# As a share of the loss at M = 0, a penalty that is easy to solve for and seldom worth any loss.
_FIRST_PENALTY = 1e-2
# Values this far below the margin change no hinge.
_NEGLIGIBLE = 1e-9


class PairFit(NamedTuple):
    metric: Mahalanobis | Bilinear
    norm: float
    collapsed: bool
    optimum: Optimum


@dataclass(frozen=True, kw_only=True)
class PairProblem:
    """The learner's parameters, with "auto" resolved."""

    form: str
    tuples: str
    norm: str
    alpha: float
    margin: float
    threshold: float
    max_iter: int
    tol: float

    @property
    def _is_distance(self) -> bool:
        return self.form == "mahalanobis"

    @property
    def _level(self) -> float:
        """The largest loss at M = 0. The solver sees the objective divided by it."""
        return self.margin + abs(self.threshold)

    def solve(
        self,
        X: Array,
        codes: Array,
        last: Mahalanobis | Bilinear | None,
        workers: Workers,
        report: Report,
    ) -> PairFit:
        """`last` is a metric on the same features, to start from if it is any good."""
        space = Coordinates(X, self.norm, shift=self._is_distance)
        # A triplet puts a difference of two rows on the right of a bilinear M.
        scatters = (
            _scatter(space.points, centre=self._is_distance),
            _scatter(space.points, centre=self._is_distance or self.tuples == "triplets"),
        )
        gain = self._level / space.unit / space.unit

        def pose(alpha: float) -> NormProblem:
            loss = self._loss(space.points, codes, workers)
            return NormProblem(loss, self.norm, alpha, gain, self._level, check_every=8)

        def run(problem: NormProblem, starts: list[Array], max_iter: int) -> Optimum:
            if self._is_distance:
                return problem.over_factors(2 * scatters[0], starts, max_iter, self.tol, report)
            return problem.over_entries(scatters, starts, max_iter, self.tol, report)

        problem = pose(self.alpha)
        if self._is_distance:
            starts = _factor_starts(problem, space, 2 * scatters[0], last)
        else:
            starts = _entry_starts(problem, space, last)
        optimum = self._minimise(problem, pose, run, starts)
        metric = (_distance if self._is_distance else _similarity)(space, optimum.point, gain)
        norm = problem.norm_at(optimum.point)
        return PairFit(metric, norm, norm < _NEGLIGIBLE * gain, optimum)

    def _loss(self, points: Array, codes: Array, workers: Workers) -> AllTuples:
        form = (Distances if self._is_distance else Similarities)(points)
        arguments = form, codes, self.margin / self._level, _FIRST_WIDTH, self.tol, workers
        if self.tuples == "triplets":
            return AllTriplets(*arguments)
        threshold = self.threshold if self._is_distance else -self.threshold
        return AllPairs(*arguments, threshold=threshold / self._level)

    def _minimise(
        self,
        problem: NormProblem,
        pose: Callable[[float], NormProblem],
        run: Callable[[NormProblem, list[Array], int], Optimum],
        starts: list[Array],
    ) -> Optimum:
        """Where every tuple can meet its margin, a small α is approached from above.

        The penalty then only chooses among the M without loss, and the smaller α is, the steeper
        their walls look. But once an optimum has no loss, it is the optimum for every smaller α.
        """
        found = run(problem, starts, min(self.max_iter, _FIRST_ITERATIONS))
        if found.converged or found.n_iter >= self.max_iter:
            return found
        n_iter, alpha = found.n_iter, self.alpha
        if found.point.any() and problem.loss.exact(found.point)[0] == 0:
            alpha *= _FIRST_PENALTY * self._level / found.objective
        while alpha > self.alpha and n_iter + 1 < self.max_iter:
            easier = pose(alpha)
            found = run(easier, [found.point], self.max_iter - n_iter - 1)
            n_iter, share = n_iter + found.n_iter, self.alpha / alpha
            if found.converged and easier.loss.exact(found.point)[0] == 0:
                objective, gap = share * found.objective, share * found.duality_gap
                return found._replace(objective=objective, duality_gap=gap, n_iter=n_iter)
            alpha /= 30
        found = run(problem, [found.point], self.max_iter - n_iter)
        return found._replace(n_iter=n_iter + found.n_iter)


def _factor_starts(
    problem: NormProblem, space: Coordinates, scatter: Array, last: Any
) -> list[Array]:
    # The floor keeps a direction in which X is all but constant from being magnified.
    floor = problem.ridge + 1e-2 * np.diag(scatter)
    starts = [whitening(scatter + np.diag(floor))[0] * np.sqrt(2 / len(scatter))]
    if degree(problem.norm) == 2:  # The optimum, if M is too small for any hinge to turn.
        slope = problem.loss.tangent(np.zeros_like(scatter)).slope
        starts.append(psd_factor(-slope / (2 * problem.weight)))
    if isinstance(last, Mahalanobis):
        images = last.transform(space.axes) / np.sqrt(problem.gain)
        starts.append(psd_factor(images @ images.T))
    return [lifted(start) if start.any() else start for start in starts]


def _entry_starts(problem: NormProblem, space: Coordinates, last: Any) -> list[Array]:
    starts = [np.zeros(len(space.axes) ** 2)]
    if isinstance(last, Bilinear):
        starts.append(last.pairwise(space.axes).ravel() / problem.gain)
    return starts


def _distance(space: Coordinates, factor: Array, gain: float) -> Mahalanobis:
    factor = along_principal_axes(space.points, without_zero_rows(factor), None)[0]
    return Mahalanobis(factor=fix_signs(np.sqrt(gain) * factor @ space.axes))


def _similarity(space: Coordinates, entries: Array, gain: float) -> Bilinear:
    axes = space.axes
    left = axes.T @ (gain * entries.reshape(len(axes), -1))
    is_wide = axes.shape[1] > 2 * len(axes)
    return Bilinear(DiagonalPlusLowRank(None, left, axes.T) if is_wide else left @ axes)


def _scatter(points: Array, *, centre: bool) -> Array:
    offsets = points - centre * points.mean(axis=0)
    return offsets.T @ offsets / len(points)
