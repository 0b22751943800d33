"""The general regularised form: a loss, penalties and a shape of the user's choice."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Items
from similearn._utils.validation import check_count, check_option, check_real, is_auto
from similearn.constraints.checks import require_signs
from similearn.learners._reduction import is_share
from similearn.learners.base import Description
from similearn.optim.losses import MARGIN_LOSSES

from ._data_penalties import domains_for_penalty, graph_cost, mean_gap_cost
from ._penalties import PENALTIES
from ._recipe import Recipe
from ._regularized_fit import RegularizedLearner
from ._relative import RelativeLearner
from ._space import WorkingSpace


class RegularizedMahalanobis(RelativeLearner, RegularizedLearner):
    """A Mahalanobis distance with the loss, the penalty and the form of your choice.

    Over constraints of weight w, it minimises the general form of the book's 4.1.2,

        Σ w loss(e)  +  α R(M)

    where e is how far a constraint falls short of its margin. For a triplet or a quadruplet that
    is margin + d²(near pair) - d²(far pair). For a similar pair it is margin + d² - b, and for a
    dissimilar one margin + b - d², with b a threshold. Labels become triplets of each row with its
    closest rows of the same class and of others.

    The prior M₀ is the Euclidean metric, at the scale where the compared pairs have a median d² of
    one margin (1, if the margin is 0). With pairs as y it is ten margins, or the given threshold.

    Parameters
    ----------
    loss : {"hinge", "smooth_hinge", "squared_hinge", "logistic", "exponential"}, default="hinge"
        [e]₊; that with its corner rounded between 0 and 1; [e]₊²; log(1 + exp e); or exp e.
    penalty : str or sequence of str, default="logdet"
        R, or several to add up:

        - "logdet", "von_neumann": that divergence of M from M₀. For a low rank the first would be
          infinite, so it is taken within the range of M.
        - "squared_frobenius": ‖M‖². "trace": tr M, for a low rank.
        - "l1": Σ |Mᵢⱼ|, for few entries. "l21": the sum of the rows' lengths, for few features.
        - "laplacian": Σ d² between each row of X, labelled or not, and its nearest rows.
        - "mmd": d² between the means of the two domains in `sample_domain`.

        The last two do not hold M's size in check, so they are best added to one of the others.
    form : {"full", "low_rank", "diagonal"}, default="full"
        Any M ⪰ 0; LᵀL with `n_components` rows in L, which is not convex; or a weight for each
        feature. Only the diagonal form takes a sparse X.
    n_components : int or float, optional
        The rank of the low-rank form. Otherwise, cut the optimum down to this many principal axes
        of the embedding (features, if diagonal), or to this share of its spectrum.
    alpha : float, "auto" or a sequence of these, default="auto"
        α, for all the penalties or for each. Measured on M / M₀, "auto" is a constant of the
        penalty, times the weight of the constraints for each row, over √(1 + n / 100d). For the
        trace, L1 and L2,1 it is at most a tenth of an α that would make M zero.
    margin : float, default=1.0
    threshold : float or "auto", default="auto"
        b, a *squared* distance, for pairs. "auto" learns it, which takes pairs of both signs.
    n_neighbors : int, default=5
        From labels, how many of its closest rows of the same class each row is compared with.
    n_impostors : int, default=10
        And how many of its closest rows of other classes, beside one more that may be far away.
    n_passes : int, default=1
        From labels, each further pass picks those rows again under the learned metric, and refits.
        The fitted attributes are those of the last.
    n_graph_neighbors : int, default=6
        How many nearest rows the "laplacian" penalty joins each row to.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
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
    threshold_ : float or None
        b; None unless y was pairs. If learned, it is the best for the metric after any cut.
    duality_gap_ : float
        The objective is proven to be within this of the optimum. With a low rank, or only
        "laplacian" and "mmd", there is no better bound than zero, and it is the whole objective.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it. With a low
        rank, that holds to first order.
    alpha_ : float, or an array for several penalties
    n_iter_ : int

    See Also
    --------
    SchultzJoachims, SML, RosalesFung, LDML : Published instances, which run the same code.

    References
    ----------
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.2; for the graph Laplacian and the
    maximum mean discrepancy, chapter 6.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = RegularizedMahalanobis(loss="logistic", penalty="trace", n_components=2)
    >>> model.fit_transform(X, y).shape
    (150, 2)
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m constraints; diagonal, O(n d + m d)",
        reference="Bellet, Habrard and Sebban (2015), 4.1.2",
        exemptions={
            "sparse": "a full matrix is learned on whitened data, unlike form='diagonal'",
            "one sign": "a learned threshold would run off to infinity; give one instead",
        },
    )

    def __init__(
        self,
        *,
        loss: str = "hinge",
        penalty: Any = "logdet",
        form: str = "full",
        n_components: float | None = None,
        alpha: Any = "auto",
        margin: float = 1.0,
        threshold: float | str = "auto",
        n_neighbors: int = 5,
        n_impostors: int = 10,
        n_passes: int = 1,
        n_graph_neighbors: int = 6,
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.form = form
        self.n_components = n_components
        self.alpha = alpha
        self.margin = margin
        self.threshold = threshold
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_passes = n_passes
        self.n_graph_neighbors = n_graph_neighbors
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def _takes_sparse(self) -> bool:
        return self.form == "diagonal"

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_domain: Any = None) -> Self:
        """Learn from the rows of X and y: labels, `Pairs`, `Triplets` or `Quadruplets`.

        `sample_domain`, for the "mmd" penalty, has an integer for each row: negative for the
        target domain, and otherwise for a source.
        """
        recipe = self._recipe()
        X, kind = self._check_fit_input(X, y)
        self._check_threshold(recipe, kind)
        is_target = domains_for_penalty(sample_domain, X.shape[0], needed="mmd" in recipe.penalties)
        uses_unlabelled = {"laplacian", "mmd"} & set(recipe.penalties)
        if kind == "labels" and uses_unlabelled:
            y = self._partial_labels(y, self.unlabeled_label)
        elif kind == "labels":
            X, y = self._labelled_rows(X, y, self.n_neighbors + 1, self.unlabeled_label)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=recipe.rotates)
        costs = {
            "laplacian": lambda shape: graph_cost(shape, self.n_graph_neighbors, self.n_jobs),
            "mmd": lambda shape: mean_gap_cost(shape, is_target),
        }
        for constraints in self._passes(X, y, space):
            if kind == "pairs" and recipe.threshold is None:
                require_signs(constraints, "Unless a threshold is given, RegularizedMahalanobis")
            threshold = self._solve(space, constraints, recipe, costs)
        self.threshold_ = threshold if kind == "pairs" else None
        return self

    def _check_threshold(self, recipe: Recipe, kind: str) -> None:
        if kind != "pairs" and recipe.threshold is not None:
            raise ValueError(f"A threshold is for pairs, and y is {kind}. Leave it at 'auto'.")

    def _recipe(self) -> Recipe:
        check_option(self.loss, "loss", MARGIN_LOSSES)
        check_option(self.form, "form", ("full", "low_rank", "diagonal"))
        check_count(self.n_graph_neighbors, "n_graph_neighbors")
        names = self.penalty if isinstance(self.penalty, list | tuple) else [self.penalty]
        for name in names or [None]:
            check_option(name, "penalty", PENALTIES)
        if self.form == "low_rank" and (self.n_components is None or is_share(self.n_components)):
            raise ValueError("form='low_rank' needs a whole number as n_components: the rank.")
        threshold = None
        if not is_auto(self.threshold, "threshold"):
            threshold = check_real(self.threshold, "threshold", closed="neither")
        margin = check_real(self.margin, "margin")
        if not margin and threshold is None and self.loss.endswith("hinge"):
            raise ValueError(f"With margin=0, M = 0 has no {self.loss} loss. Set it above 0.")
        return Recipe(
            loss=self.loss,
            penalties=tuple(names),
            form=self.form,
            margin=margin,
            threshold=threshold,
        )
