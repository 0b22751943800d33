"""Mini-batch stochastic gradient descent over tuples."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Folder, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_option, check_real, is_auto
from similearn.constraints import Pairs
from similearn.learners._embedding import Embedding, OnlyForDistances, fix_signs
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._lsa import check_rank, singular_axes
from similearn.learners._maps import Maps, behind, distance_map, similarity_maps
from similearn.learners._supervision import usable, usable_of_both_signs
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Mahalanobis, Metric

from ._base import OnlineLearner, State, Update, check_dense_model
from ._forms import WIDE, column_scales, symmetric_root
from ._stochastic import FORMS, LOSSES, Descent, DescentOn, Settings, kernel_points, new_state
from ._stream import Listed, Stream, as_tuples

_DEFAULT_RANK, _MAX_ROWS_FOR_START = 100, 5000


class _MethodsOfKind(OnlyForDistances):
    """Hides the methods of a similarity too, unless `kind` is one."""

    kind: str

    def _is_distance(self) -> bool:
        return self.kind == "distance"

    def _is_similarity(self) -> bool:
        return self.kind == "similarity"

    @available_if(_is_similarity)
    def transform_queries(self, X: Items) -> Matrix:
        """Rows whose inner products with `transform_references` are the values of `metric_`."""
        return super().transform_queries(X)  # type: ignore[misc]

    @available_if(_is_similarity)
    def transform_references(self, X: Items) -> Matrix:
        """The rows to put in an inner-product index."""
        return super().transform_references(X)  # type: ignore[misc]


class StochasticMetric(_MethodsOfKind, Embedding, InnerProductEmbedding, OnlineLearner):
    """Mini-batch stochastic gradient descent on a distance or a similarity, for very many tuples.

    It lowers the book's (4.14), an average over tuples of weights w, with a penalty:

        mean of w loss(margin + c)  +  (α / 2) ‖W - W₀‖²

    For a triplet, c is d²(anchor, near) - d²(anchor, far). For a pair it is d² - b if similar and
    b - d² if not, with a threshold b that is learned too. A similarity has -s in place of d², and
    -b of b. The parameters W are M, its diagonal or its factors, and W₀ is where they start: the
    identity, or the factors that `init` gives. Tuples are drawn from labels one by one, not formed
    within a sample of rows, and the cost of a step does not depend on the number of rows.

    A step follows the mean gradient g of a mini-batch, applies the penalty exactly, and keeps a
    distance's M ⪰ 0: W ← Π((W - ηg + ηαW₀) / (1 + ηα)). As in AdaGrad, each feature's η is
    `learning_rate` over the root of the sum of its squared gradients so far; a full distance has
    one η, from the mean of those sums. The result is the last iterate, not an average.

    Sparse rows stay sparse. In the low-rank and diagonal forms a step costs only as much as their
    non-zeros, since a feature's penalty waits until it is next read.

    A mini-batch goes on filling from one call of `partial_fit` to the next. Meanwhile `metric_`
    includes its step, as if the missing tuples had no loss; `losses` does not.

    Parameters
    ----------
    kind : {"distance", "similarity"}, default="distance"
        d² = (x - x')ᵀM(x - x'), which has `transform`; or s = xᵀMx' for any M, which has
        `transform_queries` and `transform_references`.
    form : {"full", "low_rank", "diagonal"}, default="full"
        A low rank is M = LᵀL for a distance and M = UVᵀ for a similarity, and is not convex. The
        full form takes at most 10,000 features.
    n_components : int, optional
        The rank of the low-rank form; by default 100, or the number of features if that is fewer.
        A full distance is cut down to this many leading eigenvectors of M.
    loss : {"hinge", "smooth_hinge", "squared_hinge", "logistic", "contrastive"}, default="hinge"
        "contrastive" is Xie and Xing's, for a distance and pairs: d² for a similar pair and
        [margin - d²]₊ for a dissimilar one, whose weight is their λ. Labels then give pairs, and
        otherwise triplets.
    margin : float, default=0.2
        Unless X is taken as given, a typical d² starts at 1, and s between -1 and 1.
    alpha : float or "auto", default="auto"
        α. "auto" is 3 / (n √n), for the most rows n that a batch has had.
    learning_rate : float, default=0.5
        How far a feature's parameters move in their first step.
    batch_size : int or "auto", default="auto"
        Tuples in a step. "auto" is 32; for a full distance, whose step may cost an
        eigendecomposition, four for each feature and at least 64.
    init : {"pca", "random"}, default="pca"
        The start of the low-rank form: the leading singular vectors of up to 5,000 rows of the
        first X, or Gaussian entries.
    n_constraints : int or "auto", default="auto"
        How many tuples to draw in a pass when y is labels. "auto" is ten for each row, and in
        `fit` between 2,000 and 200,000, or one for each row if that is more.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first, and for a similarity bring the rows to length 1.
        The metric still takes X as it is. With None and a number for `alpha`, X is taken as given.
    max_iter : int, default=10
        The passes that `fit` makes.
    shuffle : bool, default=True
        Whether `fit` takes given tuples in a new order in each pass.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit, as `partial_fit` does.
    checkpoint : path, optional
        A folder in which `fit` keeps its progress. If it is stopped, the same fit goes on from
        there.
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis, Bilinear or Mapped
    components_ : array of shape (n_components, n_features)
        L, for a distance.
    threshold_ : float or None
        b, in the units of `metric_` (squared, for a distance); None until pairs have moved it,
        and after a cut of a full distance, which `losses` ignores too.
    objective_ : float
        The mean loss in the last pass, each before its step, without the penalty.
    cumulative_loss_, loss_steps_ : arrays
        The total loss suffered, and after how many tuples.
    n_steps_, n_updates_ : int
        The tuples seen, and those that had a gradient.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Xie and Xing, "Large scale distributed distance metric learning", 2014.
    Clémençon, Bellet and Colin, "Scaling-up empirical risk minimization: optimization of
    incomplete U-statistics", 2015.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(b d² + d³) for a mini-batch of b; with rank r and z non-zeros a row, O(b z r)",
        reference="Bellet, Habrard and Sebban (2015), 4.3.1; Xie and Xing (2014)",
        exemptions={
            "wide": WIDE,
            "one sign": "the threshold between the two signs would run off to infinity",
        },
    )
    _structure = ("scale", "kind", "form", "n_components")
    _allows_zero_alpha = True
    _stops_when_idle = False  # The penalty and fresh tuples still move M.

    def __init__(
        self,
        *,
        kind: str = "distance",
        form: str = "full",
        n_components: int | None = None,
        loss: str = "hinge",
        margin: float = 0.2,
        alpha: float | str = "auto",
        learning_rate: float = 0.5,
        batch_size: int | str = "auto",
        init: str = "pca",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        checkpoint: Folder = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.kind = kind
        self.form = form
        self.n_components = n_components
        self.loss = loss
        self.margin = margin
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.init = init
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not self._is_distance():
            tags.transformer_tags = None
        return tags

    @property
    def _kind(self) -> str:
        return "pairs" if self.loss == "contrastive" else "triplets"

    @property
    def _is_projected(self) -> bool:
        return self.form == "full" and self._is_distance()

    def _check_parameters(self) -> None:
        check_option(self.kind, "kind", ("distance", "similarity"))
        check_option(self.form, "form", FORMS)
        check_option(self.loss, "loss", LOSSES)
        check_option(self.init, "init", ("pca", "random"))
        check_real(self.margin, "margin")
        check_real(self.learning_rate, "learning_rate", closed="neither")
        check_rank(self.n_components, "StochasticMetric")
        if not is_auto(self.batch_size, "batch_size"):
            check_count(self.batch_size, "batch_size")
        if self.n_components is not None and self.form != "low_rank" and not self._is_projected:
            raise ValueError(
                f"n_components cannot apply to a {self.form} {self.kind}. Use form='low_rank'."
            )
        if self.loss == "contrastive" and self._is_similarity():
            raise ValueError("loss='contrastive' is for a distance. Use 'hinge' for a similarity.")

    def _fit_maps(self, X: Matrix, *, as_given: bool) -> Maps:
        if self._is_similarity():
            return similarity_maps(X, self.scale, as_given=as_given)
        return () if as_given else (distance_map(X, self.scale),)

    def _auto_alpha(self, points: Matrix) -> float:
        """It never rises, or a small batch would draw what has been learned back to the start."""
        return min(3 / points.shape[0] ** 1.5, self.alpha_ if self.n_steps_ else np.inf)

    def _check_kind(self, kind: str) -> None:
        if kind == "triplets" and self.loss == "contrastive":
            raise ValueError("loss='contrastive' is for pairs or labels. Use 'hinge' for triplets.")

    def _stream(self, points: Matrix, y: Any, *, whole: bool) -> Stream:
        self._check_kind(getattr(y, "kind", "labels"))
        if not isinstance(y, Pairs):
            return super()._stream(points, y, whole=whole)
        y = usable_of_both_signs(y, points, "StochasticMetric") if whole else usable(y, points)
        return Listed(as_tuples(y), shuffle=whole and self.shuffle)

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        width = points.shape[1]
        if self.form == "full":
            check_dense_model("StochasticMetric", width, 8, "Use form='low_rank' or 'diagonal'")
            parameters = np.eye(width)
        elif self.form == "diagonal":
            parameters = np.ones((width, 1))
        else:
            parameters = np.tile(self._first_factor(points, rng), (1 + self._is_similarity(), 1))
        return new_state(parameters, self.form, threshold=float(self._is_distance()))

    def _first_factor(self, points: Matrix, rng: np.random.Generator) -> Array:
        """Lᵀ. Past the rank of the points its columns are random: a zero one would stay zero."""
        n_rows, width = points.shape
        rank = self.n_components or min(_DEFAULT_RANK, width)
        check_memory(
            8 * 8 * (1 + self._is_similarity()) * rank * width,
            f"Learning a {rank} x {width} map",
            "Lower n_components, use form='diagonal', or reduce the features with PCA",
        )
        factor = rng.standard_normal((width, rank))
        if self.init == "random":
            return factor / np.sqrt(rank)
        axes = singular_axes(points[:: -(-n_rows // _MAX_ROWS_FOR_START)], rank)[1]
        factor /= np.sqrt(width)
        factor[:, : len(axes)] = axes.T
        return factor

    def _descent(self, state: State) -> Descent:
        return Descent(state, self._settings(state))

    def _settings(self, state: State) -> Settings:
        batch_size = self.batch_size
        if batch_size == "auto":
            batch_size = max(64, 4 * len(state["parameters"])) if self._is_projected else 32
        return Settings(
            self.form, self._is_distance(), self.loss, float(self.margin), self.alpha_,
            float(self.learning_rate), int(batch_size),
        )  # fmt: skip

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        descent = self._descent(state)
        yield DescentOn(descent, kernel_points(points))
        state.update(descent.state())

    def _metric(self, state: State) -> Metric:
        """After the step of the unfinished mini-batch, which the state goes on filling."""
        descent = self._descent(state)
        descent.finish()
        parameters = descent.model.parameters
        self.threshold_ = float(descent.model.threshold[0]) if state["squares"][-1] else None
        if self._is_similarity():
            return behind(self.maps_, Bilinear(self._similarity_matrix(parameters)))
        scales = column_scales(self.maps_)
        if self.form == "diagonal":
            return Mahalanobis(factor=np.sqrt(parameters[:, 0]) * scales)
        if self.form == "low_rank":
            return Mahalanobis(factor=fix_signs(parameters.T * scales))
        factor = symmetric_root(parameters)
        if self.n_components is not None:
            self.threshold_ = None
            factor = linalg.eigh(factor)[1].T[::-1][: self.n_components] @ factor
        return Mahalanobis(factor=fix_signs(factor * scales))

    def _similarity_matrix(self, parameters: Array) -> Matrix:
        if self.form == "low_rank":
            return DiagonalPlusLowRank(None, *np.split(parameters, 2))
        return parameters[:, 0] if self.form == "diagonal" else parameters
