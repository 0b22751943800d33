"""The constrained state machine."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_count
from similearn.metrics.strings.contexts import Contexts
from similearn.metrics.strings.lattice import MAX_STATES
from similearn.optim.em import Choices
from similearn.search.sampling import make_generator
from similearn.learners.base import Description
from similearn.metrics.strings.lattice import Weights
from similearn.metrics.strings.operations import Operations
from similearn.optim.em import ChoicesBuilder

from ._base import StringPairs
from ._tables import add_conditional_table
from ._transducer import EXEMPTIONS, TransducerLearner


class ConstrainedStateMachine(TransducerLearner):
    """The distance -log p(query | reference), with edit probabilities that depend on the context.

    Each hidden state has a table like `OncinaSebban`'s. A state makes one operation, and then moves
    to the next state with probabilities T(q' | q, c), where c is the constraint that the reference
    meets at that position. So it can learn that "ph" becomes "f", or that a doubled letter is lost.

    The book's definition 9.1 is completed here so that p sums to one. Exactly one constraint holds
    at a position, constraints read the reference alone, and each state has its own probability of
    ending. The states are learned without supervision, from a random start.

    Parameters
    ----------
    n_states : int, default=8
        At most 64. The time grows as its square.
    context : tuple of int, or callable, default=(0, 1)
        The constraints. Offsets from the next symbol of the reference make one for each combination
        of the symbols there, and () makes a single one. A function of the reference and of how many
        of its symbols are consumed may return any hashable value; a model file cannot hold it.
    alpha : float or "auto", default="auto"
        The smoothing: how many imagined uses each symbol has, most of them matches. "auto" is 1.
        0 is the published method, to which what it never saw is all but impossible.
    smoothing : {"map", "bayes"}, default="map"
        "map" adds those counts in each M-step. "bayes" is Takasu's variational Bayes under a
        Dirichlet prior, which is warier of rare operations; the model is the posterior mean.
    per_symbol : bool, default=False
        Divide the distance by the sum of the two lengths, so that one threshold suits all pairs.
    n_neighbors : int, default=3
        From labels, each string is paired with this many of its class, the nearest by Levenshtein.
    max_iter : int, default=500
    tol : float, default=1e-4
        It stops when a pass of EM gains less than this share of the objective.
    warm_start : bool, default=False
    n_jobs : int, default=-1
    random_state : int, RandomState or None
        Sets the states apart at the start.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : StochasticEditDistance
    objective_ : float
        Minus the log-likelihood, plus the prior's term, for each unit of the pairs' weight.
    objective_curve_ : array
        At the start and after each pass. It never rises.
    counts_ : array
        The expected counts from which a warm start goes on.
    n_iter_ : int
    alpha_ : float

    References
    ----------
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.2, after Boyer and others (2009).
    """

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l²s²) a pair, for length l and s states",
        reference="Boyer et al. (2009)",
        exemptions=EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        n_states: int = 8,
        context: Any = (0, 1),
        alpha: float | str = "auto",
        smoothing: str = "map",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_states = n_states
        self.context = context
        self.alpha = alpha
        self.smoothing = smoothing
        self.per_symbol = per_symbol
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _n_states(self) -> int:
        if check_count(self.n_states, "n_states") > MAX_STATES:
            raise ValueError(f"n_states must be at most {MAX_STATES}; got {self.n_states}.")
        return int(self.n_states)

    def _structure(self, training: StringPairs) -> tuple[Operations, Contexts]:
        rows = np.unique(training.pairs.indices[:, 1])
        references = training.strings[rows], [training.items[row] for row in rows]
        return training.operations(), Contexts.found_in(
            self.context, training.alphabet, *references
        )

    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        for table in places.operations.T:
            add_conditional_table(builder, operations, table)
        rows = np.vstack([places.start, *places.moves])
        builder.link(rows, builder.add(np.ones(rows.shape), np.arange(len(rows))[:, None]))

    def _start(self, choices: Choices) -> Array:
        """Equal states would stay equal."""
        noise = make_generator(self.random_state).normal(size=len(choices.prior))
        return choices.normalise(choices.prior * np.exp(0.5 * noise))
