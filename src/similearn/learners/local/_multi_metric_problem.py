"""LMNN's objective when each reference brings its own metric."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from similearn._utils.typing import Array
from similearn.learners.mahalanobis._impostors import ImpostorSet
from similearn.learners.mahalanobis._lmnn_problem import MarginProblem
from similearn.learners.mahalanobis._space import principal_axes, working_dtype
from similearn.optim.descent import whitenings
from similearn.optim.duality import lower_bound
from similearn.optim.local_forms import MixtureForm
from similearn.optim.penalties import logdet_divergence
from similearn.search.impostors import View


class MultiMetricProblem(MarginProblem):
    """Pull and push, plus α Σ_c D_ld(M_c, I). Each L_c is whitened by its own cluster's targets."""

    pairs: ImpostorSet

    def __init__(
        self, points: Array, clusters: Array, pairs: ImpostorSet, alpha: float, tol: float
    ) -> None:
        self.pairs, self.alpha, self._clusters = pairs, alpha, clusters
        self._members = np.split(
            np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1]
        )
        self._ends = pairs.targets.anchors, pairs.targets.others
        self._points = points
        scatters = self._form_of(*self._ends).scatter(*self._ends, np.ones(len(self._ends[0])))
        self._pull = (1 - pairs.push_weight) * scatters

        n_targets, width = len(self._ends[0]), points.shape[1]
        typical = np.trace(scatters.sum(axis=0)) / n_targets or points.var(axis=0).sum()
        # The floor stands in for a cluster with too few targets to have a shape.
        floor = scatters.mean(axis=0) / 10 + (2 * alpha + 1e-3 * typical) * np.eye(width)
        self._whiteners, self._inverses = whitenings(scatters + floor)
        spread = np.sqrt(points.var(axis=0).sum() / typical)
        self._points = points.astype(working_dtype(tol, spread))
        self._of_targets = self._form_of(*self._ends)

    def _form_of(self, left: Array, right: Array) -> MixtureForm:
        entries = np.ones(len(right)), self._clusters[right], np.arange(len(right) + 1)
        mixture = sparse.csr_array(entries, shape=(len(right), len(self._members)))
        return MixtureForm(self._points, left, right, mixture, self.pairs.workers)

    def whitened(self, factor: Array) -> Array:
        return factor @ self._inverses

    def unwhitened(self, A: Array) -> Array:
        return A @ self._whiteners

    def target_values(self, A: Array) -> Array:
        self._of_targets.embed(self.unwhitened(A))
        return self._of_targets.values(*self._ends)

    def _scan(self, A: Array, width: float, guards: float, budget: int) -> None:
        sample = self._points[:: 1 + len(self._points) // 1024]
        # With the most variance first, the scan gives up on far pairs soonest.
        maps = [L.T @ principal_axes(sample @ L.T) for L in self.unwhitened(A)]

        def views() -> Iterator[View]:
            for columns, rows in zip(maps, self._members, strict=True):
                yield self._points @ columns.astype(self._points.dtype), rows

        self.pairs.refresh(views, self.target_values(A), width, guards, budget)
        self._form = self._form_of(self.pairs.left, self.pairs.right)

    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        pairs, factors = self.pairs, self.unwhitened(A)
        self._form.embed(factors)
        rounded, exact = pairs.loss(self._form.values(pairs.left, pairs.right), width)
        gradient, penalty = self._form.gradient(pairs.left, pairs.right, pairs.slopes()), 0.0
        if self.alpha:
            divergences, slopes = zip(*map(logdet_divergence, factors), strict=True)
            penalty = self.alpha * sum(divergences)
            gradient += self.alpha * np.array(slopes)
        self.exact = exact + penalty
        return rounded + penalty, gradient @ self._whiteners.mT

    def gradient_in_matrix(self) -> Array:
        slopes = self._form.scatter(self.pairs.left, self.pairs.right, self.pairs.slopes())
        return self._whiteners @ slopes @ self._whiteners.mT

    def lower_bound(self) -> float:
        offset, slopes = self.pairs.tangent_of_push()
        push = self._form.scatter(self.pairs.left, self.pairs.right, slopes)
        return lower_bound(offset, push, self._pull, self.alpha)
