"""Schultz and Joachims' distance from relative comparisons."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Items, Seed
from similearn._utils.validation import check_option
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description

from ._recipe import Recipe
from ._regularized_fit import RegularizedLearner
from ._relative import RelativeLearner


class SchultzJoachims(RelativeLearner, RegularizedLearner):
    """A distance from relative comparisons, in the manner of a support vector machine.

    Over triplets (i, j, k) of weight w, where j is to be nearer to i than k is, it minimises

        Σ w [1 + d²(xᵢ, xⱼ) - d²(xᵢ, xₖ)]₊  +  α ‖M‖²

    which is the book's (4.6). The paper restricts M to Aᵀ diag(v) A, for a given basis A and
    v ≥ 0; the penalty is still the Frobenius norm of M, not of v. Both are solved by proximal
    ascent on the box-constrained dual. The paper's SVM solver would not keep v non-negative.

    Parameters
    ----------
    form : {"full", "diagonal"}, default="full"
        Any M ⪰ 0, or the paper's form. Only the diagonal one takes a sparse X.
    basis : array of shape (n_directions, n_features), optional
        A, for the diagonal form; by default the identity. It applies to X as it is.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. The diagonal form keeps the leading rows of its basis instead.
    alpha : float or "auto", default="auto"
        α. "auto" is set from the data; see `RegularizedMahalanobis`.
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
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Schultz and Joachims, "Learning a distance metric from relative comparisons", NIPS 2003.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.2.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m triplets; diagonal, O(n d + m d)",
        reference="Schultz and Joachims (2003)",
        exemptions={
            "sparse": "a full matrix is learned on whitened data, unlike form='diagonal'",
            "one sign": ONE_SIGN,
        },
        priority=2,
        settings=({"form": "diagonal"}, {"n_passes": 3}),
    )

    def __init__(
        self,
        *,
        form: str = "full",
        basis: Any = None,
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
        self.form = form
        self.basis = basis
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

    @property
    def _takes_sparse(self) -> bool:
        return self.form == "diagonal"

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and y: `Triplets` or `Quadruplets`, or labels or `Pairs`."""
        check_option(self.form, "form", ("full", "diagonal"))
        if self.basis is not None and self.form != "diagonal":
            raise ValueError("A basis makes no difference to a full matrix. Set form='diagonal'.")
        recipe = Recipe(
            loss="hinge", penalties=("squared_frobenius",), form=self.form, basis=self.basis
        )
        for space, constraints in self._relative_passes(X, y, rotate=recipe.rotates):
            self._solve(space, constraints, recipe)
        return self
