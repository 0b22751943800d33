"""QueryAdapter's objective, for a change W that is full or of low rank."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from similearn._utils.checkpoint import Checkpoint
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix
from similearn.optim.factored import Factored, balanced
from similearn.optim.graded_softmax import Product, QueryBlock, Scorer, products
from similearn.optim.ridge_path import Outcome, RidgeForm, RidgePath

from ._adapter_space import Space

Blocks = Sequence[QueryBlock]
#: For each impostor of a query, its block samples this many of the other documents.
SAMPLED_PER_IMPOSTOR = 25


class Means(NamedTuple):
    """What a problem is worked on with."""

    workers: Workers
    #: A `Scorer`, or its like on a GPU.
    scorer: Any = Scorer()
    checkpoint: Checkpoint = Checkpoint()


class Problem(ABC):
    """Scores are (`lead` + q W) · v, for the points q and v of the two spaces.

    `lead` gives the identity's scores, over the temperature. `n_impostors` is None if every block
    is scored against every document.
    """

    form: RidgeForm

    def __init__(
        self, queries: Space, documents: Space, n_impostors: int | None, means: Means
    ) -> None:
        self.queries, self.documents = queries, documents
        self.lead: Matrix = None
        self._n_impostors, (self._workers, self._scorer, self._checkpoint) = n_impostors, means
        self._mined_at: dict[QueryBlock, Array] = {}

    def loss(self, blocks: Blocks, point: Array) -> tuple[float, Array]:
        """The sum over these queries, and its gradient."""
        return self._checkpoint.recall("loss", point, lambda: self._loss(blocks, point))

    @abstractmethod
    def _loss(self, blocks: Blocks, point: Array) -> tuple[float, Array]: ...

    @abstractmethod
    def start(self, blocks: Blocks) -> Array:
        """A point at which W = 0."""

    @abstractmethod
    def factors(self, point: Array) -> tuple[Array, Array]:
        """A and B, with W = ABᵀ."""

    @abstractmethod
    def point_of(self, A: Array, B: Array) -> Array:
        """The point nearest to W = ABᵀ."""

    @abstractmethod
    def _parts(self, point: Array) -> Callable[[QueryBlock], list[Product]]:
        """For any block, products that add up to its scores."""

    def losses(self, blocks: Blocks, point: Array) -> Array:
        """Each query's, over all the documents."""
        return self._measure(blocks, point, QueryBlock.losses)

    def losses_and_ndcg(self, blocks: Blocks, point: Array, depth: int) -> Array:
        """A row for each query."""

        def both(block: QueryBlock, scores: Array) -> Array:
            ndcg = block.ndcg(scores, depth)
            return np.column_stack([block.losses(scores), ndcg])

        return self._measure(blocks, point, both)

    def _measure(
        self, blocks: Blocks, point: Array, measure: Callable[[QueryBlock, Array], Array]
    ) -> Array:
        self._mine(blocks, point)
        parts = self._parts(point)

        def of(block: QueryBlock) -> Array:
            first, *rest = (products(left, right[block.pool]) for left, right in parts(block))
            return measure(block, sum(rest, first))

        return np.concatenate(list(self._map(of, blocks)))

    def path(self, blocks: Blocks, point: Array) -> RidgePath:
        # A query's softmax bends its loss by less than its weight.
        return RidgePath(self.form, point, weight_of(blocks) / 2)

    def solve(
        self,
        path: RidgePath,
        blocks: Blocks,
        alpha: float,
        tol: float,
        max_iter: int,
        report: Report,
        max_rounds: int = 12,
    ) -> tuple[RidgePath, Outcome]:
        """Descend; with mining, in turns with scans, until a scan leaves little to gain."""
        loss, path = functools.partial(self.loss, blocks), path.branch()
        if self._n_impostors is None:
            return path, path.descend(loss, alpha, tol, max_iter, report)
        n_iter, best = 0, (path, Outcome(np.inf, np.inf, 0, False))
        for scan in range(max_rounds + 1):
            self._mine(blocks, path.point)
            path = path.branch(1.0)
            exact = path.descend(loss, alpha, tol, 0, report)
            settled = best[1].objective - exact.objective <= tol * exact.objective and scan > 1
            settled = settled or (scan > 0 and exact.residual <= tol * exact.objective)
            best = min(best, (path.branch(), exact), key=lambda found: found[1].objective)
            if settled or n_iter >= max_iter or scan == max_rounds:
                break
            n_iter += path.descend(loss, alpha, tol, max_iter - n_iter, report).n_iter
        return best[0], best[1]._replace(n_iter=n_iter, converged=settled)

    def sharpness(self, blocks: Blocks, lead: Matrix) -> float:
        """The factor of the identity's scores that gives them the least loss."""
        points = self.documents.points
        sample = products(lead[blocks[0].rows], points[:: -(-points.shape[0] // 2000)])
        spread = float(np.std(sample, axis=1).mean()) or 1.0
        # If the identity is useless it all but vanishes, and if it is perfect it stays finite.
        factor, bounds = 3 / spread, np.log([0.01 / spread, 30 / spread])
        for _ in range(1 if self._n_impostors is None else 2):
            self._scan(blocks, lambda block, t=factor: [(t * lead[block.rows], points)], factor)
            scores = [products(lead[block.rows], points[block.pool]) for block in blocks]

            def loss(log_factor: float, scores: list[Array] = scores) -> float:
                t = float(np.exp(log_factor))
                return sum(b.losses(t * s).sum() for b, s in zip(blocks, scores, strict=True))

            factor = float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.01}).x))
        return factor

    def _mine(self, blocks: Blocks, point: Array) -> None:
        if stale := [block for block in blocks if self._mined_at.get(block) is not point]:
            self._scan(stale, self._parts(point), point)
            self._mined_at.update(dict.fromkeys(stale, point))

    def _scan(self, blocks: Blocks, parts: Callable[..., list[Product]], at: Any) -> None:
        """`at` tells the checkpoint where the scan is."""
        if not (k := self._n_impostors):
            return

        def scan_all() -> tuple[Array, ...]:
            found = self._map(lambda block: self._scorer.scan(block, parts(block), k), blocks)
            return tuple(map(np.concatenate, zip(*found, strict=True)))

        ends = np.cumsum([block.rows.stop - block.rows.start for block in blocks])[:-1]
        columns = (np.split(whole, ends) for whole in self._checkpoint.recall("scan", at, scan_all))
        found = dict(zip(blocks, zip(*columns, strict=True), strict=True))
        n_sampled = SAMPLED_PER_IMPOSTOR * k
        list(self._map(lambda b: b.mine(parts(b), found[b][0], found[b][1], n_sampled), blocks))

    def _map(self, function: Callable[[QueryBlock], Any], blocks: Blocks) -> Iterator[Any]:
        n_queries = sum(block.rows.stop - block.rows.start for block in blocks)
        return self._workers.map(function, blocks, n_queries * self.documents.points.size)


