"""Bernard's stochastic models of Selkow's tree edits."""

import numpy as np

from similearn._utils.typing import Array
from similearn._utils.validation import check_flag
from similearn.learners._edit_tables import add_tied, joint_prior, joint_ties
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners.base import Description
from similearn.metrics import Selkow, StochasticSelkow
from similearn.metrics.strings.operations import EditTable, Operations, by_kind
from similearn.optim.choices import Choices, ChoicesBuilder

from ._base import TreeLearner
from ._tables import add_conditional


class BernardTreeEdit(TreeLearner):
    """The distance -log p(query | reference), or -log p(query, reference), by whole subtrees.

    The conditional model is `OncinaSebban` on each list of children. Before each subtree of the
    reference, and at the list's end, the query adds subtrees until it draws "go on". Then the
    reference's subtree is dropped, or its root is relabelled and its children are treated alike.
    An added node gets its children as if from an empty list.

    The joint model is `RistadYianilos` on each list. A match starts another list, and a subtree
    that only one side has gets its descendants from a distribution of its own.

    This is a reconstruction: the book only outlines the models, and the ends of the lists are
    charged here so that both sum to 1. They do so over forests, of which a tree is one.

    Parameters
    ----------
    conditional : bool, default=True
        The joint model favours small references, so it ranks them badly.
    alpha : float or "auto", default="auto"
        The smoothing: how many imagined uses each label has, most of them matches. "auto" is 1.
        Past 128 labels, substitutions that no pair uses under unit costs share a probability.
    per_symbol : bool, default=False
        Divide the distance by the number of nodes in both trees.
    n_neighbors : int, default=3
        From labels, each tree is paired with this many of its class, the nearest under unit costs.
    max_iter : int, default=200
    tol : float, default=1e-5
        It stops when a pass of EM gains less than this share of the objective.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : StochasticSelkow
    objective_ : float
        Minus the log-likelihood, plus the prior's term, for each unit of the pairs' weight.
    objective_curve_ : array
        At the start and after each pass. It never rises.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Bernard, Boyer, Habrard and Sebban, "Learning probabilistic models of tree edit distance",
    Pattern Recognition 41, 2008.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.2.

    Examples
    --------
    >>> from similearn import stack_pairs, top_k
    >>> X, y = stack_pairs(["p(b, x)", "p(x(b))"], ["p(strong, x)", "p(x(strong))"])
    >>> top_k(BernardTreeEdit().fit(X, y), ["p(b)"], ["p(x)", "p(strong)"], k=1)[1]
    array([[1]])
    """

    description = Description(
        family="trees",
        input_kind="tree",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l²) a pair, for trees of l nodes",
        reference="Bernard, Boyer, Habrard and Sebban (2008)",
        exemptions=EM_EXEMPTIONS,
        priority=2,
    )
    _unit_class = Selkow

    def __init__(
        self,
        *,
        conditional: bool = True,
        alpha: float | str = "auto",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.conditional = conditional
        self.alpha = alpha
        self.per_symbol = per_symbol
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choices(self, operations: Operations) -> Choices:
        """A node's weight includes the end of its own list of children."""
        codes = np.arange(operations.alphabet.unseen + 1)
        inner = len(operations) + np.array([codes, len(codes) + codes])[:, 1:]
        builder = ChoicesBuilder(len(operations) + 2 * len(codes))
        if check_flag(self.conditional, "conditional"):
            choices = add_conditional(
                builder, operations, by_kind(operations, 2, 2, 1, 1).astype(int)
            )
            builder.link(inner[0], choices[operations.slots(codes[1:], 0 * codes[1:])], choices[0])
            builder.link(inner[1])  # A dropped subtree goes whole, with probability 1.
            return builder.build()

        # With fewer than one child to a node on average, the trees are finite.
        n_symbols, slots, prior = (
            len(codes) - 2,
            np.arange(len(operations)),
            joint_prior(operations),
        )
        prior[0] = 1.2 * prior[1:].sum()
        below = builder.add(np.r_[1.2, np.full(n_symbols + 1, 1 / (n_symbols + 1))], mass=n_symbols)
        builder.link(inner, below[1:], below[0])
        builder.also_link(slots[operations.is_deletion | operations.is_insertion], below[0])
        ties, sizes = joint_ties(operations, False), operations.multiplicity
        end = add_tied(builder, slots, prior, ties, sizes, n_symbols)[0]
        builder.also_link(slots[operations.is_match | operations.is_substitution], end)
        return builder.build()

    def _metric(self, operations: Operations, weights: Array) -> StochasticSelkow:
        table, inner = np.split(weights, [len(operations)])
        return StochasticSelkow(
            EditTable(operations, table),
            inner.reshape(2, -1),
            per_symbol=self.per_symbol,
            n_jobs=self.n_jobs,
        )
