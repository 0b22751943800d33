"""Neuhaus and Bunke's probabilistic graph edit costs."""

from typing import Any

import numpy as np

from similearn._utils.progress import progress_bar
from similearn._utils.shards import Shards
from similearn._utils.typing import Items, Seed
from similearn._utils.validation import check_count, check_flag, check_real, is_auto
from similearn.learners._edit_tables import add_tied, joint_prior, joint_ties
from similearn.learners._edits import EM_EXEMPTIONS, START_COUNT, EMLearner
from similearn.learners._mappings import operations_in
from similearn.learners._paired import sampled_items, total_weight
from similearn.learners.base import Description
from similearn.metrics import GraphEditDistance, MixtureGraphDistance
from similearn.metrics.graphs.edit_distance import plain_graph_distance
from similearn.metrics.graphs.mixture import EditDensity
from similearn.metrics.mapping import feature_rows
from similearn.metrics.strings.operations import Operations
from similearn.optim.choices import Choices, ChoicesBuilder, DirichletChoices
from similearn.structures.graph import check_graphs

from ._kinds import Kind
from ._statistics import encoded, expected, size_and_statistics

#: Two graphs of this many nodes have 1.4 million mappings.
_MOST_SUMMED_NODES = 8


class NeuhausBunkeGraphEdit(EMLearner):
    """Graph edit costs from a model of how similar graphs differ, fitted by EM.

    An edit deletes, inserts or substitutes a node or an edge. It has a probability, and its
    features (of both elements, in a substitution) have a density that is a mixture of Gaussians.
    Its cost is minus the log of their product, and the distance is that of the cheapest edit path.

    This is a reconstruction from the book's outline, and departs from it in three ways. Labels
    have a table of probabilities in place of Gaussians. The E-step sums over all edit paths only
    for small graphs; a larger pair counts its best mapping, and keeps its last one if that is
    better, so the objective still never rises. And the distance is by default conditional.

    Parameters
    ----------
    n_gaussians : int, default=8
        In each mixture.
    conditional : bool, default=True
        Divide by the model's own density of the reference. Otherwise the distance favours
        references that are small, or typical, whatever the query.
    alpha : float or "auto", default="auto"
        The smoothing, above zero: how many imagined uses each label has, and each Gaussian. It puts
        a floor under the variances. "auto" is 1.
    n_neighbors : int, default=3
        From labels, each graph is paired with this many of its class, the nearest under unit costs
        with the features in units of their spread.
    max_summed_nodes : int, default=6
        The E-step is exact for two graphs of up to this many nodes; at most 8.
    max_exact_nodes : int, default=9
        As in `metrics.GraphEditDistance`, for the best mappings in training and afterwards.
    max_iter : int, default=200
    tol : float, default=1e-3
        It stops when a pass gains less than this for each node and edge.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Seeds the k-means that the mixtures start from.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : MixtureGraphDistance
    objective_ : float
        Minus the log-likelihood of the standardised features and the labels, plus the priors'
        terms, for each unit of the pairs' weight.
    objective_curve_ : array
        At the start and after each pass.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Neuhaus and Bunke, "Automatic learning of cost functions for graph edit distance", Information
    Sciences 177, 2007.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.2.
    """

    description = Description(
        family="graphs",
        input_kind="graph",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l³) a pair, for graphs of l nodes; exponential up to the exact limits",
        reference="Neuhaus and Bunke (2007)",
        exemptions=EM_EXEMPTIONS,
        priority=2,
    )

    def __init__(
        self,
        *,
        n_gaussians: int = 8,
        conditional: bool = True,
        alpha: float | str = "auto",
        n_neighbors: int = 3,
        max_summed_nodes: int = 6,
        max_exact_nodes: int = 9,
        max_iter: int = 200,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_gaussians = n_gaussians
        self.conditional = conditional
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.max_summed_nodes = max_summed_nodes
        self.max_exact_nodes = max_exact_nodes
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_shards(self, shards: Shards) -> None:
        sample, weight = sampled_items(shards, sides=(0, 1)), total_weight(shards)
        operations = operations_in(shards, self._unit_metric(sample))
        kinds = [
            Kind(feature_rows(sample, number).entries, own, self.n_gaussians, self.random_state)
            for number, own in enumerate(operations)
        ]
        choices = _choices(operations)
        labels = DirichletChoices(choices, START_COUNT * choices.prior, self.alpha_, False)
        shards, objectives = shards.map(encoded, kinds, self.max_summed_nodes), list[float]()
        with progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report:
            while True:
                weights, penalty = labels.current()
                tables = np.split(weights, [len(operations[0])])
                models = [kind.model(table) for kind, table in zip(kinds, tables, strict=True)]
                shards = shards.map(expected, self._metric(models, conditional=False), kinds)
                size, likelihood, *found = shards.total(size_and_statistics)
                penalty += self.alpha_ * sum(kind.divergence() for kind in kinds)
                objectives.append(penalty - likelihood)
                report("loss", objectives[-1])
                converged = (
                    len(objectives) > 1 and objectives[-2] - objectives[-1] <= self.tol * size
                )
                if converged or len(objectives) > self.max_iter:
                    break
                halves = found[: len(found) // 2], found[len(found) // 2 :]
                counts = [k.update(own, self.alpha_) for k, own in zip(kinds, halves, strict=True)]
                labels.update(np.concatenate(counts))
        self.metric_ = self._metric(models, conditional=self.conditional)
        self._record(np.array(objectives), converged, weight)

    def _check_items(self, X: Items) -> list[Any]:
        return check_graphs(X)

    def _check_parameters(self) -> None:
        check_count(self.n_gaussians, "n_gaussians")
        check_flag(self.conditional, "conditional")
        alpha = 1.0 if is_auto(self.alpha, "alpha") else self.alpha
        self.alpha_ = check_real(alpha, "alpha", closed="neither")
        if check_count(self.max_summed_nodes, "max_summed_nodes", 0) > _MOST_SUMMED_NODES:
            raise ValueError(
                f"max_summed_nodes can be {_MOST_SUMMED_NODES} at most: past that, a pair has tens "
                f"of millions of mappings. Got {self.max_summed_nodes}."
            )

    def _unit_metric(self, items: list[Any]) -> GraphEditDistance:
        return plain_graph_distance(items, self.n_jobs)

    def _metric(self, models: list[EditDensity], *, conditional: bool) -> MixtureGraphDistance:
        return MixtureGraphDistance(
            models[0],
            models[1],
            conditional=conditional,
            max_exact_nodes=self.max_exact_nodes,
            n_jobs=self.n_jobs,
        )


def _choices(kinds: list[Operations]) -> Choices:
    """One distribution over the edits of nodes and of edges. No slot stands for an end."""
    builder, parts, first = ChoicesBuilder(sum(map(len, kinds))), [], 0
    for own in kinds:
        slots, ties = first + np.arange(len(own)), first + joint_ties(own, False)
        parts.append([part[1:] for part in (slots, joint_prior(own), ties, own.multiplicity)])
        first += len(own)
    slots, prior, ties, sizes = map(np.concatenate, zip(*parts, strict=True))
    add_tied(builder, slots, prior, ties, sizes, sum(len(own.symbols) for own in kinds))
    return builder.build()