def weight_of(blocks: Blocks) -> float:
    return float(sum(b.judgements.weights @ (b.judgements.grades > 0) for b in blocks))


class _Entries(RidgeForm):
    def __init__(self, left_squares: Array, right_squares: Array) -> None:
        self._curvature = np.outer(left_squares, right_squares).ravel()

    def penalty(self, point: Array) -> tuple[float, Array]:
        return float(point @ point), 2 * point

    def curvatures(self, point: Array) -> tuple[Array, float]:
        return self._curvature, 2.0


class FullProblem(Problem):
    """A point is the entries of W. The objective is convex."""

    def __init__(
        self, queries: Space, documents: Space, n_impostors: int | None, means: Means
    ) -> None:
        super().__init__(queries, documents, n_impostors, means)
        self._shape = rows, columns = len(queries.squares), len(documents.squares)
        check_memory(
            160 * documents.points.itemsize * rows * columns,
            f"Fitting a {rows} x {columns} matrix",
            "Set n_components, or reduce the features with PCA",
        )
        self.form = _Entries(queries.squares, documents.squares)

    def _loss(self, blocks: Blocks, point: Array) -> tuple[float, Array]:
        parts = self._parts(point)

        def of(block: QueryBlock) -> tuple[float, Array]:
            [(adapted, documents)] = parts(block)
            value, pulls, _ = self._scorer.pulls(block, adapted, documents)
            return value, self.queries.points[block.rows].T @ pulls

        total, gradient = 0.0, np.zeros(self._shape, point.dtype)
        for value, share in self._map(of, blocks):
            total += value
            gradient += share
        return float(total), gradient.ravel()

    def start(self, blocks: Blocks) -> Array:
        return np.zeros(self._shape, self.queries.points.dtype).ravel()

    def factors(self, point: Array) -> tuple[Array, Array]:
        W, (rows, columns) = point.reshape(self._shape), self._shape
        return (W, np.eye(columns)) if columns <= rows else (np.eye(rows), W.T)

    def point_of(self, A: Array, B: Array) -> Array:
        return (A @ B.T).astype(self.queries.points.dtype).ravel()

    def _parts(self, point: Array) -> Callable[[QueryBlock], list[Product]]:
        W = point.reshape(self._shape)

        def of(block: QueryBlock) -> list[Product]:
            adapted = self.queries.points[block.rows] @ W
            if self.lead is not None:
                adapted += self.lead[block.rows]
            return [(adapted, self.documents.points)]

        return of


