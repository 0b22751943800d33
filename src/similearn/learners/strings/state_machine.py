"""The constrained state machine."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.parallel import Workers
from similearn._utils.shards import Shards
from similearn._utils.typing import Seed
from similearn._utils.validation import check_count, check_real
from similearn.constraints import Pairs
from similearn.learners._edit_tables import add_conditional_table
from similearn.learners._edits import EM_EXEMPTIONS, are_equal
from similearn.learners._paired import Paired, sampled_items, total_weight
from similearn.learners.base import Description
from similearn.metrics.strings.alphabet import Alphabet
from similearn.metrics.strings.contexts import Contexts, check_rule
from similearn.metrics.strings.lattice import MAX_STATES
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.weights import Weights
from similearn.optim.choices import ChoicesBuilder
from similearn.optim.em import Factor
from similearn.optim.softmax_rows import SoftmaxRows
from similearn.search.sampling import make_generator

from ._roles import roles
from ._transducer import TransducerLearner

_RIDGE = 12.0


class ConstrainedStateMachine(TransducerLearner):
    """The distance -log p(query | reference), with edit probabilities that depend on the context.

    Each hidden state has a table like `OncinaSebban`'s. A state makes one operation, and then moves
    to the next state with probabilities T(q' | q, c), where c is the constraint that the reference
    meets at that position. So it can learn that "ph" becomes "f", or that a doubled letter is lost.

    The book's definition 9.1 is completed here so that p sums to one. Exactly one constraint holds
    at a position, constraints read the reference alone, and each state has its own probability of
    ending. Two things are added, since a free T overfits:

    - log T is linear in the window's symbols and their successive pairs, under an L2 penalty, and
      the M-step improves it rather than solves for it. A window that is not among training's 20,000
      commonest loses its farthest symbols until it is.
    - With three states or more, state 0 only copies, and is left for good at the first edit; about
      three in four of the others never copy. So the machine learns how often a string is unchanged.

    Parameters
    ----------
    n_states : int, default=8
        At most 64. The time grows as its square.
    context : tuple of int, or callable, default=(-1, 0, 1)
        The constraints. Offsets from the next symbol of the reference make one for each combination
        of the symbols there, and () makes a single one. A function of the reference and of how many
        of its symbols are consumed may return any hashable value; a model file cannot hold it.
    unchanged : float, default=0.5
        The least share of the pairs' weight in which the query is the reference. Such pairs are
        added to make it up. Set 0 if queries are known to be wrong: it then ranks them better, but
        an exact copy may not come first.
    alpha : float or "auto", default="auto"
        The smoothing: how many imagined uses each symbol has, most of them matches. "auto" is 1.
        It also scales the penalty on T.
    smoothing : {"map", "bayes"}, default="map"
        "map" adds those counts in each M-step. "bayes" is Takasu's variational Bayes under a
        Dirichlet prior, which is warier of rare operations; the model is the posterior mean.
        T is not affected.
    per_symbol : bool, default=False
        Divide the distance by the sum of the two lengths, so that one threshold suits all pairs.
    n_neighbors : int, default=3
        From labels, each string is paired with this many of its class, the nearest by Levenshtein.
    max_iter : int, default=200
    tol : float, default=5e-4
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
    state_ : list of arrays
        Where a warm start goes on from.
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
        exemptions=EM_EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        n_states: int = 8,
        context: Any = (-1, 0, 1),
        unchanged: float = 0.5,
        alpha: float | str = "auto",
        smoothing: str = "map",
        per_symbol: bool = False,
        n_neighbors: int = 3,
        max_iter: int = 200,
        tol: float = 5e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_states = n_states
        self.context = context
        self.unchanged = unchanged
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

    def _fit_shards(self, shards: Shards) -> None:
        share = check_real(self.unchanged, "unchanged", high=1, closed="left")
        (same,), weight = shards.total(_weight_of_unchanged), total_weight(shards)
        if (lacking := (share * weight - same) / (1 - share)) > 0:
            shards = shards.map(_with_unchanged, lacking / weight)
        super()._fit_shards(shards)

    def _last_contexts(self) -> Contexts | None:
        if check_rule(self.context) != self.metric_.contexts.rule:
            raise ValueError("context has changed since the last fit. Set warm_start=False.")
        return super()._last_contexts()

    def _contexts(self, shards: Shards, alphabet: Alphabet) -> Contexts:
        references = sampled_items(shards, sides=(1,))
        return Contexts.found_in(self.context, alphabet, alphabet.encode(references), references)

    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        habits, moves = roles(self.n_states)
        for table, own in zip(places.operations.T, habits, strict=True):
            add_conditional_table(builder, operations, table, own)
        # The start is like a move from state 0, which has made no edit yet.
        builder.link(places.start[moves[0] > 0], builder.add(moves[0, moves[0] > 0]))
        builder.link(places.moves)

    def _factors(self, operations: Operations, contexts: Any, places: Weights) -> list[Factor]:
        (tables,) = super()._factors(operations, contexts, places)
        # A coefficient of a large feature costs little, and these two bear on every string.
        general = 10 * np.column_stack([np.ones(len(contexts)), contexts.at_end()])
        features = sparse.hstack([sparse.csr_array(general), contexts.features()], format="csr")
        size, prior = places.flat().size, roles(self.n_states)[1]
        moves = SoftmaxRows(size, places.moves, features, prior, _RIDGE * self.alpha_)
        rng = make_generator(self.random_state)  # Equal states would stay equal.
        tables.state = tables.state * rng.lognormal(0, 0.5, tables.state.shape)
        moves.state[0] = rng.normal(0, 0.05, moves.state[0].shape)
        return [tables, moves]


def _weight_of_unchanged(shard: Paired, workers: Workers) -> tuple[float]:
    return (shard.pairs.weights[are_equal(shard.items, shard.pairs.indices)].sum(),)


def _with_unchanged(shard: Paired, workers: Workers, share: float) -> Paired:
    """Each reference is also paired with itself, at this share of the weight of its pairs."""
    pairs = shard.pairs
    rows, owners = np.unique(pairs.indices[:, 1], return_inverse=True)
    weights = np.r_[pairs.weights, share * np.bincount(owners, pairs.weights)]
    indices = np.vstack([pairs.indices, np.c_[rows, rows]])
    return shard._replace(pairs=Pairs(indices, n_samples=len(pairs), weights=weights))
