"""High-dimensional similarity learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_option, check_real, is_auto, warn
from similearn.constraints import Triplets
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._maps import behind, similarity_maps
from similearn.learners._supervision import ONE_SIGN, triplets_of_pairs, usable
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.metrics import Bilinear
from similearn.metrics.mapped import apply_maps
from similearn.search import as_constraints
from similearn.search.sampling import make_generator

from ._hdsl_solver import AtomProblem, Atoms, solve

# search="auto" is exact if one such search reads no more entries than this.
_CHEAP_SEARCH = 10**6


class HDSL(InnerProductEmbedding, VectorLearner):
    """High-dimensional similarity learning: xᵀMx' with a very sparse M, two features at a time.

    M is a convex combination of the atoms λ (e_a ± e_b)(e_a ± e_b)ᵀ, for features a ≠ b and
    λ = 1/α. It minimises the weighted mean over the triplets of

        loss(xᵢᵀ M (xⱼ - xₖ)),    loss(t) = 0 from 1 up,  (1 - t)² / 2 down to 0,  1/2 - t below

    by Frank-Wolfe with away steps and line search. A step adds one atom at most, and its time
    depends on the non-zeros of X, not on the number of features.

    The fit stops early by design: when another atom would exceed `max_atoms`, when 100 steps
    together gain less than `tol`, or when the duality gap is below `tol`.

    Two things differ from the paper. The heuristic search uses every triplet rather than a
    mini-batch, and saves time by renewing the gradient's diagonal and the old atoms' scores a
    part at a time; any that it acts on is renewed first. And unless `scale=None` with an explicit
    `alpha`, two empty features are imagined, so that an atom may hold one feature or none.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, above zero. Under "auto", λ e_a e_aᵀ for the strongest feature a gives the triplets a
        mean margin of 5 (c - 1), for c classes; constraints count as five classes.
    max_atoms : int or None, default=1000
        The most atoms, each of which has four non-zeros. None sets no limit.
    search : {"auto", "exact", "heuristic"}, default="auto"
        How a step finds its atom. "exact" finds the best pair of features, which proves a duality
        gap, and may cost as much as a heuristic step for each feature. "heuristic" takes the best
        partner of a random feature, then the best partner of that. "auto" is exact only on
        problems so small that it costs about a millisecond.
    n_constraints : int or "auto", default="auto"
        How many random triplets to draw when y is labels. "auto" is 20 for each row, within 5,000
        and 100,000.
    scale : "auto" or None, default="auto"
        "auto" gives every row length 1, after standardising the columns that are mostly filled.
        The metric still takes X as it is.
    max_iter : int, default=10000
        The most steps.
    tol : float, default=1e-3
        In units of the objective, which is 1/2 at M = 0.
    warm_start : bool, default=False
        Start from the atoms of the last fit.
    random_state : int, RandomState or None
        Draws the triplets, and the features from which the heuristic search starts.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Bilinear or Mapped
        Its M is sparse. Rows that have none of the chosen features are equally similar to all.
    atoms_ : array of shape (n_atoms, 2)
        The features (a, b) of each atom, heaviest first. An imagined feature is -1, and the
        constant that `scale` appends to a dense table is `n_features_in_`.
    signs_, weights_ : arrays of shape (n_atoms,)
        Each atom's ±1, and its share of the combination.
    objective_ : float
    duality_gap_ : float or None
        The objective is proven to be within this of the optimum. None under the heuristic search.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Liu, Bellet and Sha, "Similarity learning for high-dimensional sparse data", AISTATS 2015.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.2.
    """

    description = Description(
        family="highdim",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="bilinear",
        global_optimum=False,
        cost="O(m + z m / n) for m triplets and z non-zeros, whatever d",
        reference="Liu, Bellet and Sha (2015)",
        exemptions={
            "one sign": ONE_SIGN,
            "oblique signal": "every atom, and so M, has a dominant diagonal",
            "dense signal": "it selects features, and so loses a signal spread thinly over all",
        },
        priority=1,
    )

    atoms_: Array
    signs_: Array
    weights_: Array

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        max_atoms: int | None = 1000,
        search: str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-3,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.max_atoms = max_atoms
        self.search = search
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, `Pairs` or `Triplets`, y."""
        check_option(self.search, "search", ("auto", "exact", "heuristic"))
        if self.max_atoms is not None:
            check_count(self.max_atoms, "max_atoms")
        if not (chooses := is_auto(self.alpha, "alpha")):
            alpha = check_real(self.alpha, "alpha", closed="neither")
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, y = self._labelled_rows(X, y)
        published = self.scale is None and not chooses
        if published and X.shape[1] < 2:
            raise ValueError("An atom joins two features, and X has one. Use scale='auto'.")
        maps = similarity_maps(X, self.scale, as_given=published)
        points = apply_maps(maps, X)

        problem = AtomProblem(points, self._triplets(points, y, kind), relaxed=not published)
        if chooses:
            alpha = _automatic_alpha(problem, len(y.classes) if kind == "labels" else 5)
        if float(abs(points).max()) > 1e50 * np.sqrt(alpha):
            raise ValueError("X is too large for this alpha. Rescale it, or use alpha='auto'.")
        is_cheap = problem.n_filled * problem.work <= _CHEAP_SEARCH
        exact = self.search == "exact" or (self.search == "auto" and is_cheap)
        start = None
        if self._resumes:
            kept = slice(self.max_atoms)  # The heaviest.
            start = Atoms(self.atoms_[kept], self.signs_[kept], self.weights_[kept])
        with progress_bar("HDSL", self.max_iter, show=self.verbose) as report:
            outcome = solve(
                problem, 1 / alpha, start, exact=exact, max_atoms=self.max_atoms,
                max_iter=self.max_iter, tol=self.tol, rng=make_generator(self.random_state),
                report=report,
            )  # fmt: skip

        self._warn_if_short(outcome.finished, outcome.n_iter, self.max_iter)
        if not (problem.margins(*problem.keys_of(outcome.atoms))).any():
            warn(
                "HDSL's similarity has collapsed to zero: no pair of features helps to order the "
                "triplets. Check the supervision, or use other features."
            )
        self.metric_ = behind(maps, Bilinear(outcome.atoms.matrix(points.shape[1]) / alpha))
        self.atoms_, self.signs_, self.weights_ = outcome.atoms
        self.objective_, self.duality_gap_ = outcome.objective, outcome.duality_gap
        self.alpha_, self.n_iter_ = alpha, outcome.n_iter
        return self

    def _triplets(self, points: Matrix, y: Any, kind: str) -> Triplets:
        if kind == "labels":
            count: Any = self.n_constraints
            if count == "auto":
                count = int(np.clip(20 * points.shape[0], 5000, 100_000))
            return as_constraints(y, "triplets", count, self.random_state)
        if kind == "pairs":
            y = triplets_of_pairs(y, points, "HDSL", self.random_state)
        return usable(y, points)


def _automatic_alpha(problem: AtomProblem, n_classes: int) -> float:
    """The features that tell two classes apart say little of a third, so λ grows with them."""
    best_margin = abs(problem.renew_diagonal(np.zeros(len(problem.shares)))).max()
    return float(best_margin or problem.reach) / (5 * (n_classes - 1))
