"""Rosales and Fung's sparse distance."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Items, Seed
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description

from ._recipe import Recipe
from ._regularized_fit import RegularizedLearner
from ._relative import RelativeLearner


class RosalesFung(RelativeLearner, RegularizedLearner):
    """A sparse distance by linear programming.

    Over triplets (i, j, k) of weight w, where j is to be nearer to i than k is, it minimises

        Σ w [1 + d²(xᵢ, xⱼ) - d²(xᵢ, xₖ)]₊  +  α tr M

    among diagonally dominant M: each diagonal entry is at least the sum of the magnitudes of the
    others in its row. Such an M is positive semi-definite, its trace is within a factor 2 of its L1
    norm, and a zero on its diagonal drops a whole feature. The book gives only the idea, so this
    is a reconstruction of the paper's programme.

    The programme has d² variables and a dense row for each triplet. It is solved without forming
    those rows, by the method of multipliers, with projected gradient and L-BFGS inside.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. By default, its rank.
    alpha : float or "auto", default="auto"
        α; larger is sparser. "auto" is set from the data; see `RegularizedMahalanobis`.
    n_neighbors : int, default=5
        From labels, how many of its closest rows of the same class each row is compared with.
    n_impostors : int, default=10
        And how many of its closest rows of other classes, beside one more that may be far away.
    n_passes : int, default=1
        From labels, each further pass picks those rows again under the learned metric, and refits.
        The fitted attributes are those of the last.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=5000
        The most iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Samples the triplets, if pairs make over 500,000 of them.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to `n_components`.
    feature_weights_ : array of shape (n_features,)
        The diagonal of M; exactly zero for a dropped feature.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Rosales and Fung, "Learning sparse metrics via linear programming", KDD 2006.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.2.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m triplets",
        reference="Rosales and Fung (2006)",
        exemptions={
            "sparse": "it centres the data, which makes every row dense",
            "one sign": ONE_SIGN,
            "oblique signal": "a dominant diagonal cannot cancel noise that many features share",
            "wide": "its model is a dense d x d matrix, in the basis of the features",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        n_neighbors: int = 5,
        n_impostors: int = 10,
        n_passes: int = 1,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_passes = n_passes
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and y: `Triplets` or `Quadruplets`, or labels or `Pairs`."""
        recipe = Recipe(loss="hinge", penalties=("l1",), form="dominant")
        for space, constraints in self._relative_passes(X, y, rotate=False):
            self._solve(space, constraints, recipe)
        return self
