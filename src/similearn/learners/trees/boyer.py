"""Boyer's joint model of Zhang and Shasha's tree edits."""

from similearn._utils.typing import Array
from similearn._utils.validation import check_flag
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners.base import Description
from similearn.metrics import StochasticZhangShasha
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.optim.choices import Choices

from ._base import TreeLearner
from ._tables import joint_choices


class BoyerTreeEdit(TreeLearner):
    """-log of the total probability of the mappings between two trees, node by node.

    There is one distribution over the edits and the end, and a mapping weighs the product of its
    edits and one end. EM normalises the expected counts.

    This is a reconstruction. Putting sums in the place of Zhang and Shasha's minima would count
    mappings many times, and the paper's factorisation of the counts ignores ancestry, as Emms
    showed. Here each mapping counts once, and the counts are exact derivatives of that sum.

    The sum is a score, and does not add up to 1 over pairs of trees. It favours small references:
    to rank them, use `DalviTreeEdit`, or at least `per_symbol=True`.

    Parameters
    ----------
    symmetric : bool, default=False
        Give each edit the probability of its opposite.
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
    objective_, objective_curve_, alpha_, n_iter_
        As in `BernardTreeEdit`.

    References
    ----------
    Boyer, Habrard and Sebban, "Learning metrics between tree structured data: application to image
    recognition", ECML 2007.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.2.
    """

    description = Description(
        family="trees",
        input_kind="tree",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l² h²) a pair, for trees of l nodes and depth h",
        reference="Boyer, Habrard and Sebban (2007)",
        exemptions=EM_EXEMPTIONS,
        settings=({"per_symbol": True},),
    )

    def __init__(
        self,
        *,
        symmetric: bool = False,
        alpha: float | str = "auto",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.symmetric = symmetric
        self.alpha = alpha
        self.per_symbol = per_symbol
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _choices(self, operations: Operations) -> Choices:
        return joint_choices(operations, check_flag(self.symmetric, "symmetric"))

    def _metric(self, operations: Operations, weights: Array) -> StochasticZhangShasha:
        table = EditTable(operations, weights)
        return StochasticZhangShasha(table, per_symbol=self.per_symbol, n_jobs=self.n_jobs)
