"""SCML's convex problem, for one task or several."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.constraints import Triplets
from similearn.optim.comparisons import Comparisons, TripletHinge
from similearn.optim.convex import Optimum
from similearn.optim.local_forms import MixtureForm, RankOneForm
from similearn.optim.penalties import Trace
from similearn.optim.weights import ColumnNorms, solve_weights


def balanced_comparisons(triplets: Triplets, tasks: Array, *, ordered: bool) -> Comparisons:
    """With the same total weight for every task."""
    own = tasks[triplets.indices[:, 0]]
    totals = np.bincount(own, triplets.weights)
    weights = triplets.weights * totals.mean() / totals[own]
    balanced = Triplets(triplets.indices, n_samples=len(tasks), weights=weights)
    return Comparisons(balanced, ordered=ordered)


class GlobalComposition:
    """`tasks` numbers the task of each row, and no pair joins two tasks."""

    def __init__(
        self, points: Array, basis: Array, pairs: Comparisons, tasks: Array, workers: Workers
    ) -> None:
        self._shape = int(tasks.max()) + 1, len(basis)
        n_pairs = len(pairs.left)
        entries: Any = np.ones(n_pairs), tasks[pairs.left], np.arange(n_pairs + 1)
        by_task = sparse.csr_array(entries, shape=(n_pairs, self._shape[0]))
        form = RankOneForm(MixtureForm(points, pairs.left, pairs.right, by_task, workers), basis)
        self._loss = TripletHinge(form, pairs)

    def collapse_limit(self) -> float:
        """The least α at which every weight is zero."""
        slopes = self._loss.tangent(np.zeros(np.prod(self._shape))).slope.reshape(self._shape)
        return float(np.linalg.norm(np.minimum(slopes, 0), axis=0).max())

    def solve(self, alpha: float, max_iter: int, tol: float, report: Report) -> Optimum:
        """The point has a row of weights for each task."""
        penalty = Trace(alpha) if self._shape[0] == 1 else ColumnNorms(alpha, self._shape)
        optimum = solve_weights(self._loss, penalty, max_iter, tol, report)
        return optimum._replace(point=optimum.point.reshape(self._shape))
