"""Weights for the atoms of superposed structures."""

from typing import Any, Self

import numpy as np
from scipy.optimize import linprog

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_real
from similearn.learners._supervision import still_of_both_signs, usable_pairs
from similearn.learners.base import Description
from similearn.metrics import WeightedRMSD
from similearn.metrics.superposition import centred, squared_deviations
from similearn.optim.projections import onto_simplex
from similearn.structures.bags import check_sites

from ._base import SetLearner


class KatoNagano(SetLearner):
    """Which atoms of a site matter: a weighted deviation between superposed structures.

    An item is a site, an array of shape (n_points, n_dimensions) whose points correspond to those
    of every other site. With eᵢ the squared deviation of point i, once two sites are superposed
    without weights, E = Σ wᵢ eᵢ. It solves the linear programme

        minimise  mean over similar pairs of [E - θ]₊  +  mean over dissimilar pairs of [θ - E]₊

    over θ, and over weights that sum to 1, none negative and none above C. The book's (9.6) lacks
    those conditions, and is solved by w = 0. If some weights separate the pairs, all that do are
    optimal, and of them this takes those with the widest gap.

    To search for sites like one template, pass `Pairs` of the template and each known site.

    Parameters
    ----------
    max_weight : float, default=2.0
        C, as a multiple of 1 / n_points. At 1 the metric is the root mean square deviation. At 2,
        at least half the points keep a weight.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    random_state : int, RandomState or None
        Draws the pairs.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : WeightedRMSD
        √E.
    weights_ : array of shape (n_points,)
    threshold_ : float
        θ, a value of E.
    objective_ : float
    n_iter_ : int

    References
    ----------
    Kato and Nagano, "Metric learning for enzyme active-site search", Bioinformatics, 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.2.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(40) % 2
    >>> sites = 9 * rng.normal(size=(8, 3)) + rng.normal(size=(2, 8, 3))[y]
    >>> sites[:, 0] += 3 * rng.normal(size=(40, 3))  # This atom moves freely.
    >>> float(KatoNagano(random_state=0).fit(sites, y).weights_[0])
    0.0
    """

    description = Description(
        family="sets",
        input_kind="site",
        supervision=("labels", "pairs"),
        form="deviation",
        global_optimum=True,
        cost="a linear program of m pairs and s points",
        reference="Kato and Nagano (2010)",
        exemptions={"one sign": "any θ beyond the pairs of one sign has no loss"},
    )

    def __init__(
        self,
        *,
        max_weight: float = 2.0,
        n_constraints: int | str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.max_weight = max_weight
        self.n_constraints = n_constraints
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from sites and their class labels, or `Pairs` of them."""
        self._check_shared_parameters()
        check_real(self.max_weight, "max_weight", 1)
        sites = centred(check_sites(X))
        rows, pairs = self._rows_and_pairs(sites, y, most=20_000)
        sites, n_pairs, n_points = sites[rows], pairs.n_constraints, sites.shape[1]
        check_memory(150 * n_pairs * n_points, f"Fitting {n_pairs} pairs", "Use fewer pairs")

        def deviations(ends: Array) -> Array:
            parts = (ends[part].T for part in row_blocks(len(ends), sites[0].size))
            return np.vstack([squared_deviations(sites[a], sites[b]) for a, b in parts])

        with progress_bar("KatoNagano", 1, show=self.verbose) as report:
            coincide = deviations(pairs.indices).mean(axis=1) <= 1e-24 * np.mean(sites**2)
            pairs = usable_pairs(pairs, coincide, keep=(True, False))
            squares = deviations(still_of_both_signs(pairs, "KatoNagano").indices)
            unit, signs = squares.mean(), np.where(pairs.similar, 1.0, -1.0)
            costs = pairs.weights / np.bincount(pairs.similar, pairs.weights)[1 * pairs.similar]
            problem = squares / unit, signs, min(self.max_weight / n_points, 1)
            weights, threshold, loss, self.n_iter_ = _solve_dual(*problem, costs)
            if loss < 1e-9:
                weights, threshold, *_ = _solve_dual(*problem, None)
            self.weights_, self.threshold_ = weights, float(threshold * unit)
            excess = signs * (squares @ weights - self.threshold_)
            self.objective_ = float(costs @ np.maximum(excess, 0))
            report("objective", self.objective_)
        self.metric_ = WeightedRMSD(weights)
        return self


def _solve_dual(
    squares: Array, signs: Array, cap: float, costs: Array | None
) -> tuple[Array, float, float, int]:
    """w, θ, the optimum and the iterations. Without `costs` it minimises the largest ±(E - θ).

    The dual has a row for each point, where the primal has one for each pair. It maximises
    ν - C Σ μᵢ, with ν - μᵢ ≤ Σₚ aₚ yₚ eₚᵢ, Σₚ aₚ yₚ = 0 and μ ≥ 0. Each aₚ is within its cost, or
    else they sum to 1.
    """
    n_pairs, n_points = squares.shape
    per_pair = np.array([signs] if costs is not None else [signs, np.ones(n_pairs)])
    limits = np.r_[
        np.full(n_pairs, np.inf) if costs is None else costs, np.full(n_points + 1, np.inf)
    ]
    found = linprog(
        np.r_[np.zeros(n_pairs), np.full(n_points, cap), -1],
        A_ub=np.c_[-squares.T * signs, -np.eye(n_points), np.ones(n_points)],
        b_ub=np.zeros(n_points),
        A_eq=np.pad(per_pair, [(0, 0), (0, n_points + 1)]),
        b_eq=np.arange(len(per_pair)),
        bounds=np.c_[np.r_[np.zeros(n_pairs + n_points), -np.inf], limits],
        options={"presolve": False},
    )
    if not found.success:
        raise ValueError(f"KatoNagano's linear programme failed: {found.message} Rescale X.")
    weights = onto_simplex(-found.ineqlin.marginals) * (found.ineqlin.marginals < 0)
    return weights, -found.eqlin.marginals[0], -found.fun, max(1, found.nit)
