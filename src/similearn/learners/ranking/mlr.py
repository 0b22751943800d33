"""Metric learning to rank, and its robust form."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_option, warn
from similearn.learners.base import Description
from similearn.learners.mahalanobis._penalties import SHARE_OF_COLLAPSE, given_alpha
from similearn.learners.mahalanobis._shapes import Full
from similearn.learners.mahalanobis._space import WorkingSpace
from similearn.metrics import Mahalanobis
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import Penalty
from similearn.optim.terms import inner

from ._base import EXEMPTIONS, RankingLearner, relevant_square
from ._cutting_planes import solve
from ._structured_loss import MEASURES, RankingLoss

#: The d² of a relevant item at the start, which is about where the optimum puts it.
_TYPICAL = 5.0
#: Of alpha="auto", times the number of queries.
_STRENGTHS = {"trace": 0.3, "l21": 3.0}


class MLR(RankingLearner):
    """Metric learning to rank: a distance that optimises a score of rankings, such as MAP.

    It is a structural SVM, the book's (6.3) with α = 1/C and the slacks averaged:

        mean over queries of max over rankings y of [Δ(y) + ⟨M, ψ(y) - ψ(y*)⟩]  +  α tr M

    Δ is what y scores less than the best ranking y*. With P relevant and N irrelevant items,
    ⟨M, ψ(y)⟩ is the mean over their PN pairs of ±(d²(q, irrelevant) - d²(q, relevant)), with + if
    y has the relevant one first. The maximum is exact for every score, by dynamic programming.
    `penalty=("trace", "l21")` is R-MLR, which drops the features that do not help.

    With labels, each row is a query, and those of its class are relevant. With `Pairs`, a query's
    similar references are relevant and its dissimilar ones are not, and its weight is the mean of
    its pairs'. In a `TwoSided`, or if y has only similar pairs, unjudged references are irrelevant.

    The paper solves it by cutting planes. A mean over many queries is all but smooth, so this runs
    L-BFGS on a factor of M, with ADMM for the L2,1 norm. Cutting planes finish a fit whose `tol`
    is below 1e-4, which is practical for a few features only.

    Parameters
    ----------
    loss : {"map", "auc", "precision", "mrr", "ndcg", "knn"}, default="map"
        The score: mean average precision; the share of pairs in order; precision in the first k;
        the reciprocal rank of the first relevant item; nDCG over the first k, with gains of 0 and
        1; or whether over half of the first k are relevant. The last four reward so few items
        that, where relevant and irrelevant items overlap much, their optimum is M = 0.
    k : int, default=10
        For "precision", "ndcg" and "knn". It counts within a query's `n_candidates`.
    penalty : "trace", "l21", or both as a tuple, default="trace"
        tr M lowers the rank, and the sum of the lengths of M's rows the number of features.
    alpha : float, "auto" or a sequence of these, default="auto"
        α, for all the penalties or for each. "auto" falls as one over the number of queries.
    n_candidates : int or None, default=200
        The most items that a query ranks, beside those that it is paired with. More are sampled,
        keeping the share of relevant ones, but ten of those at least. Time grows as its square.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. By default, its rank.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most iterations and cuts.
    tol : float, default=1e-3
        The fit ends when twenty iterations gain less than this share of the objective. Below
        1e-4, it ends when the duality gap is within that share.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Samples the candidates.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    feature_weights_ : array of shape (n_features,)
        The diagonal of M; exactly zero for a dropped feature.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum. Without cutting planes it is a
        very cautious bound.
    alpha_ : float, or an array for two penalties
    n_iter_ : int

    References
    ----------
    McFee and Lanckriet, "Metric learning to rank", ICML 2010. Lim, McFee and Lanckriet, "Robust
    structural metric learning", ICML 2013. Bellet, Habrard and Sebban, *Metric Learning*, 2015,
    6.2.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from similearn.evaluation import mean_average_precision
    >>> X, y = load_wine(return_X_y=True)
    >>> mean_average_precision(MLR().fit(X[::2], y[::2]), X[1::2], y[1::2]) > 0.9
    True
    """

    description = Description(
        family="ranking",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + n c (c + d)) for c candidates of a query",
        reference="McFee and Lanckriet (2010); Lim, McFee and Lanckriet (2013)",
        exemptions=EXEMPTIONS
        | {"piling": "with far more features than rows, the least trace puts a class at one point"},
    )

    def __init__(
        self,
        *,
        loss: str = "map",
        k: int = 10,
        penalty: Any = "trace",
        alpha: Any = "auto",
        n_candidates: int | None = 200,
        n_components: float | None = None,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.k = k
        self.penalty = penalty
        self.alpha = alpha
        self.n_candidates = n_candidates
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels or `Pairs` of a query and a reference."""
        check_option(self.loss, "loss", MEASURES)
        check_count(self.k, "k")
        alphas = self._alphas_by_penalty()
        X, y, sides = self._rows_and_supervision(X, y)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate="l21" not in alphas)
        lists = self._lists(space.points, y, sides, self.n_candidates)
        space.magnify(np.sqrt(_TYPICAL / relevant_square(space.points, lists)))

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("MLR", self.max_iter, show=self.verbose) as report,
        ):
            shape = Full(space, workers)
            loss = RankingLoss(shape.form, lists, self.loss, self.k, workers)
            is_relevant = lists.grades > 0
            scatter = shape.form.scatter(*loss.ends, is_relevant / is_relevant.sum())
            start = shape.near_identity(scatter / _TYPICAL)
            penalties = self._penalties(alphas, shape, loss, start, len(lists.queries))
            ridge = sum(penalty.stiffness * penalty.alpha for penalty in penalties) / 10 + 1e-9
            descent = FactorDescent(scatter + ridge * np.eye(space.rank), least_size=0.1)
            solution = solve(loss, penalties, descent, start, self.max_iter, self.tol, report)
            self.metric_ = Mahalanobis(factor=shape.factor(solution.factor, self.n_components))

        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        if not solution.factor.any():
            warn(
                "MLR's metric has collapsed to zero: no direction ranks well enough. Lower alpha, "
                "use loss='auc' or 'map', or use other features."
            )
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self.n_iter_ = solution.n_iter
        return self

    def _alphas_by_penalty(self) -> dict[str, Any]:
        names = self.penalty if isinstance(self.penalty, list | tuple) else [self.penalty]
        for name in names or [None]:
            check_option(name, "penalty", _STRENGTHS)
        is_listed = isinstance(self.alpha, list | tuple | np.ndarray)
        alphas = list(self.alpha) if is_listed else [self.alpha] * len(names)
        if len(alphas) != len(set(names)):
            raise ValueError(f"alpha has {len(alphas)} values for {len(set(names))} penalties.")
        return dict(zip(names, alphas, strict=True))

    def _penalties(
        self, alphas: dict[str, Any], shape: Full, loss: RankingLoss, start: Array, n_queries: int
    ) -> list[Penalty]:
        """Also sets `alpha_`."""
        slope = loss.tangent(1e-6 * start).slope
        direction, penalties, used = shape.steepest(slope), [], []
        for name, alpha in alphas.items():
            collapse_at = -inner(slope, direction) / shape.penalty(name, 1).exact(direction)[0]
            automatic = _STRENGTHS[name] / n_queries
            if collapse_at > 0:
                automatic = min(automatic, SHARE_OF_COLLAPSE * collapse_at)
            weight, in_units_of_x = given_alpha(alpha, automatic, shape.space.unit_conversion(1))
            used.append(in_units_of_x)
            if weight:
                penalties.append(shape.penalty(name, weight))
        self.alpha_ = used[0] if len(used) == 1 else np.array(used)
        return penalties
