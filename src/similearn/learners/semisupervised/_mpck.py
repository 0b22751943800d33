"""MPCK-means' objective, and the three steps that lower it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from similearn._kernels.soft_links import move_rows
from similearn._utils.labels import class_means
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.learners._scatter import scatter_of_pairs
from similearn.metrics._vectors import squared_distances
from similearn.optim.descent import whitening

#: The farthest pair is looked for among this many outermost rows.
_OUTERMOST, _MAX_SWEEPS, _MAX_HALVINGS = 2000, 20, 10


@dataclass(frozen=True)
class Geometry:
    """A factor of one matrix, and what depends on it alone."""

    factor: Array
    embedding: Array
    #: The squared length of each link.
    lengths: Array
    #: The two rows that are farthest apart, and their squared distance.
    farthest: Array
    diameter: float


@dataclass(frozen=True)
class State:
    labels: Array
    centres: Array
    #: One for each cluster, or one for all.
    geometries: tuple[Geometry, ...]

    @property
    def owners(self) -> Array:
        """The geometry of each row."""
        return self.labels * (len(self.geometries) > 1)


class Clustering:
    """`pairs` carry their whole weights. The prior of each matrix is the identity."""

    def __init__(self, points: Array, pairs: Pairs, alpha: float, *, diagonal: bool) -> None:
        self.points, self.pairs, self._alpha, self._diagonal = points, pairs, alpha, diagonal
        ends = pairs.indices.T.ravel()
        order = np.argsort(ends, kind="stable")
        self._links = order % max(pairs.n_constraints, 1)
        self._partners = pairs.indices[:, ::-1].T.ravel()[order]
        self._offsets = np.searchsorted(ends[order], np.arange(len(points) + 1))

    def geometry(self, factor: Array) -> Geometry:
        embedding = self.points @ factor.T
        lengths = np.empty(self.pairs.n_constraints)
        for part in row_blocks(len(lengths), embedding.shape[1]):
            left, right = embedding[self.pairs.indices[part].T]
            lengths[part] = np.sum((left - right) ** 2, axis=1)
        ends = np.zeros(2, np.intp) if self.pairs.similar.all() else _farthest_pair(embedding)
        diameter = float(np.sum((embedding[ends[0]] - embedding[ends[1]]) ** 2))
        return Geometry(factor, embedding, lengths, ends, diameter)

    def costs(self, state: State) -> Array:
        """d² to each centre, less the log determinant of its matrix."""
        parts = np.array_split(state.centres, len(state.geometries))
        return np.hstack([
            squared_distances(g.embedding, centres @ g.factor.T) - _log_det(g.factor)
            for g, centres in zip(state.geometries, parts, strict=True)
        ])  # fmt: skip

    def broken(self, labels: Array) -> Array:
        left, right = labels[self.pairs.indices.T]
        return (left == right) != self.pairs.similar

    def objective(self, state: State) -> float:
        broken, fines = np.flatnonzero(self.broken(state.labels)), self._fines(state)
        left, right = state.owners[self.pairs.indices[broken].T]
        total = np.sum(fines[broken, left] + fines[broken, right] * self.pairs.similar[broken])
        total += self.costs(state)[np.arange(len(self.points)), state.labels].sum()
        for g in state.geometries:
            total += self._alpha * (np.sum(g.factor**2) - _log_det(g.factor) - len(g.factor))
        return float(total)

    def assigned(self, state: State, rng: np.random.Generator) -> State:
        """Rows move one at a time, in random order; then the centres move to their means."""
        labels, costs = state.labels.copy(), self.costs(state)
        links = self._offsets, self._partners, self.pairs.similar[self._links]
        fines, totals = self._fines(state)[self._links], np.empty(len(state.centres))
        for _ in range(_MAX_SWEEPS):
            if not move_rows(costs, rng.permutation(len(labels)), *links, fines, labels, totals):
                break
        centres, means = state.centres.copy(), class_means(self.points, labels)
        centres[labels] = means[labels]
        return replace(state, labels=labels, centres=centres)

    def refitted(self, state: State) -> tuple[State, float]:
        """Each matrix moves towards its closed form, as far as lowers the objective."""
        best, lowest, share = state, self.objective(state), 1.0
        aims = [self._closed_form(state, number) for number in range(len(state.geometries))]
        for _ in range(_MAX_HALVINGS):
            factors = [
                linalg.qr(np.r_[(1 - share) ** 0.5 * g.factor, share**0.5 * aim], mode="r")[0]
                for g, aim in zip(state.geometries, aims, strict=True)
            ]
            trial = replace(state, geometries=tuple(self.geometry(L[: len(L.T)]) for L in factors))
            if (value := self.objective(trial)) <= lowest + 1e-12 * abs(lowest):
                return trial, value
            share /= 2
        return best, lowest

    def _fines(self, state: State) -> Array:
        similar, weights = self.pairs.similar, self.pairs.weights
        return np.column_stack([
            weights * np.where(similar, g.lengths / 2, np.maximum(g.diameter - g.lengths, 0))
            for g in state.geometries
        ])  # fmt: skip

    def _closed_form(self, state: State, number: int) -> Array:
        """A factor of the best matrix, if the farthest pair stayed the same."""
        pairs, is_own = self.pairs, state.owners == number
        deviations = self.points[is_own] - state.centres[state.labels[is_own]]
        shares = pairs.weights * self.broken(state.labels) * is_own[pairs.indices].mean(axis=1)
        must, cannot = (np.flatnonzero(shares * sign) for sign in (pairs.similar, ~pairs.similar))
        pull = deviations.T @ deviations + self._alpha * np.eye(deviations.shape[1])
        pull += scatter_of_pairs(self.points, pairs.indices[must], shares[must])
        ends = np.r_[[state.geometries[number].farthest], pairs.indices[cannot]]
        rest = scatter_of_pairs(self.points, ends, np.r_[shares[cannot].sum(), -shares[cannot]])
        if self._diagonal:
            whitener, turns = np.diag(pull.diagonal() ** -0.5), np.eye(len(pull))
            changes = rest.diagonal() / pull.diagonal()
        else:
            whitener = whitening(pull)[0]
            changes, turns = linalg.eigh(whitener @ rest @ whitener.T)
        # The cannot-links can make it indefinite.
        variances = np.maximum(1 + changes, 0.1) / (is_own.sum() + self._alpha)
        return (turns / np.sqrt(variances)).T @ whitener


def _log_det(factor: Array) -> float:
    return 2 * float(np.linalg.slogdet(factor)[1])


def _farthest_pair(embedding: Array) -> Array:
    """The points are centred, and two are no farther apart than the sum of their lengths."""
    radii = np.linalg.norm(embedding, axis=1)
    reached = np.linalg.norm(embedding - embedding[radii.argmax()], axis=1).max()
    rows = np.argsort(-radii, kind="stable")[:_OUTERMOST]
    rows = rows[radii[rows] + radii.max() >= reached * (1 - 1e-9)]
    outer = embedding[rows]
    squares = radii[rows, None] ** 2 + radii[rows] ** 2 - 2 * outer @ outer.T
    return rows[list(divmod(squares.argmax(), len(rows)))]
