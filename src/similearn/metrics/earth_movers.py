"""The earth mover's distance."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from similearn._kernels.cheapest_flow import (
    Scratch,
    closest_costs,
    flow_costs,
    flow_entries,
    make_scratch,
)
from similearn._kernels.nearest import push_block
from similearn._kernels.transport import transport_bounds
from similearn._utils.frozen import read_only_copy, read_only_view
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers, thread_count
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors

from .histogram import HistogramMetric
from .matrices import to_dense

#: Some hundredths of a second, in the multiply-adds that would take as long.
_WORK_PER_CALL = 50_000_000


class EarthMovers(HistogramMetric):
    """The least cost of moving one histogram onto another, the book's 6.4.

    Each row is divided by its sum first, so counts will do. The network simplex finds the exact
    value. A search is exact too, and solves only the pairs that a lower bound cannot rule out.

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
        self._costs, self._work = (
            np.ascontiguousarray(self.ground / self._unit),
            100 * self.ground.size,
        )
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
        return self._listed(queries, references, np.indices((len(queries), 2))[0])

    def _pairwise(self, queries: Array, references: Array) -> Array:
        shape = len(queries), len(references)
        return self._listed(queries, references, np.argwhere(np.ones(shape))).reshape(shape)

    def _listed(self, queries: Array, references: Array, pairs: Array) -> Array:
        A, B = read_only_view(queries), read_only_view(references)
        pairs, costs = np.ascontiguousarray(pairs), np.empty(len(pairs))
        self._each(lambda at: flow_costs(A, B, pairs[at], *self._problem(), costs[at]), len(pairs))
        return costs * self._unit

    def _flows(self, queries: Array, references: Array) -> Matrix:
        """A row for each pair of encoded histograms: its plan, flattened."""
        n_bins, parts = len(self.ground), {}

        def solve(at: slice) -> None:
            ours, theirs = read_only_view(queries[at]), read_only_view(references[at])
            places, amounts = (np.zeros((len(ours), 2 * n_bins), kind) for kind in (np.intp, float))
            flow_entries(ours, theirs, *self._problem(), places, amounts)
            if self.triangle_inequality:  # A bin is then a source or a sink, so there is room.
                places[:, n_bins:] = np.arange(n_bins) * (n_bins + 1)
                amounts[:, n_bins:] = np.minimum(ours, theirs)
            offsets = np.r_[0, np.count_nonzero(amounts, axis=1).cumsum()]
            entries = amounts[amounts != 0], places[amounts != 0], offsets
            parts[at.start] = sparse.csr_array(entries, (len(ours), n_bins**2))

        self._each(solve, len(queries))
        return sparse.vstack([parts[start] for start in sorted(parts)], format="csr")

    def _push_best(
        self, queries: Array, references: Array, first_row: int, keys: Array, rows: Array
    ) -> None:
        both = np.stack([self._costs, self._costs.T])
        orders, costs = np.argsort(both, axis=2), np.sort(both, axis=2)
        queries, references = read_only_view(queries), read_only_view(references)

        def search(at: slice) -> None:
            problem, masses = self._problem(), np.empty((2, len(self.ground)))
            bounds, values = (
                np.empty(len(references)),
                np.full((at.stop - at.start, len(references)), np.inf),
            )
            for query, heap, found in zip(queries[at], keys[at], values, strict=True):
                transport_bounds(query, references, problem[1], costs, orders, masses, bounds)
                order, best = np.argsort(bounds, kind="stable"), np.sort(heap) / self._unit
                for part in slices(len(order), max(1, _WORK_PER_CALL // self._work)):
                    if not closest_costs(
                        query, references, bounds, order[part], best, *problem, found
                    ):
                        break
            # In the order of the rows, which settles ties.
            push_block(values * self._unit, first_row, keys[at], rows[at])

        self._each(search, len(queries), len(references))

    def _problem(self) -> tuple[Array, bool, Scratch]:
        """Under a metric, the mass that both histograms have in a bin may stay there."""
        return self._costs, self.triangle_inequality, make_scratch(len(self.ground))

    def _each(self, job: Callable[[slice], None], count: int, n_problems: int = 1) -> None:
        """`job` on runs of the numbers below `count`, each of which stands for `n_problems`."""
        work = self._work * max(n_problems, 1)
        with Workers(self.n_jobs) as workers:
            workers.run(job, slices(count, max(1, _WORK_PER_CALL // work)), count * work)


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
