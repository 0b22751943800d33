"""EMDL's convex problem: the near pairs' flows are fixed, and the far pairs' are cutting planes."""

from itertools import islice

import numpy as np
from scipy import sparse

from similearn._kernels.simplex import project_rows
from similearn._utils.progress import inner_step
from similearn._utils.typing import Array, Matrix
from similearn.optim.proximal import accelerated_steps

_MAX_STEPS, _CHECK_EVERY = 500, 20


class FlowCuts:
    """Minimises α‖D‖² + Σ w [1 + near flow · D - min over the kept far flows of flow · D]₊.

    D is the vector of the costs above the diagonal, and a flow is a row of such entries. Triplet
    t compares the pairs `near[t]` and `far[t]`. Its dual is a point of the simplex, with a share
    for each cut and one for a loss of zero.
    """

    def __init__(self, near: Array, far: Array, weights: Array, alpha: float, depth: int) -> None:
        self._near, self._weights, self._alpha, self._depth = near, weights, alpha, depth
        self._far_pairs, self._far = np.unique(far, return_inverse=True)
        self._cuts: list[Matrix] = []
        self._duals = np.ones((len(near), 1))

    def add(self, flows: Matrix) -> None:
        """From the flows of all the pairs. Past `depth`, each pair's two least used are merged."""
        if len(self._cuts) == self._depth:
            self._merge()
        self._cuts.append(flows[self._far_pairs])
        self._duals = np.c_[self._duals, np.zeros(len(self._duals))]

    def solve(self, flows: Matrix, slack: float) -> tuple[Array, float]:
        """D within about `slack` of the optimum, and a bound on that from below."""
        table = sparse.vstack([flows, *self._cuts], format="csr")
        spread, weights = table.T.tocsr(), self._weights[:, None]
        starts = flows.shape[0] + len(self._far_pairs) * np.arange(len(self._cuts))
        rows = np.c_[self._near, self._far[:, None] + starts]

        def costs(duals: Array) -> Array:
            pulls = weights * duals
            pulls[:, :1] -= weights
            pushed = spread @ np.bincount(rows.ravel(), pulls.ravel(), table.shape[0])
            return np.maximum(pushed, 0) / (4 * self._alpha)  # Each cost stands twice in ‖D‖².

        def negated_dual(duals: Array) -> tuple[float, Array]:
            D = costs(duals)
            values = (table @ D)[rows]
            losses = weights * (1 + values[:, :1] - values)
            losses[:, 0] = 0
            return -2 * self._alpha * float(D @ D) - float(np.vdot(duals, losses)), -losses

        def project(duals: Array, length: float) -> Array:
            project_rows(np.ascontiguousarray(duals), nearest := np.empty(duals.shape))
            return nearest

        steps = accelerated_steps(negated_dual, project, self._duals)
        for n_steps, last in enumerate(islice(steps, _MAX_STEPS)):
            if n_steps % _CHECK_EVERY == _CHECK_EVERY - 1:
                inner_step()
                if np.vdot(last.point, last.gradient) - last.gradient.min(axis=1).sum() <= slack:
                    break
        self._duals = last.point
        return costs(last.point), -last.value

    def _merge(self) -> None:
        """A mixture of flows is a flow, so it is still a cut."""
        n_pairs, depth = len(self._far_pairs), self._depth
        use = np.zeros((n_pairs, depth))
        np.add.at(use, self._far, self._weights[:, None] * self._duals[:, 1:])
        order = np.argsort(use, axis=1, kind="stable")
        use = np.take_along_axis(use, order, 1)[:, :2] + [0, 1e-300]
        table = sparse.vstack(self._cuts, format="csr")
        cuts = [table[n_pairs * slots + np.arange(n_pairs)] for slots in order.T]
        mixture = [sparse.diags_array(use[:, k] / use.sum(axis=1)) @ cuts[k] for k in (0, 1)]
        self._cuts = [mixture[0] + mixture[1], *cuts[2:]]
        duals = np.take_along_axis(self._duals[:, 1:], order[self._far], 1)
        self._duals = np.c_[self._duals[:, 0], duals[:, :2].sum(axis=1), duals[:, 2:]]
