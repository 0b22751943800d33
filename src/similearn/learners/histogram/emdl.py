"""Supervised learning of the earth mover's distance."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_option, warn
from similearn.constraints import Constraints
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import ONE_SIGN, mined, rows_used, triplets_of_pairs, usable
from similearn.learners.base import Description
from similearn.metrics import EarthMovers
from similearn.optim.comparisons import Comparisons

from ._base import FEWER_BINS, HistogramLearner, given_ground, uniform_ground
from ._flow_cuts import FlowCuts

_CUTS = 6
#: The median distance of the compared pairs at the start, in margins.
_TYPICAL = 3.0


class _Point(NamedTuple):
    costs: Array
    flows: Matrix
    objective: float


class EMDL(HistogramLearner):
    """The ground costs of the earth mover's distance, learned with a large margin.

    Over triplets (i, j, k) of weight w, where j is to be nearer to i than k is, it lowers

        Σ w [1 + EMD_D(xᵢ, xⱼ) - EMD_D(xᵢ, xₖ)]₊  +  α ‖D‖²

    the book's (6.9) with α = 1/C, over D ≥ 0 with a zero diagonal. Here D is also symmetric. It
    need not meet the triangle inequality, and so neither need the distance.

    The paper fixes every flow, solves for D and repeats, which can oscillate. This fixes only the
    flows of the near pairs, which bounds the objective from above by a convex one. The far pairs'
    flows are collected as cutting planes of that, and D moves towards its solution only if the
    true objective falls. It ends at a local optimum.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is set from the weight of the triplets and the size of the start, and fades as
        rows outnumber bins.
    n_neighbors : int, default=3
        From labels, how many of its closest rows of the same class each row is compared with,
        under the starting D.
    n_impostors : int, default=5
        And how many of its closest rows of other classes, beside one more that may be far away.
    init : "uniform" or array of shape (n_features, n_features), default="uniform"
        The starting D, up to a factor; such as the distances between the bins' centres.
    max_iter : int, default=200
        The most rounds. Each solves a transport problem for every pair, and a quadratic program.
    tol : float, default=1e-2
        The fit ends when the convex problem can gain no more than this share of the objective,
        or when five rounds together have gained less.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Samples the triplets, if pairs make over 500,000 of them.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : EarthMovers
    ground_ : array of shape (n_features, n_features)
        D.
    objective_ : float
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Wang and Guibas, "Supervised earth mover's distance learning and its computer vision
    applications", ECCV 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.4.
    """

    description = Description(
        family="histogram",
        input_kind="histogram",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="earth_movers",
        global_optimum=False,
        cost="a transport problem for each of m pairs, and O(m d) for each step of a dual ascent",
        reference="Wang and Guibas (2012)",
        exemptions={
            "one sign": ONE_SIGN,
            "row order": "the uniform ground has many cheapest flows, and ties in distance",
        },
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        n_neighbors: int = 3,
        n_impostors: int = 5,
        init: Any = "uniform",
        max_iter: int = 200,
        tol: float = 1e-2,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def ground_(self) -> Array:
        return self.metric_.ground  # type: ignore[attr-defined]

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from histograms, the rows of X, and y: labels, or constraints of any kind."""
        shares, kind = self._check_histograms(X, y)
        n_bins = shares.shape[1]
        check_memory(100 * n_bins**2, f"Learning the costs between {n_bins} bins", FEWER_BINS)
        if isinstance(self.init, str):
            check_option(self.init, "init", ("uniform",))
        ground = (
            uniform_ground(n_bins)
            if isinstance(self.init, str)
            else given_ground(self.init, n_bins)
        )
        shares, constraints = self._constraints(shares, y, kind, ground)
        pairs = Comparisons(constraints)
        check_memory(
            24 * _CUTS * (4 * n_bins * len(pairs.left) + 4 * len(pairs.weights)),
            f"Keeping the flows of {len(pairs.left)} pairs over {n_bins} bins",
            "Use fewer rows, or lower n_neighbors and n_impostors",
        )
        costs, ends, folding = (
            squareform(ground),
            (shares[pairs.left], shares[pairs.right]),
            _fold(n_bins),
        )

        def flows_under(costs: Array) -> Matrix:
            return EarthMovers(squareform(costs), n_jobs=self.n_jobs)._flows(*ends) @ folding

        def evaluate(costs: Array, flows: Matrix) -> _Point:
            loss = pairs.weights @ np.maximum(1 + pairs.of(flows @ costs), 0)
            return _Point(costs, flows, float(loss + 2 * alpha * costs @ costs))

        values = (flows := flows_under(costs)) @ costs
        costs = costs * (_TYPICAL / np.median(values[values > 0]) if values.any() else 1)
        strength = 0.1 * pairs.weights.sum() / (2 * costs @ costs)
        alpha = resolve_alpha(self.alpha, strength, rows_used(constraints), n_bins, positive=True)
        cuts = FlowCuts(pairs.ends[::2], pairs.ends[1::2], pairs.weights, alpha, _CUTS)
        start = best = trial = evaluate(costs, flows)
        history, share, converged = [best.objective], 0.5, False

        with progress_bar("EMDL", self.max_iter, show=self.verbose) as report:
            while len(history) <= self.max_iter and not converged:
                cuts.add(trial.flows)
                slack = self.tol * best.objective
                aim, bound = cuts.solve(best.flows, slack / 2)
                costs = best.costs + share * (aim - best.costs)
                trial = evaluate(costs, flows_under(costs))
                converged = best.objective - bound <= slack
                if trial.objective < best.objective:
                    best, share = trial, min(1.0, 1.5 * share)
                else:
                    share = max(share / 2, 0.05)
                history.append(best.objective)
                converged |= len(history) > 5 and 0 < history[-6] - history[-1] <= slack
                report("objective", best.objective)

        self.n_iter_, self.objective_, self.alpha_ = len(history) - 1, best.objective, alpha
        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        if not best.costs.any():
            self._warn_of_collapse()
        elif best is start:
            warn("EMDL kept its untrained start, on which no round improved.")
        self.metric_ = EarthMovers(squareform(best.costs), n_jobs=self.n_jobs)
        return self

    def _constraints(
        self, shares: Array, y: Any, kind: str, ground: Array
    ) -> tuple[Array, Constraints]:
        """The rows that are used, and triplets or quadruplets of them."""
        if kind == "pairs":
            y = triplets_of_pairs(y, shares, "EMDL", self.random_state)
        elif kind == "labels":
            shares, labels = self._labelled_rows(shares, y, needed=self.n_neighbors + 1)
            metric = EarthMovers(ground, n_jobs=self.n_jobs)
            y = mined(
                "triplets", shares, labels, self.n_neighbors, self.n_impostors, self.n_jobs, metric
            )
        return shares, usable(y, shares)


def _fold(n_bins: int) -> Matrix:
    """From a flattened flow to the mass moved either way between each two bins."""
    n_costs = n_bins * (n_bins - 1) // 2
    places = squareform(np.arange(1, n_costs + 1)).ravel()
    rows = np.flatnonzero(places)
    return sparse.csr_array((np.ones(len(rows)), (rows, places[rows] - 1)), (n_bins**2, n_costs))