class LowRankProblem(Problem):
    """A point is the factors of W. The identity's scores are kept from one step to the next."""

    form: Factored

    def __init__(
        self, queries: Space, documents: Space, n_impostors: int | None, means: Means, rank: int
    ) -> None:
        super().__init__(queries, documents, n_impostors, means)
        n_rows = len(queries.squares) + len(documents.squares)
        check_memory(
            rank
            * (160 * queries.squares.itemsize * n_rows + 24 * (queries.width + documents.width)),
            f"Fitting factors of rank {rank}",
            "Lower n_components, or reduce the features with PCA",
        )
        self.form = Factored(queries.squares, documents.squares, rank)
        self._kept: dict[QueryBlock, tuple[Any, Array]] = {}

    def _loss(self, blocks: Blocks, point: Array) -> tuple[float, Array]:
        left, right = self._embed(point)
        left_pulls, right_pulls = np.zeros_like(left), np.zeros_like(right)

        def of(block: QueryBlock) -> tuple[float, Array]:
            fixed = None if self.lead is None else self._identity_scores(block)
            value, left_pulls[block.rows], pulls = self._scorer.pulls(
                block, left[block.rows], right, fixed, both=True
            )
            return value, pulls

        total = 0.0
        for block, (value, pulls) in zip(blocks, self._map(of, blocks), strict=True):
            total += value
            right_pulls[block.pool] += pulls
        gradients = self.queries.points.T @ left_pulls, self.documents.points.T @ right_pulls
        return float(total), self.form.join(*gradients)

    def start(self, blocks: Blocks) -> Array:
        sizes = len(self.queries.squares), len(self.documents.squares)
        self._mine(blocks, self.form.join(*(np.zeros((size, self.form.rank)) for size in sizes)))
        point = self.form.start(functools.partial(self.loss, blocks))
        self._mined_at.update(dict.fromkeys(blocks, point))
        return point

    def factors(self, point: Array) -> tuple[Array, Array]:
        return self.form.split(point)

    def point_of(self, A: Array, B: Array) -> Array:
        room = (0, 0), (0, self.form.rank)
        return self.form.join(*(np.pad(F, room)[:, : self.form.rank] for F in balanced(A, B)))

    def _embed(self, point: Array) -> tuple[Array, Array]:
        A, B = self.form.split(point)
        return self.queries.points @ A, self.documents.points @ B

    def _identity_scores(self, block: QueryBlock) -> Array:
        if block not in self._kept or self._kept[block][0] is not block.pool:
            scores = products(self.lead[block.rows], self.documents.points[block.pool])
            self._kept[block] = block.pool, scores
        return self._kept[block][1]

    def _parts(self, point: Array) -> Callable[[QueryBlock], list[Product]]:
        left, right = self._embed(point)
        fixed = [] if self.lead is None else [(self.lead, self.documents.points)]
        return lambda block: [(a[block.rows], b) for a, b in [(left, right), *fixed]]
