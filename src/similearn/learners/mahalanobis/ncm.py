"""A distance for the nearest class mean."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means, encode_labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import (
    check_features,
)
from similearn.constraints.checks import check_supervision
from similearn.learners._alpha import resolve_alpha
from similearn.learners._scaling import within_class_unit
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.class_softmax import ClassMeanLoss
from similearn.optim.convex import solve
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import logdet_terms
from similearn.optim.problem import Problem
from similearn.search import top_k

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory
from ._start import fitted_rows, near_identity, resumed_factor, starting_factor


class NCM(MahalanobisLearner):
    """A distance for classifying by the nearest class mean. New classes need no refit.

    Class c, of mean μ, has probability p(c | x) ∝ exp(-‖L(μ - x)‖²). NCM minimises

        - Σᵢ log p(yᵢ | xᵢ)  +  α D_ld(M, M₀)

    The last term stands in for the paper's early stopping, as L-BFGS does for its stochastic
    gradient: D_ld is the LogDet divergence (4.7), and M₀ the Euclidean metric at the scale where
    the median d² from a class's mean is 1.

    `predict` gives the class. `score` is, as for every metric learner, the share of correctly
    ordered comparisons; for accuracy use `scoring="accuracy"` with
    `cv=StratifiedKFold()`. scikit-learn does not see a classifier here, so it would not stratify.

    Parameters
    ----------
    n_components : int or float, optional
        The rows of L; by default the rank of X, and at most 100 for a sparse X, which is never made
        dense. Below the rank the problem is not convex. A float below 1 cuts the default down to
        that share of its spectrum, after the fit.
    alpha : float or "auto", default="auto"
        α. "auto" is 2 / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
        The most L-BFGS iterations.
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
        Before any cut to a share of the spectrum.
        With a low rank the divergence is taken within the range of M, where it is finite, so the
        value cannot be compared with that of a full fit.
    classes_ : array of shape (n_classes,)
    means_ : array of shape (n_classes, n_features)
    class_counts_ : array of shape (n_classes,)
    duality_gap_ : float
        The objective is proven to be within this of the optimum; with a low rank, all of it.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it. With a low
        rank, that holds to first order.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Mensink, Verbeek, Perronnin and Csurka, "Metric learning for large scale image classification:
    generalizing to new classes at near-zero cost", ECCV 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NCM().fit(X[y < 2], y[y < 2]).add_classes(X[y == 2], y[y == 2])
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + n c d + d³) for c classes",
        reference="Mensink, Verbeek, Perronnin and Csurka (2012)",
        priority=2,
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()  # Read wherever there is a predict_proba.
        return tags

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        X, _ = self._check_fit_input(X, y)
        X, labels = self._labelled_rows(X, y)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("NCM", self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            n_rows = min(fitted_rows(self.n_components, "auto", X), space.rank)
            check_solver_memory(n_rows, space.rank)
            space.magnify(1 / within_class_unit(space.points, labels))
            alpha = resolve_alpha(self.alpha, 2, *space.points.shape)
            loss, curvature = ClassMeanLoss(space.points, labels.codes, workers), None
            start = starting_factor("auto", space, labels.indicator(), n_rows, None)
            if not sparse.issparse(X):
                scatter, identity = loss.within_class_scatter(), np.eye(space.rank)
                start = start @ near_identity(scatter / space.n_rows)
                curvature = scatter + (10 * alpha + 1e-9 * space.n_rows) * identity
            if self._resumes:
                start = resumed_factor(space, self.components_, n_rows)
            terms = [loss, *logdet_terms(alpha)]
            problem = Problem(terms, space.n_rows, convex=n_rows == space.rank)
            optimum = solve(
                problem, FactorDescent(curvature), start, self.max_iter, self.tol, report,
                check_every=10, prune=False,
            )  # fmt: skip
            self.metric_ = Mahalanobis(factor=space.components(optimum.point, self.n_components))

        self._record(optimum)
        self.duality_gap_, self.alpha_ = optimum.duality_gap, alpha
        self.classes_, self.class_counts_ = labels.classes, labels.sizes
        self.means_ = class_means(X, labels.codes)
        return self

    @all_or_nothing
    def add_classes(self, X: Items, y: Any) -> Self:
        """Take in the means of more labelled rows, and leave the metric as it is.

        One row is enough for a new class. Rows of a known class move its mean.
        """
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        check_supervision(X, y)
        added = encode_labels(y)
        self._warn_of_unlabelled(len(added.codes) - len(added.order))
        if not len(added.order):
            return self
        old, new = self.classes_.tolist(), added.classes.tolist()
        if isinstance(old[0], str) != isinstance(new[0], str):
            raise ValueError(
                f"The new labels must be of the type of classes_, such as {old[0]!r}; "
                f"got {new[0]!r}."
            )
        merged = encode_labels(old + new)
        means = np.vstack([self.means_, class_means(X[added.order], added.codes[added.order])])
        counts = np.r_[self.class_counts_, added.sizes]
        self.classes_, self.class_counts_ = merged.classes, merged.indicator().T @ counts
        self.means_ = merged.indicator().T @ (counts[:, None] * means) / self.class_counts_[:, None]
        self.class_counts_ = self.class_counts_.astype(np.intp)
        return self

    def predict(self, X: Items) -> Array:
        """The class whose mean is nearest."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        return self.classes_[top_k(self.metric_, X, self.means_, 1, n_jobs=self.n_jobs)[1][:, 0]]

    def predict_proba(self, X: Items) -> Array:
        """p(c | x), with a column for each of `classes_`."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        return softmax(-(self.metric_.pairwise(X, self.means_) ** 2), axis=1)
