"""A graph edit distance whose costs are minus the logs of Gaussian mixtures."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from similearn._kernels.graphs.posterior import posteriors
from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle, Ragged
from similearn._utils.typing import Array
from similearn._utils.validation import check_flag
from similearn.metrics.mapping import KINDS, codes_of, feature_rows
from similearn.metrics.strings.operations import EditTable
from similearn.structures import Graph

from .base import GraphMetric, arrays_of, scratch_for
from .encoding import element_table


class Gaussians(Frozen):
    """A mixture. Its points may have no dimensions, and then its density is 1."""

    def __init__(self, weights: Any, means: Any, covariances: Any) -> None:
        self.weights, self.means, self.covariances = (
            read_only_copy(np.asarray(given, np.float64)) for given in (weights, means, covariances)
        )
        n_parts, width = self.means.shape
        if (self.weights.shape, self.covariances.shape) != ((n_parts,), (n_parts, width, width)):
            raise ValueError("A mixture needs a weight, a mean and a covariance for each part.")
        roots = np.linalg.cholesky(self.covariances)
        #: A part's log density is its offset, less the squared length of a whitened difference.
        self.whiteners = np.linalg.inv(roots) / np.sqrt(2)
        volumes = np.log(np.sqrt(2 * np.pi) * np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self.offsets = np.log(self.weights) - volumes
        if not (n_parts and np.isfinite(np.c_[self.offsets, self.means]).all()):
            raise ValueError("A mixture needs positive weights and finite means.")

    def whitened(self, points: Array, columns: slice = slice(None)) -> Array:
        """For each point and part, what these columns add to the whitened difference."""
        gaps = points - self.means[:, None, columns]
        return (gaps @ self.whiteners[:, :, columns].mT).transpose(1, 0, 2)

    def log_parts(self, points: Array) -> Array:
        return self.offsets - np.sum(self.whitened(points) ** 2, axis=2)

    def log_density(self, points: Array) -> Array:
        return logsumexp(self.log_parts(points), axis=1)

    def marginal(self, columns: slice) -> "Gaussians":
        return Gaussians(
            self.weights, self.means[:, columns], self.covariances[:, columns, columns]
        )


class EditDensity(Frozen):
    """The model of one kind of element, nodes or edges.

    `costs` is minus the log probability of each edit of labels. The mixtures are densities of the
    features less `centre`, over `spread`; that of `substitution` has the query's and then the
    reference's.
    """

    def __init__(
        self, costs: EditTable, centre: Any, spread: Any, deletion: Gaussians, insertion: Gaussians,
        substitution: Gaussians,
    ) -> None:  # fmt: skip
        self.costs, self.deletion, self.insertion = costs, deletion, insertion
        self.centre, self.spread = (read_only_copy(np.asarray(v, float)) for v in (centre, spread))
        self.substitution, width = substitution, len(self.centre)
        widths = [mixture.means.shape[1] for mixture in (deletion, insertion, substitution)]
        if widths != [width, width, 2 * width] or self.spread.shape != self.centre.shape:
            raise ValueError("The mixtures do not have the width of the features.")

    def standardised(self, features: Array) -> Array:
        return (features.reshape(len(features), len(self.centre)) - self.centre) / self.spread

    def probabilities(self) -> Array:
        """Of each slot's operations together. Slot 0 is no edit."""
        return np.r_[0, np.exp(-self.costs.values[1:])] * self.costs.operations.multiplicity

    def log_marginal(self, codes: Array, points: Array) -> Array:
        """Of an edit that has this element of the reference in it."""
        operations, own = self.costs.operations, slice(len(self.centre), None)
        kept = np.bincount(operations.reference, self.probabilities() * ~operations.is_insertion)
        substituted = self.substitution.marginal(own).log_density(points)
        substituted += np.log(kept[np.minimum(codes, operations.alphabet.unseen)])
        return np.logaddexp(substituted, -self.gap_costs(codes, points, query=False))

    def gap_costs(self, codes: Array, points: Array, *, query: bool) -> Array:
        slots = self.costs.operations.slots(*(codes, 0 * codes)[:: 1 if query else -1])
        mixture = self.deletion if query else self.insertion
        return self.costs.values[slots] - mixture.log_density(points)


