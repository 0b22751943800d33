"""LMNN's objective over a working set of impostors."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from similearn._utils.memory import row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.optim.duality import lower_bound
from similearn.optim.forms import FactorForm
from similearn.optim.penalties import logdet_divergence
from similearn.search.targets import Neighborhoods

from ._impostors import ImpostorSet, Scan, view_of
from ._space import principal_axes, working_dtype


class WorkingSet(Protocol):
    """What the solver needs to know of an `ImpostorSet`."""

    n_anchors: int
    is_sampled: bool
    noise: float


class MarginProblem(ABC):
    """What the solver needs of an objective in a whitened map A, or in a stack of them."""

    pairs: WorkingSet
    #: The weight of the LogDet penalty.
    alpha: float
    #: The objective with the exact hinge, at the last point evaluated.
    exact: float
    _last: tuple[Array, float, tuple[float, Array]] | None = None

    def refresh(self, A: Array, width: float, guards: float, budget: int) -> None:
        """Scan for the impostors under A; see `ImpostorSet.refresh`."""
        self._last = None
        self._scan(A, width, guards, budget)

    def evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        """The objective with the hinge rounded over ±`width`, and its gradient."""
        if self._last is None or self._last[0] is not A or self._last[1] != width:
            self._last = A, width, self._evaluate(A, width)
        return self._last[2]

    @abstractmethod
    def whitened(self, factor: Any) -> Array:
        """A from L."""

    @abstractmethod
    def unwhitened(self, A: Array) -> Array: ...

    @abstractmethod
    def target_values(self, A: Array) -> Array: ...

    def gradient_in_matrix(self) -> Array | None:
        """The gradient in AᵀA, at the last point evaluated, if A is a factor of the unknowns.

        It is asked for only where there is no LogDet penalty.
        """
        return None

    @abstractmethod
    def lower_bound(self) -> float:
        """A bound on the optimum, from the hinge's slopes at the last point evaluated."""

    @abstractmethod
    def _scan(self, A: Array, width: float, guards: float, budget: int) -> None: ...

    @abstractmethod
    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]: ...


class LargeMarginProblem(MarginProblem):
    """The objective as a function of a map A of the whitened points.

    Whitening by the scatter of the target differences makes the pull term a multiple of ‖A‖²,
    which is what lets L-BFGS converge in few steps. `points` are centred and sorted by class.
    """

    pairs: ImpostorSet

    def __init__(
        self,
        points: Array,
        class_starts: Array,
        targets: Neighborhoods,
        push_weight: float,
        alpha: float,
        n_components: int,
        tol: float,
        workers: Workers,
        scan: Scan | None = None,
    ) -> None:
        self.targets, self.alpha = targets, alpha
        self.pairs = ImpostorSet(class_starts, targets, push_weight, workers, scan)
        n_rows, width = points.shape
        n_targets = len(targets.anchors)

        scatter, self.share_of_copies = np.zeros((width, width)), 0.0
        for part in row_blocks(n_targets, width):
            differences = points[targets.anchors[part]] - points[targets.others[part]]
            scatter += differences.T @ differences
            self.share_of_copies += np.sum(~differences.any(axis=1)) / n_targets
        variances, self._axes = linalg.eigh(scatter / n_targets, driver="evd")
        blocks, overall = list(row_blocks(n_rows, width)), np.zeros(width)
        for part in blocks:
            overall += np.square(points[part] @ self._axes).sum(axis=0) / n_rows
        # Where every row coincides with its targets, only the classes have a scale.
        typical = variances.sum() if variances.sum() > 1e-20 * overall.sum() else overall.sum()
        #: M₀ is the identity after division by this.
        self.unit = np.sqrt(typical)
        floor = np.minimum(overall, typical / width) * 1e-2 + 2 * alpha * typical / n_targets
        self._gains = 1 / np.sqrt((np.maximum(variances, 0) + floor) * width)
        self._pull = np.diag(n_targets * np.maximum(variances, 0) * self._gains**2)
        spread = np.sqrt(overall @ self._gains**2)
        whitened = np.empty(points.shape, working_dtype(tol, spread))
        for part in blocks:
            whitened[part] = (points[part] @ self._axes) * self._gains
        self.form = FactorForm(whitened, n_components, workers)

    def whitened(self, factor: Array | None) -> Array:
        """A from L. Without L: the whitened directions in which the points vary most."""
        if factor is None:
            return principal_axes(self.form.X).T[: self.form.n_components]
        return factor @ self._axes / self._gains

    def unwhitened(self, A: Array) -> Array:
        return (A * self._gains) @ self._axes.T

    def target_values(self, A: Array) -> Array:
        self.form.embed(A)
        return self.form.values(self.targets.anchors, self.targets.others)

    def _scan(self, A: Array, width: float, guards: float, budget: int) -> None:
        values = self.target_values(A)
        view = view_of(self.form.embedding[:, : len(A)], self.pairs.scan.candidates)
        self.pairs.refresh(lambda: [view], values, width, guards, budget)

    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        pairs = self.pairs
        self.form.embed(A)
        rounded, self.exact = pairs.loss(self.form.values(pairs.left, pairs.right), width)
        gradient = self.form.gradient(pairs.left, pairs.right, pairs.slopes())
        if self.alpha:
            to_prior = self._gains * self.unit
            divergence, slope = logdet_divergence(A * to_prior)
            rounded += self.alpha * divergence
            self.exact += self.alpha * divergence
            gradient += self.alpha * slope * to_prior
        return rounded, gradient

    def gradient_in_matrix(self) -> Array:
        return self.form.scatter(self.pairs.left, self.pairs.right, self.pairs.slopes())

    def lower_bound(self) -> float:
        offset, slopes = self.pairs.tangent_of_push()
        push = self.form.scatter(self.pairs.left, self.pairs.right, slopes)
        pull = (1 - self.pairs.push_weight) * self._pull
        to_prior = self._gains * self.unit if self.alpha else np.ones(len(pull))
        units = np.outer(to_prior, to_prior)
        return lower_bound(offset, push / units, pull / units, self.alpha)
