"""The arrays of HDSL's Frank-Wolfe steps, and the rule that ends them."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import sparse

from similearn._kernels import sparse_atoms as steps
from similearn._utils.memory import check_memory, slices
from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix
from similearn.constraints import Triplets
from similearn.optim.losses import smooth_hinge

#: Progress is judged over this many steps, in rounds of a tenth of them.
WINDOW = 100
# About the most entries that one call of a kernel reads, so that Ctrl-C is heard.
_WORK_PER_CALL = 10**8


class Atoms(NamedTuple):
    """Σ weight · (e_a + sign e_b)(e_a + sign e_b)ᵀ, in which a feature of -1 is left out."""

    features: Array
    signs: Array
    weights: Array

    def matrix(self, width: int) -> Matrix:
        atoms, sides = np.nonzero(self.features >= 0)
        entries = np.where(sides == 0, 1.0, self.signs[atoms])
        places = atoms, self.features[atoms, sides]
        vectors = sparse.csr_array((entries, places), shape=(len(self.weights), width))
        M = sparse.csr_array(vectors.T @ (sparse.diags_array(self.weights) @ vectors))
        return (M + M.T) / 2


class AtomProblem:
    """The mean smoothed hinge of the triplets, over the convex hull of the atoms.

    Only the columns that the triplets use are kept, and two empty ones, which stand for all the
    others. With `relaxed` those two are imaginary, so that they are always there.
    """

    def __init__(self, points: Matrix, triplets: Triplets, *, relaxed: bool) -> None:
        check_memory(
            48 * points.size + 100 * triplets.n_constraints,
            f"Fitting {triplets.n_constraints} triplets on {points.size} values",
            "Lower n_constraints, use fewer rows, or reduce the features with PCA",
        )
        used, places = np.unique(triplets.indices, return_inverse=True)
        rows = places.reshape(-1, 3)
        order = np.lexsort(rows.T[::-1])
        # Unsigned indices spare the kernels a test for negative ones.
        anchors, near, far = np.ascontiguousarray(rows[order].T, dtype=np.uint32)
        self.shares = triplets.weights[order] / triplets.weights.sum()
        first = np.searchsorted(anchors, np.arange(len(used) + 1)).astype(np.uint32)
        self.triplets = first, anchors, near, far, self.shares

        X = sparse.csc_array(points[used], dtype=np.float64)
        X.eliminate_zeros()
        masses = abs(X).sum(axis=0)
        filled = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)]
        empty = np.full(2, -1) if relaxed else np.flatnonzero(masses == 0)[:2]
        self.features, self.n_filled, X = np.r_[filled, empty], len(filled), X[:, filled]
        self.columns = (
            np.pad(X.indptr, (0, len(empty)), mode="edge").astype(np.uint32),
            X.indices.astype(np.uint32),
            X.data,
            np.pad(masses[filled], (0, len(empty))),
        )
        loads = np.bincount(rows.ravel(), np.outer(triplets.weights, [2, 1, 1]).ravel())
        self.reach = loads.max() / triplets.weights.sum() * abs(X.data).max()
        #: The entries that the search for one feature's partner reads, at most.
        self.work = X.nnz + 4 * len(rows)

        width = len(self.features)
        self.gradient = -self.shares, np.zeros(width), np.zeros(-(-width // steps.CHUNK))
        self.scratch = np.zeros(len(used)), np.zeros(len(used)), np.zeros(len(rows))

    def renew_diagonal(self, margins: Array) -> Array:
        """The diagonal of the gradient, for triplets that have these margins."""
        self.gradient[0][:] = -self.shares * smooth_hinge(1 - margins)[1]
        width = len(self.features)
        for part in slices(width, max(1, width * _WORK_PER_CALL // (10 * self.work))):
            steps.renew_diagonal(
                self.columns, self.triplets, self.gradient, part.start, part.stop, self.scratch[0]
            )
        return self.gradient[1]

    def keys_of(self, atoms: Atoms | None) -> tuple[Array, Array]:
        """The keys and weights of a start. Atoms on features that are not here are left out."""
        keys, weights = np.zeros((0, 3), np.int64), np.zeros(0)
        if atoms is not None:
            order = np.argsort(self.features, kind="stable")
            found = np.searchsorted(self.features[order], atoms.features)
            places = order[np.minimum(found, len(order) - 1)]
            here = (self.features[places] == atoms.features).all(axis=1)
            keys, weights = np.c_[np.sort(places), atoms.signs][here], atoms.weights[here]
        if len(self.features) == self.n_filled + 2 and (rest := 1 - weights.sum()) > 1e-12:
            keys = np.vstack([keys, [self.n_filled, self.n_filled + 1, 1]])
            weights = np.r_[weights, rest]
        return keys, weights / (weights.sum() or 1)

    def margins(self, keys: Array, weights: Array) -> Array:
        """Each triplet's x_iᵀ M (x_j - x_k), for M = Σ weight · atom."""
        spread, _, one = self.scratch
        total = np.zeros(len(one))
        for key, weight in zip(keys, weights, strict=True):
            steps.atom_margins(self.columns, self.triplets, key, spread, one)
            total += weight * one
        return total

    def loss(self, margins: Array) -> float:
        return float(self.shares @ smooth_hinge(1 - margins)[0])


