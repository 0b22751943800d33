"""Neighbourhood repulsed metric learning from several views of each item."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real
from similearn.constraints import TwoSided
from similearn.learners._reduction import check_n_components
from similearn.learners._scaling import require_variation, standardise_dense
from similearn.learners.base import Description
from similearn.metrics.multiview import MultiviewMahalanobis, check_views

from ._repulsion import EXEMPTIONS, RepulsionLearner


class MultiviewNRML(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RepulsionLearner):
    """`NRML` for items with several views of equal width: one projection, and a weight for each.

    X has shape (n_samples, n_views, n_features), or is a list of (n_views, n_features) items. With
    Hₚ the matrix H₁ + H₂ - H₃ of `NRML` for the neighbours within view p, and from equal weights,
    it repeats

        W = the top eigenvectors of Σₚ βₚ Hₚ,      βₚ ∝ (tr WᵀHₚW)^(-1 / (q - 1)),  Σₚ βₚ = 1

    and picks the neighbours again under W. The distance is √(Σₚ βₚ ‖Wᵀxᵖ - Wᵀzᵖ‖²).

    **The published β favours the weakest view.** It minimises Σₚ βₚ^q tr WᵀHₚW, which the paper
    sets out to maximise, so the view with the smallest trace gets the largest weight. It evens the
    views out and does not select among them: drop a useless view yourself, or raise q.

    `scale=None, whiten=False` is the published problem. The whitening, the stopping rule, the
    choice of the best iterate and the uses of y are those of `NRML`, to which one view reduces. The
    whitening is shared by the views, and class labels pair rows by all the views together.

    Parameters
    ----------
    exponent : float, default=2.0
        q, above 1. Near 1 the weakest view takes all the weight; a large q gives
        equal weights.
    n_impostors : int, default=5
        How many neighbours of each row of a pair are repulsed, in each view.
    n_components : int or float, optional
        The columns of W, as a count below the rank or as a share of the spectrum. See `NRML`.
    n_neighbors : int, default=5
        How many rows of its class each row is paired with, when y is labels.
    whiten : bool, default=True
        Whether to whiten the differences of the similar pairs first.
    alpha : float or "auto", default="auto"
        The shrinkage of the whitening. See `NRML`.
    scale : "auto" or None, default="auto"
        Whether to standardise each column of each view first. The metric still takes X as it is.
    max_iter : int, default=100
        The most eigenvector steps.
    n_iter_no_change : int, default=3
        The fit ends after this many steps in a row without a gain on the best objective.
    tol : float, default=1e-3
        A gain below this share of the objective does not count. The fit also ends when β and the
        span of W move by less than this.
    warm_start : bool, default=False
        Start from the last fit, which is kept unless a step improves on it.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : MultiviewMahalanobis
    components_ : array of shape (n_components, n_features)
        L: Wᵀ, after any whitening. It applies to each view times its row of `metric_.scales`.
    view_weights_ : array of shape (n_views,)
        β.
    objective_ : float
        Σₚ βₚ tr WᵀHₚW.
    objective_curve_ : array of shape (n_iter_,)
        The objective after each step.
    alpha_ : float, or None without `whiten`
    n_iter_ : int

    References
    ----------
    Lu, Hu, Zhou, Shang, Tan and Wang, "Neighborhood repulsed metric learning for kinship
    verification", CVPR 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="views",
        supervision=("labels", "pairs"),
        form="multiview mahalanobis",
        global_optimum=False,
        cost="O(v (n² d + n d²) + d³) for v views",
        reference="Lu, Hu, Zhou, Shang, Tan and Wang (2012)",
        exemptions=EXEMPTIONS,
        priority=2,
        settings=({"whiten": False},),
    )
    metric_: MultiviewMahalanobis

    def __init__(
        self,
        *,
        exponent: float = 2.0,
        n_impostors: int = 5,
        n_components: float | None = None,
        n_neighbors: int = 5,
        whiten: bool = True,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 100,
        n_iter_no_change: int = 3,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_impostors=n_impostors, n_components=n_components, n_neighbors=n_neighbors,
            whiten=whiten, alpha=alpha, scale=scale, max_iter=max_iter, tol=tol, n_jobs=n_jobs,
            n_iter_no_change=n_iter_no_change, warm_start=warm_start, verbose=verbose,
        )  # fmt: skip
        self.exponent = exponent

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the items of X and `Pairs` of them, or their class labels, y."""
        check_real(self.exponent, "exponent", 1, closed="neither")
        views = check_views(X.stacked() if isinstance(X, TwoSided) else X)
        shape = views.shape[1:]
        self._check_shared_parameters()
        check_n_components(self.n_components, shape[1])
        self._check_supervision(views, y)
        start = self._last_fit(shape)
        vectors = views.reshape(len(views), -1)
        rows, supervision = self._rows_in_use(X, vectors, y)

        points, deviations = standardise_dense(vectors[rows])
        points, deviations = points.reshape(-1, *shape), deviations.reshape(shape)
        require_variation(deviations.any())
        if len(constant := np.flatnonzero(~deviations.any(axis=1))):
            raise ValueError(f"View {constant[0]} is the same for every item. Drop it.")
        if self.scale == "auto":
            scales = 1 / np.where(deviations > 0, deviations, np.inf)
        else:
            points, scales = points * deviations, None
        factor, view_weights = self._learn(
            points.swapaxes(0, 1),
            supervision,
            standardise=False,
            weigh_views=self._weigh_views,
            start=start,
        )
        self.metric_ = MultiviewMahalanobis(factor, view_weights, scales)
        return self

    def transform(self, X: Items) -> Array:
        """The views' embeddings side by side, where the metric is the Euclidean distance."""
        check_is_fitted(self)
        views = check_views(X)
        return self.metric_.transform(views).astype(views.dtype, copy=False)

    @property
    def components_(self) -> Array:
        """L, which the views share."""
        return self.metric_.factor.copy()

    @property
    def view_weights_(self) -> Array:
        """β, which sums to 1."""
        return self.metric_.view_weights.copy()

    @property
    def _n_features_out(self) -> int:
        return len(self.metric_.view_weights) * len(self.metric_.factor)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _last_fit(self, shape: tuple[int, ...]) -> tuple[Array, Array] | None:
        if not (self.warm_start and hasattr(self, "metric_")):
            return None
        if shape != self.metric_.scales.shape:
            raise ValueError(
                f"warm_start needs the (n_views, n_features) = {self.metric_.scales.shape} of the "
                f"last fit, and X has {shape}. Set warm_start=False."
            )
        return self.components_, self.view_weights_

    def _weigh_views(self, traces: Array) -> Array:
        if len(traces) == 1:
            return np.ones(1)
        if traces.min() <= 0:
            raise ValueError(
                f"View {traces.argmin()} has no weight under the published formula, which needs "
                f"a positive trace, and its trace is {traces.min():.3g}: along W, its similar "
                "pairs are at least twice as far apart in d² as the repulsed rows, or it is "
                "constant. Drop the view, or raise n_impostors or n_components."
            )
        return softmax(-np.log(traces) / (self.exponent - 1))
