"""Dalvi's conditional model of tree edits."""

from similearn._utils.typing import Array
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners.base import Description
from similearn.metrics import StochasticZhangShasha
from similearn.metrics.strings.operations import EditTable, Operations, by_kind
from similearn.optim.choices import Choices, ChoicesBuilder

from ._base import TreeLearner
from ._tables import add_conditional


class DalviTreeEdit(TreeLearner):
    """The distance -log p(query | reference), where single nodes are dropped and added.

    First each node of the reference is dropped or relabelled, by a distribution for its label.
    Then new nodes are added, each of which adopts a run of siblings.

    This is a reconstruction, and the second stage is not the paper's own. Going along a list of
    children, a new node is opened with probability i. Otherwise, inside a new node, that is closed
    with probability ρ, or always if the list is at its end; and if not, the next subtree is taken.
    That sums to 1 over forests, of which a tree is one.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
    per_symbol : bool, default=False
    n_neighbors : int, default=3
    max_iter : int, default=200
    tol : float, default=1e-5
    n_jobs : int, default=-1
    verbose : bool, default=False
        These are as in `BernardTreeEdit`.

    Attributes
    ----------
    metric_ : StochasticZhangShasha
        Its `closing` is ρ.
    objective_, objective_curve_, alpha_, n_iter_
        As in `BernardTreeEdit`.

    References
    ----------
    Dalvi, Bohannon and Sha, "Robust web extraction: an approach based on a probabilistic tree-edit
    model", SIGMOD 2009.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.2.
    """

    description = Description(
        family="trees",
        input_kind="tree",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l² h²) a pair, for trees of l nodes and depth h",
        reference="Dalvi, Bohannon and Sha (2009)",
        exemptions=EM_EXEMPTIONS,
        priority=2,
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.per_symbol = per_symbol
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choices(self, operations: Operations) -> Choices:
        """No node is opened when a subtree is taken, or a list ends, or a new node is closed."""
        builder = ChoicesBuilder(len(operations) + 2)
        add_conditional(builder, operations, by_kind(operations, 2, 2, 0, 1).astype(int))
        builder.link([len(operations), len(operations) + 1], builder.add([1, 1]))
        return builder.build()

    def _metric(self, operations: Operations, weights: Array) -> StochasticZhangShasha:
        return StochasticZhangShasha(
            EditTable(operations, weights[:-2]),
            min(float(weights[-2]), 1.0),
            per_symbol=self.per_symbol,
            n_jobs=self.n_jobs,
        )
