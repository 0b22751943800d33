"""Tag propagation."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import encode_labels
from similearn._utils.memory import check_memory
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_features, check_flag
from similearn.learners._embedding import OnlyForDistances
from similearn.learners._scaling import require_variation
from similearn.learners.base import Description
from similearn.metrics import DistanceSum
from similearn.optim.lbfgs import minimize
from similearn.search import ReferenceIndex
from similearn.search.listed import closeness

from ._stochastic import StochasticNeighbourLearner
from ._tag_likelihood import EPSILON, EmbeddingScores, TagLikelihood, fit_sigmoids


class TagProp(OnlyForDistances, StochasticNeighbourLearner):
    """Tag propagation: a distance under which an item's neighbours have its tags.

    Row i copies each tag from a neighbour j, drawn with probability πᵢⱼ ∝ exp(-‖Lxᵢ - Lxⱼ‖²) from
    its K nearest at the start. So it has tag w with probability ε + (1 - 2ε) Σⱼ πᵢⱼ yⱼw, where
    ε = 1e-5. TagProp maximises

        Σᵢ Σ_w cᵢw log p(yᵢw)  -  α ‖L - L₀‖² / s²

    where the weights c give the present and the absent tags n / 2 each. The penalty is that of
    `NCA`, and is not in the paper. The problem is not convex.

    That is the book's form, with the distance squared. The paper weighs fixed distances instead,
    with πᵢⱼ ∝ exp(-Σ θ_k d_k(xᵢ, xⱼ)) and θ ≥ 0: give them as `distances`.

    Parameters
    ----------
    n_components : int or float, optional
        The dimension of the embedding, or a share of its spectrum, as in `NCA`.
    distances : list of metric objects, optional
        The d_k. There is then no L and no penalty, and `n_components`, `alpha`, `scale`, `init`
        and `warm_start` have no effect.
    n_candidates : int, default=200
        K. A prediction uses the K nearest rows under the learned metric.
    sigmoids : bool, default=False
        The paper's variant that favours rare tags: p = sigmoid(a_w Σⱼ πᵢⱼ yⱼw + b_w). The paper
        alternates between these and the metric; here they are fitted once, after it.
    alpha : float or "auto", default="auto"
        α. "auto" is 1.5 / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, as in `NCA`.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when five iterations together gain less than this share of n, and
        `residual_` is below 3√tol.
    warm_start : bool, default=False
        Continue from the last fit, whose metric then picks the K neighbours.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For `init="random"`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis, or DistanceSum with the weights θ
    components_ : array of shape (n_components, n_features)
        L.
    classes_ : array of shape (n_tags,)
        The labels, or the numbers of y's columns.
    objective_ : float
        The maximum found.
    residual_ : float
        ‖gradient‖ ‖L‖ / n, which is zero at a local optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Guillaumin, Mensink, Verbeek and Schmid, "TagProp: discriminative metric learning in nearest
    neighbor models for image auto-annotation", ICCV 2009.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> tags = np.c_[X[:, 0] > 0, X[:, 0] < 0, X[:, 1] > 0, X[:, 1] < 0]
    >>> TagProp().fit(X, tags).predict([[1, -1, 5, 5]]).tolist()
    [[1, 0, 0, 1]]
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "multilabel"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² d) once, then O(n d² + n K (d + t)) for K neighbours of t tags each",
        reference="Guillaumin, Mensink, Verbeek and Schmid (2009)",
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        distances: Any = None,
        n_candidates: int = 200,
        sigmoids: bool = False,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.distances = distances
        self.n_candidates = n_candidates
        self.sigmoids = sigmoids
        self.alpha = alpha
        self.scale = scale
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()  # Read wherever there is a predict_proba.
        return tags

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their label-indicator matrix, or class labels, y."""
        check_count(self.n_candidates, "n_candidates", minimum=2)
        check_flag(self.sigmoids, "sigmoids")
        X, kind = self._check_fit_input(X, y)
        rows, tags = self._sort_by_label(y, kind)
        size = min(self.n_candidates, len(rows) - 1)
        if self.distances is None:
            scores = EmbeddingScores(tags, size, self.n_jobs)
            self._maximise(X, rows, tags, scores, k=1, strength=1.5)
        else:
            self._weigh_distances(X[rows], tags, size)
        self.is_multilabel_ = kind == "multilabel"
        self.classes_ = (
            np.arange(tags.shape[1]) if self.is_multilabel_ else encode_labels(y).classes
        )
        self.index_, self.tags_ = ReferenceIndex(self.metric_, X[rows]), tags
        self.sigmoids_ = fit_sigmoids(self._votes(None), tags) if self.sigmoids else None
        return self

    def predict_proba(self, X: Items) -> Array:
        """The probability of each tag, with a column for each of `classes_`."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        n_cells = X.shape[0] * len(self.classes_)
        check_memory(24 * n_cells, f"Weighing {n_cells} tags", "Pass fewer rows at a time")
        votes = self._votes(X).toarray()
        if self.sigmoids_ is None:
            chances = EPSILON + (1 - 2 * EPSILON) * votes
        else:
            chances = expit(self.sigmoids_[0] * votes + self.sigmoids_[1])
        return chances if self.is_multilabel_ else chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Items, *, n_tags: int | None = None) -> Array:
        """An indicator matrix of each row's `n_tags` likeliest tags; after labels, its class.

        By default `n_tags` is the mean number that a training row has.
        """
        chances = self.predict_proba(X)
        if not self.is_multilabel_:
            return self.classes_[chances.argmax(axis=1)]
        usual = round(self.tags_.nnz / self.tags_.shape[0])
        ranks = np.argsort(np.argsort(-chances, axis=1, kind="stable"), axis=1)
        return (ranks < (usual if n_tags is None else check_count(n_tags, "n_tags"))).astype(int)

    def _is_distance(self) -> bool:
        return self.distances is None

    @property
    def _resumes(self) -> bool:
        return super()._resumes and not isinstance(self.metric_, DistanceSum)

    def _votes(self, X: Matrix | None) -> Matrix:
        """Σⱼ πᵢⱼ yⱼw. Without X, for each training row from the others."""
        size = min(self.n_candidates, len(self.index_) - (X is None))
        values, rows = self.index_.best(X, size, n_jobs=self.n_jobs)
        shares = softmax(-(values if isinstance(self.metric_, DistanceSum) else values**2), axis=1)
        entries = shares.ravel(), rows.ravel(), size * np.arange(len(rows) + 1)
        return sparse.csr_array(entries, shape=(len(rows), len(self.index_))) @ self.tags_

    def _weigh_distances(self, X: Matrix, tags: Matrix, size: int) -> None:
        """Each distance counts equally, by its mean, in picking the neighbours and at the start."""
        parts, n_rows = DistanceSum(self.distances).distances, X.shape[0]
        sample = X[:: -(-n_rows // 256)]
        means = np.array([abs(part.pairwise(sample)).mean() for part in parts])
        require_variation(means.any())
        weights = 1 / np.where(means > 0, means, np.inf)
        index = ReferenceIndex(DistanceSum(parts, weights), X)
        start, neighbours = index.best(None, size, n_jobs=self.n_jobs)
        weights /= start.std(axis=1).mean() or 1.0
        likelihood = TagLikelihood(tags, neighbours)
        pairs = np.c_[np.arange(n_rows).repeat(size), neighbours.ravel()]
        values = np.column_stack([-closeness(part, X, pairs) for part in parts]) * weights

        def objective(roots: Array) -> tuple[float, Array]:
            scores, slopes = likelihood((values @ roots**2).reshape(n_rows, size))
            return -float(scores.sum()), -2 * roots * (slopes.ravel() @ values)

        with progress_bar("TagProp", self.max_iter, show=self.verbose) as report:
            best, self.n_iter_, converged = minimize(
                objective, np.ones(len(parts)), self.max_iter, self.tol, n_rows, report
            )
        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        self.metric_ = DistanceSum(parts, weights * best.point**2)  # type: ignore[assignment]
        self.objective_, self.residual_, self.alpha_ = -best.value, best.residual / n_rows, 0.0
