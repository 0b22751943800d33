"""The earth mover's distance."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from similearn._kernels.nearest import push_block
from similearn._kernels.transport import transport_bounds
from similearn._utils.extras import import_extra
from similearn._utils.frozen import read_only_copy, read_only_view
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers, thread_count
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors

from .histogram import HistogramMetric
from .matrices import to_dense

Result = TypeVar("Result")
_OPTIMAL, _MAX_PIVOTS = 1, 10**9
# With fewer bins, the time goes to Python, and threads only queue for it.
_BINS_FOR_THREADS = 24


class EarthMovers(HistogramMetric):
    """The least cost of moving one histogram onto another, the book's 6.4.

    Each row is divided by its sum first, so counts will do. The value is exact: POT's network
    simplex finds it, which needs the `ot` extra. A search is exact too, and solves only the pairs
    that a lower bound cannot rule out.

    Parameters
    ----------
    ground : array of shape (n_bins, n_bins)
        The cost of moving a unit from a bin of the query to a bin of the reference; none negative.
        If it is a metric on the bins, this is one on the histograms, and is several times faster.
    n_jobs : int, default=-1
        Threads; -1 is every core. It also holds in `top_k` and the tasks.

    Examples
    --------
    >>> bins = np.arange(3)
    >>> EarthMovers(abs(bins[:, None] - bins))([4, 0, 0], [0, 1, 1])
    1.5
    """

    _thread_safe = False  # It starts its own threads.

    def __init__(self, ground: Any, *, n_jobs: int | None = -1) -> None:
        self.ground = read_only_copy(check_ground(ground, "ground"))
        thread_count(n_jobs)
        self.n_jobs = n_jobs
        largest = self.ground.max()
        # The solver's tolerances suit costs of about 1.
        self._unit = float(largest) or 1.0
        self._costs = self.ground / self._unit
        is_transitive = not self.ground.diagonal().any() and all(
            (self._costs <= self._costs[:, [via]] + self._costs[via] + 1e-12).all()
            for via in range(len(self._costs))
        )
        self._declare(
            symmetric=bool((self.ground == self.ground.T).all()), triangle_inequality=is_transitive
        )

    def flow(self, a: Any, b: Any) -> Array:
        """A cheapest plan: how much of histogram a's bin i goes to histogram b's bin j."""
        A, B = (item.reshape(1, -1) if sparse.issparse(item) else [item] for item in (a, b))
        flows = self._flows(*self._encode_both(A, B, None, None))
        return flows.toarray().reshape(self.ground.shape)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        shares = super()._encode(items, info, query=query)
        self._check_width(shares, len(self.ground))
        return to_dense(shares)

    def _paired(self, queries: Array, references: Array) -> Array:
        def cost(solver: Any, pair: int) -> float:
            return self._solve(solver, queries[pair], references[pair])[0]

        return np.array(self._each(cost, len(queries), 64))

    def _pairwise(self, queries: Array, references: Array) -> Array:
        def cost(solver: Any, pair: int) -> float:
            row, column = divmod(pair, len(references))
            return self._solve(solver, queries[row], references[column])[0]

        shape = len(queries), len(references)
        return np.array(self._each(cost, shape[0] * shape[1], 64)).reshape(shape)

    def _flows(self, queries: Array, references: Array) -> Matrix:
        """A row for each pair of encoded histograms: its plan, flattened."""
        n_bins = len(self.ground)

        def entries(solver: Any, pair: int) -> tuple[Array, Array]:
            _, plan, sources, sinks = self._solve(solver, queries[pair], references[pair])
            rows, columns = plan.nonzero()
            return sources[rows] * n_bins + sinks[columns], plan[rows, columns]

        places, amounts = zip(*self._each(entries, len(queries), 64), strict=True)
        offsets = np.cumsum([0, *map(len, places)])
        shape = len(queries), n_bins**2
        flows = sparse.csr_array((np.concatenate(amounts), np.concatenate(places), offsets), shape)
        if self.triangle_inequality:
            stays = sparse.csr_array(np.minimum(queries, references))
            flows += sparse.csr_array(
                (stays.data, stays.indices * (n_bins + 1), stays.indptr), shape
            )
        return flows

    def _push_best(
        self, queries: Array, references: Array, first_row: int, keys: Array, rows: Array
    ) -> None:
        both = np.stack([self.ground, self.ground.T])
        orders, costs = np.argsort(both, axis=2), np.sort(both, axis=2)
        queries, references = read_only_view(queries), read_only_view(references)

        def search(solver: Any, row: int) -> None:
            bounds, scratch = np.empty(len(references)), np.empty((2, len(self.ground)))
            query, heap = queries[row], (keys[row : row + 1], rows[row : row + 1])
            transport_bounds(
                query, references, self.triangle_inequality, costs, orders, scratch, bounds
            )
            values = np.full((1, len(references)), np.inf)
            best = np.sort(heap[0][0])
            for column in np.argsort(bounds, kind="stable").tolist():
                if bounds[column] > best[-1] * (1 + 1e-9):
                    break
                values[0, column] = self._solve(solver, query, references[column])[0]
                best[-1] = min(best[-1], values[0, column])
                best.sort()
            push_block(values, first_row, *heap)  # In the order of the rows, which settles ties.

        self._each(search, len(queries), 2)

    def _each(self, job: Callable[[Any, int], Result], count: int, step: int) -> list[Result]:
        """`job` for each number below `count`."""
        # `ot.emd` wraps this in checks that take longer than a small problem, and hold the GIL.
        solver = import_extra("ot.lp.emd_wrap", "ot", "The earth mover's distance").emd_c
        is_heavy = len(self.ground) >= _BINS_FOR_THREADS and count > step
        with Workers(self.n_jobs) as workers:
            parts = workers.map(
                lambda part: [job(solver, number) for number in range(part.start, part.stop)],
                slices(count, step),
                work=1e12 * is_heavy,
            )
            return [result for part in parts for result in part]

    def _solve(
        self, solver: Any, supply: Array, demand: Array
    ) -> tuple[float, Array, Array, Array]:
        """The cost, and the plan between the listed bins of each side."""
        if self.triangle_inequality:  # Then the mass that both have in a bin may stay there.
            supply = supply - demand
            demand = -supply
        sources, sinks = (supply > 0).nonzero()[0], (demand > 0).nonzero()[0]
        if not (len(sources) and len(sinks)):
            return 0.0, np.zeros((0, 0)), sources, sinks
        supply, demand = supply[sources], demand[sinks]
        mass, costs = supply.sum(), self._costs.take(sources, 0).take(sinks, 1)
        plan, cost, *_, status = solver(supply / mass, demand / demand.sum(), costs, _MAX_PIVOTS, 1)
        if status != _OPTIMAL:
            raise RuntimeError(f"POT's solver ended with status {status}, and found no plan.")
        return cost * mass * self._unit, plan * mass, sources, sinks


def check_ground(ground: Any, name: str) -> Array:
    if np.ndim(ground) != 2 or np.shape(ground)[0] != np.shape(ground)[1]:
        raise ValueError(
            f"{name} must be a square matrix of costs between the bins; got shape "
            f"{np.shape(ground)}."
        )
    costs = to_dense(check_vectors(ground, name)).astype(np.float64)
    if costs.min() < 0:
        row, column = np.argwhere(costs < 0)[0]
        raise ValueError(f"{name} cannot be negative, but row {row}, column {column} is.")
    return costs
