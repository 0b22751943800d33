"""The pair hidden Markov model with affine gaps."""

import numpy as np

from similearn._utils.validation import check_flag
from similearn.learners._edit_tables import add_tied, joint_prior, joint_ties
from similearn.learners._edits import EM_EXEMPTIONS
from similearn.learners.base import Description
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.weights import Weights
from similearn.optim.choices import ChoicesBuilder

from ._transducer import TransducerLearner

_PAIR, _DELETE, _INSERT, _END = range(4)
_MIRROR = [_PAIR, _INSERT, _DELETE, _END]
# The prior on the next state: at the start or after a pair, and after a deletion.
_AFTER_PAIR, _AFTER_DELETION = np.array([0.85, 0.05, 0.05, 0.05]), np.array([0.4, 0.5, 0.05, 0.05])


class BilenkoMooney(TransducerLearner):
    """The distance -log p(query, reference) for each symbol, with gaps that are cheap to extend.

    State 0 writes a symbol of each string, state 1 one of the query, and state 2 one of the
    reference; state 3 ends. Each has its own distributions over what it writes and over the next
    state, so a run of missing symbols, as in an abbreviation, can cost little more than one. EM
    normalises the expected counts of each distribution. It suits names, addresses and other fields
    of records.

    Parameters
    ----------
    symmetric : bool, default=True
        Whether the two strings are treated alike, by pooling the counts of opposite operations.
    alpha : float or "auto", default="auto"
        The smoothing: how many imagined uses each symbol has, most of them matches. "auto" is 1.
        0 is the published method, to which what it never saw is all but impossible. Past 128
        symbols, substitutions that are in no pair's Levenshtein script share a probability.
    smoothing : {"map", "bayes"}, default="map"
        "map" adds those counts in each M-step. "bayes" is Takasu's variational Bayes under a
        Dirichlet prior, which is warier of rare operations; the model is the posterior mean.
    per_symbol : bool, default=True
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
    Bilenko and Mooney, "Adaptive duplicate detection using learnable string similarity measures",
    KDD 2003.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.1.
    """

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=False,
        cost="O(l²) a pair, for strings of length l",
        reference="Bilenko and Mooney (2003)",
        exemptions=EM_EXEMPTIONS,
        priority=2,
    )

    def __init__(
        self,
        *,
        symmetric: bool = True,
        alpha: float | str = "auto",
        smoothing: str = "map",
        per_symbol: bool = True,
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

    def _n_states(self) -> int:
        return 4

    def _add_choices(
        self, builder: ChoicesBuilder, operations: Operations, places: Weights
    ) -> None:
        symmetric, o = check_flag(self.symmetric, "symmetric"), operations
        prior, ties, (emits, start, moves) = joint_prior(o), joint_ties(o, symmetric), places
        pairs, deletions, insertions = o.is_match | o.is_substitution, o.is_deletion, o.is_insertion
        mass, states, once = len(o.symbols), np.arange(4), np.ones(4)
        add_tied(
            builder, emits[pairs, _PAIR], prior[pairs], ties[pairs], o.multiplicity[pairs], mass
        )
        builder.link(emits[0, _END])
        for row in (start, moves[0, _PAIR]):
            add_tied(
                builder,
                row,
                _AFTER_PAIR,
                np.minimum(states, _MIRROR) if symmetric else states,
                once,
            )
        # Written from its own side, each kind of gap has the same shape and the same prior.
        written = np.array([emits[deletions, _DELETE], emits[insertions, _INSERT]])
        onward = np.array([moves[0, _DELETE], moves[0, _INSERT, _MIRROR]])
        for sides in [[0, 1]] if symmetric else [[0], [1]]:
            builder.link(written[sides], builder.add(prior[deletions], mass=0.1 * mass))
            builder.link(onward[sides], builder.add(_AFTER_DELETION))
