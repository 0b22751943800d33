"""The Frobenius problem on projected rows, and the metric that its duals give the original ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from similearn._kernels.quadratic_pairs import quadratic_values
from similearn._utils.memory import row_blocks
from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix
from similearn.constraints import Triplets
from similearn.optim.lbfgs import LBFGS
from similearn.optim.losses import smooth_hinge


def gaussian_projection(points: Matrix, width: int, rng: np.random.Generator) -> Array:
    """`points` @ R / √`width`, for a standard normal R that is drawn a block at a time."""
    points = sparse.csc_array(points) if sparse.issparse(points) else points
    projected = np.zeros((points.shape[0], width))
    for part in row_blocks(points.shape[1], width):
        projected += points[:, part] @ rng.normal(size=(part.stop - part.start, width))
    return projected / np.sqrt(width)


class TripletPairs:
    """The distinct pairs of the triplets, through which A = z_far z_farᵀ - z_near z_nearᵀ acts."""

    def __init__(self, triplets: Triplets) -> None:
        self.weights, self.n_rows = triplets.weights, triplets.n_samples
        ends = np.sort(triplets.indices[:, [[0, 1], [0, 2]]].astype(np.int64), axis=2)
        keys, places = np.unique(ends[..., 0] * self.n_rows + ends[..., 1], return_inverse=True)
        self.left, self.right = np.divmod(keys, self.n_rows)
        self.near, self.far = np.ascontiguousarray(places.reshape(-1, 2).T)
        self._starts = np.searchsorted(self.left, np.arange(self.n_rows + 1))

    def margins(self, points: Array, S: Array) -> Array:
        """⟨A, S⟩ for each triplet."""
        values = np.empty(len(self.left))
        quadratic_values(points, points @ S, self.left, self.right, values)
        return values[self.far] - values[self.near]

    def laplacian(self, near: Array, far: Array) -> Callable[[Array], Array]:
        """The product with the Λ for which XᵀΛX = Σ `near` z_near z_nearᵀ + `far` z_far z_farᵀ."""
        n_pairs, n = len(self.left), self.n_rows
        weights = np.bincount(self.near, near, n_pairs) + np.bincount(self.far, far, n_pairs)
        upper = sparse.csr_array((weights, self.right, self._starts), shape=(n, n))
        degrees = np.bincount(self.left, weights, n) + np.bincount(self.right, weights, n)
        lower = upper.T
        return lambda block: degrees[:, None] * block - upper @ block - lower @ block

    def combination(self, points: Matrix, duals: Array) -> Callable[[Array], Array]:
        """The product with Σ dual · A, which is never formed."""
        laplacian, transposed = self.laplacian(-duals, duals), points.T
        return lambda block: transposed @ laplacian(points @ block)


class ProjectedSolution(NamedTuple):
    matrix: Array
    #: -weight · loss', for each triplet.
    duals: Array
    objective: float
    duality_gap: float
    n_iter: int
    converged: bool


class ProjectedProblem:
    """Σ weight · loss(1 - ⟨A, S⟩) + α ‖S‖², over every symmetric S, or those within a `basis`."""

    def __init__(
        self, points: Array, pairs: TripletPairs, alpha: float, basis: Array | None
    ) -> None:
        self.pairs, self.alpha = pairs, alpha
        points = points - np.median(points, axis=0)
        # In these axes and units, the curvature is about the same in all directions.
        total = pairs.weights.sum()
        scatter = points.T @ pairs.laplacian(pairs.weights, pairs.weights)(points) / total
        basis = np.eye(len(scatter)) if basis is None else basis
        spreads, axes = linalg.eigh(basis.T @ scatter @ basis, driver="evd")
        self._axes = basis @ axes
        self._roots = np.sqrt(2 * alpha + total / 4 * np.outer(abs(spreads), abs(spreads)))
        self._points = points @ self._axes

    def _losses(self, S: Array) -> tuple[float, Array]:
        losses, slopes = smooth_hinge(1 - self.pairs.margins(self._points, S))
        return float(self.pairs.weights @ losses), self.pairs.weights * slopes

    def _evaluate(self, variable: Array) -> tuple[float, Array]:
        S = variable / self._roots
        loss, duals = self._losses(S)
        pull = self._points.T @ self.pairs.laplacian(-duals, duals)(self._points)
        gradient = 2 * self.alpha * S - (pull + pull.T) / 2
        return loss + self.alpha * float(np.vdot(S, S)), gradient / self._roots

    def solve(
        self, start: Array, max_iter: int, tol: float, report: Report, *, for_duals: bool
    ) -> ProjectedSolution:
        """Until the duality gap is below `tol` of the objective, or `for_duals` of α ‖S‖².

        The duals' own matrix, Σ dual · A / 2α, is S - gradient / 2α, and the gap is α times its
        squared distance from S. So the second rule puts it within √`tol` ‖S‖ of S.
        """
        variable = self._axes.T @ start @ self._axes * self._roots
        for n_iter, current in enumerate(LBFGS().steps(self._evaluate, variable)):
            report("objective", current.value)
            S = current.point / self._roots
            gap = float(np.sum((current.gradient * self._roots) ** 2)) / (4 * self.alpha)
            converged = gap <= tol * (self.alpha * np.vdot(S, S) if for_duals else current.value)
            if converged or n_iter == max_iter:
                break
        else:  # Under a tiny α, rounding ends the steps before the gap can show that S is optimal.
            converged = not for_duals and current.residual <= tol * current.value
        gap = min(gap, current.value)
        duals, S = self._losses(S)[1], self._axes @ S @ self._axes.T
        return ProjectedSolution(S, duals, current.value, gap, max(n_iter, 1), bool(converged))
