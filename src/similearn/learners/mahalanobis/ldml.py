"""Logistic discriminant metric learning."""

from typing import Any, Self

from scipy.special import expit

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option
from similearn.learners._reduction import is_share
from similearn.learners._supervision import random_pairs, usable_of_both_signs
from similearn.learners.base import Description
from similearn.search.resolve import resolve_metric

from ._recipe import Recipe
from ._regularized_fit import RegularizedLearner
from ._space import WorkingSpace


class LDML(RegularizedLearner):
    """Logistic discriminant metric learning: a distance that gives the probability of a match.

    A pair is similar with probability p = sigmoid(b - d²). With w the pair's weight, LDML minimises

        - Σ w log(p if similar, else 1 - p)  +  α R(M)

    over M ⪰ 0 and b. The book leaves out the square on d. The paper has no penalty, under which
    separable pairs diverge, and does not hold M to be positive semi-definite, without which d is
    no distance.

    Parameters
    ----------
    n_components : int or float, optional
        A count fits an L of that many rows, which is not convex. A float below 1 cuts the full
        optimum down to that share of its spectrum.
    penalty : {"logdet", "squared_frobenius", "trace"}, default="logdet"
        R, as in `RegularizedMahalanobis`.
    alpha : float or "auto", default="auto"
        α. "auto" is set from the data; see `RegularizedMahalanobis`.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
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
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to a share of the spectrum.
        With a low rank the divergence is taken within the range of M, where it is finite, so the
        value cannot be compared with that of a full fit.
    threshold_ : float
        b, the squared distance at which p is one half; the best for the metric after any cut.
        Pairs of equal rows count towards it.
    duality_gap_ : float
        The objective is proven to be within this of the optimum; with a low rank, all of it.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it. With a low
        rank, that holds to first order.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Guillaumin, Verbeek and Schmid, "Is that you? Metric learning approaches for face
    identification", ICCV 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m pairs",
        reference="Guillaumin, Verbeek and Schmid (2009)",
        exemptions={
            "sparse": "it whitens the data, which makes every row dense",
            "one sign": "the likelihood of one outcome is greatest at an infinite b",
        },
        priority=1,
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        penalty: str = "logdet",
        alpha: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.alpha = alpha
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        check_option(self.penalty, "penalty", ("logdet", "squared_frobenius", "trace"))
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        pairs = usable_of_both_signs(y, space.points, "LDML", keep=(True, False))
        form = "full" if self.n_components is None or is_share(self.n_components) else "low_rank"
        recipe = Recipe(loss="logistic", penalties=(self.penalty,), form=form, margin=0)
        self.threshold_ = self._solve(space, pairs, recipe)
        return self

    def match_probability(self, A: Items, B: Items) -> Array:
        """For each i, the probability that `A[i]` and `B[i]` are similar.

        It assumes the share of similar pairs that `fit` saw, which with labels is one half.
        """
        metric, A, B = resolve_metric(self, A, B)
        return expit(self.threshold_ - metric.paired(A, B) ** 2)
