"""The joint memoryless transducer."""

from similearn._utils.validation import check_flag
from similearn.learners._edit_tables import add_tied, joint_prior, joint_ties
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners.base import Description
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.weights import Weights
from similearn.optim.choices import ChoicesBuilder

from ._transducer import TransducerLearner


class RistadYianilos(TransducerLearner):
    """The distance -log p(query, reference), from one distribution over the edit operations.

    Operations are drawn independently until the end is drawn, and p sums over all the scripts that
    write the two strings. With N the expected counts, EM's update is P = N / ΣN.

    A joint probability favours short references of common symbols, and its table mixes how symbols
    change with how often they occur. To rank references, prefer `OncinaSebban`.

    Parameters
    ----------
    symmetric : bool, default=False
        Whether an operation and its opposite have one probability.
    alpha : float or "auto", default="auto"
        The smoothing: how many imagined uses each symbol has, most of them matches. "auto" is 1.
        0 is the published method, to which what it never saw is all but impossible. Past 128
        symbols, substitutions that are in no pair's Levenshtein script share a probability.
    smoothing : {"map", "bayes"}, default="map"
        "map" adds those counts in each M-step. "bayes" is Takasu's variational Bayes under a
        Dirichlet prior, which is warier of rare operations; the model is the posterior mean.
    per_symbol : bool, default=False
        Divide the distance by the sum of the two lengths, so that one threshold suits all pairs.
    n_neighbors : int, default=3
        From labels, each string is paired with this many of its class, the nearest by Levenshtein.
    max_iter : int, default=200
    tol : float, default=1e-5
        It stops when a pass of EM gains less than this share of the objective.
    warm_start : bool, default=False
    n_jobs : int, default=-1
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : StochasticEditDistance
    objective_ : float
        Minus the log-likelihood, plus the prior's term, for each unit of the pairs' weight.
    objective_curve_ : array
        At the start and after each pass. It never rises.
    state_ : list of arrays
        Where a warm start goes on from.
    n_iter_ : int
    alpha_ : float

    References
    ----------
    Ristad and Yianilos, "Learning string-edit distance", IEEE TPAMI 20, 1998.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.1.
    """

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l²) a pair, for strings of length l",
        reference="Ristad and Yianilos (1998)",
        exemptions=EM_EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        symmetric: bool = False,
        alpha: float | str = "auto",
        smoothing: str = "map",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 1e-5,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.symmetric = symmetric
        self.alpha = alpha
        self.smoothing = smoothing
        self.per_symbol = per_symbol
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        ties = joint_ties(operations, check_flag(self.symmetric, "symmetric"))
        weights, sizes = places.operations[:, 0], operations.multiplicity
        add_tied(builder, weights, joint_prior(operations), ties, sizes, len(operations.symbols))
        builder.link([places.start[0], places.moves[0, 0, 0]])