class MixtureGraphDistance(GraphMetric):
    """The cost of the most probable edit path. `NeuhausBunkeGraphEdit` makes one.

    An edit costs -log of its probability times the density of its features, so a cost, and the
    distance, can be negative.

    Parameters
    ----------
    nodes, edges : the fitted models of both kinds of element
    conditional : bool, default=True
        Divide by the model's own density of the reference's nodes and edges.
    method, max_exact_nodes, n_refinements, n_jobs
        As for `GraphEditDistance`.
    """

    non_negative = False

    def __init__(
        self,
        nodes: EditDensity,
        edges: EditDensity,
        *,
        conditional: bool = True,
        method: str = "auto",
        max_exact_nodes: int = 9,
        n_refinements: int = 10,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(method, max_exact_nodes, n_refinements, n_jobs)
        self.nodes, self.edges = self._models = nodes, edges
        self.conditional = check_flag(conditional, "conditional")
        self._tables = nodes.costs, edges.costs
        ours, theirs = (
            (own.costs.operations.lookup, own.costs.values, own.substitution.offsets)
            for own in self._models
        )
        self._costs = ours, theirs
        self._p_added = sum(
            own.probabilities() @ own.costs.operations.is_deletion for own in self._models
        )

    def posteriors(
        self, queries: Bundle, references: Bundle, pairs: Array, workers: Workers
    ) -> tuple[Array, list[Array]]:
        """Over all the edit paths of pairs of small graphs: -log of their total; and for nodes and
        edges, the chance of each substitution, in a row-major block for each pair.
        """

        def compute(part: slice) -> tuple[Array, ...]:
            some = np.array(pairs[part], order="C")
            sizes = (
                ours.lengths[some[:, 0]] @ theirs.lengths[some[:, 1]]
                for ours, theirs in zip(queries.parts[:2], references.parts[:2], strict=True)
            )
            values, (nodes, edges) = np.empty(len(some)), map(np.zeros, sizes)
            tables, scratch, stack, partners = scratch_for(queries, references, *some.T)
            graphs = arrays_of(queries), arrays_of(references)
            posteriors(
                *graphs,
                some,
                *self._costs,
                tables,
                scratch,
                stack,
                partners[0],
                values,
                (nodes, edges),
            )
            return values, nodes, edges

        parts = self._in_parts(compute, (queries, references, pairs[:, 0], pairs[:, 1]), workers)
        values, *chances = map(np.concatenate, zip([np.empty(0)] * 3, *parts, strict=True))
        return values, chances

    def _elements(self, graphs: list[Graph], kind: int, *, query: bool) -> Ragged:
        model, features = self._models[kind], feature_rows(graphs, kind).entries
        if len(features) and features.shape[1] != len(model.centre):
            raise ValueError(
                f"The graphs' {KINDS[kind]} have {features.shape[1]} features, and this metric is "
                f"for {len(model.centre)}."
            )
        codes = codes_of(graphs, kind, model.costs.operations.alphabet)
        return self._priced(codes, model.standardised(features), kind, query=query)

    def _priced(self, codes: Ragged, points: Array, kind: int, *, query: bool) -> Ragged:
        model, width, shifts = self._models[kind], points.shape[1], np.zeros(len(points))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.conditional and not query:
                shifts = model.log_marginal(codes.entries, points) - np.log1p(-self._p_added)
            gaps = model.gap_costs(codes.entries, points, query=query) + shifts
        halves = model.substitution.whitened(points, slice(width) if query else slice(width, None))
        flat = halves.reshape(len(points), 2 * width * len(model.substitution.weights))
        return element_table(codes, gaps, shifts, flat if query else -flat)