class Outcome(NamedTuple):
    atoms: Atoms
    objective: float
    duality_gap: float | None
    n_iter: int
    finished: bool


def solve(
    problem: AtomProblem,
    size: float,
    start: Atoms | None,
    *,
    exact: bool,
    max_atoms: int | None,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
    report: Report,
) -> Outcome:
    """Steps with λ = `size`, until the gap or the gain of a `WINDOW` is below `tol`."""
    first_keys, first_weights = problem.keys_of(start)
    n_first, width = len(first_keys), len(problem.features)
    most = min(max_atoms or max_iter + n_first, max_iter + n_first, width**2)
    room = max(most, n_first) + 2
    keys, weights = np.zeros((room, 3), np.int64), np.zeros(room)
    keys[:n_first], weights[:n_first] = first_keys, first_weights
    atoms, margins = (
        (keys, weights, np.zeros(room)),
        problem.margins(first_keys, size * first_weights),
    )
    counters, levels = np.zeros(8, np.int64), np.zeros(2)
    counters[steps.N_ATOMS] = n_first
    problem.renew_diagonal(margins)
    max_columns = max(1, _WORK_PER_CALL // problem.work)
    per_call = max(1, max_columns // (width if exact else 4))

    def advance(n_steps: int, tol: float) -> int:
        # Drawn at once, so that the steps do not depend on how they are cut into calls.
        seeds, done = rng.integers(problem.n_filled, size=n_steps), counters[steps.N_STEPS]
        status = steps.PAUSED
        while status == steps.PAUSED and (taken := counters[steps.N_STEPS] - done) < n_steps:
            status = steps.take_steps(
                problem.columns, problem.triplets, problem.gradient, atoms, problem.scratch,
                margins, counters, levels, seeds[taken : taken + per_call], exact,
                problem.n_filled, size, problem.reach, most, max_columns, tol,
            )  # fmt: skip
        return status

    losses = deque([problem.loss(margins) if n_first else np.inf], maxlen=11)
    finished = False
    while not finished and (left := max_iter - counters[steps.N_STEPS]):
        n_steps = int(min(WINDOW // 10, left))
        status = advance(n_steps, tol)
        losses.append(problem.loss(margins))
        is_slow = len(losses) == losses.maxlen and losses[0] - losses[-1] < tol
        finished = status != steps.PAUSED or is_slow or losses[-1] < tol
        for _ in range(n_steps):
            report("loss", losses[-1])

    gap = None
    if exact:
        advance(1, np.inf)  # A search, and no step.
        gap = float(np.clip(levels[steps.GAP], 0, losses[-1]))
        finished = finished or gap <= tol
    order = np.argsort(-weights[: counters[steps.N_ATOMS]], kind="stable")
    features = problem.features[keys[order, :2]]
    real = features[:, 0] >= 0
    found = Atoms(features[real], keys[order, 2][real], weights[order][real])
    return Outcome(found, losses[-1], gap, max(1, int(counters[steps.N_STEPS])), finished)
