"""Emms's tree edit costs, from the best mapping alone."""

from typing import Any

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array
from similearn._utils.validation import check_flag
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners._mappings import MappedPairs
from similearn.learners.base import Description
from similearn.metrics import ZhangShasha
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.optim.choices import Choices

from ._base import TreeLearner
from ._tables import joint_choices


class EmmsTreeEdit(TreeLearner):
    """Costs for `ZhangShasha`, by EM on each pair's most probable mapping alone.

    The model is that of `BoyerTreeEdit`, and an edit costs minus the log of its probability. Each
    pass finds the cheapest mappings, counts their edits, adds the smoothing and normalises. The
    result is an ordinary tree edit distance, not a probability. The book only outlines the method,
    so the start and the smoothing are this library's.

    Parameters
    ----------
    zero_diagonal : bool, default=True
        Make every match free after training, as Emms does, so that a tree is at distance zero
        from itself.
    symmetric : bool, default=True
        Give each edit the probability of its opposite.
    alpha : float or "auto", default="auto"
    n_neighbors : int, default=3
    max_iter : int, default=200
    tol : float, default=1e-5
    n_jobs : int, default=-1
    verbose : bool, default=False
        These are as in `BernardTreeEdit`.

    Attributes
    ----------
    metric_ : ZhangShasha
    objective_, objective_curve_, alpha_, n_iter_
        As in `BernardTreeEdit`, before the diagonal is zeroed.

    References
    ----------
    Emms, "On stochastic tree distances and their training via expectation-maximisation", ICPRAM
    2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.2.
    """

    description = Description(
        family="trees",
        input_kind="tree",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l² h²) a pair, for trees of l nodes and depth h",
        reference="Emms (2012)",
        exemptions=EM_EXEMPTIONS,
        priority=2,
    )

    def __init__(
        self,
        *,
        zero_diagonal: bool = True,
        symmetric: bool = True,
        alpha: float | str = "auto",
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.zero_diagonal = zero_diagonal
        self.symmetric = symmetric
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choices(self, operations: Operations) -> Choices:
        check_flag(self.zero_diagonal, "zero_diagonal")
        return joint_choices(operations, check_flag(self.symmetric, "symmetric"))

    def _metric(self, operations: Operations, weights: Array) -> ZhangShasha:
        costs = np.r_[0, -np.log(np.clip(weights[1:], 1e-100, 1))]
        return ZhangShasha(EditTable(operations, costs), n_jobs=self.n_jobs)

    def _expect(
        self, metric: Any, weights: Array, training: MappedPairs, encoded: Bundle,
        pair_weights: Array, workers: Workers,
    ) -> tuple[float, Array]:  # fmt: skip
        costs, (script,) = training.scripts(metric, (encoded, encoded), training.pairs, workers)
        slots = metric.operations.slots(*script.codes(*training.codes * 2))
        uses = np.bincount(slots, pair_weights[script.pairs], len(weights))
        uses[0] = pair_weights.sum()
        return float(pair_weights @ (np.log(weights[0]) - costs)), uses

    def _finished(self, metric: ZhangShasha) -> ZhangShasha:
        costs = metric.costs.values * ~(metric.operations.is_match & self.zero_diagonal)
        return ZhangShasha(EditTable(metric.operations, costs), n_jobs=self.n_jobs)
