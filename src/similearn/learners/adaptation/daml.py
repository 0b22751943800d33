"""Domain adaptation metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import following
from similearn._utils.typing import Items, Seed
from similearn._utils.validation import check_count, check_real, is_auto
from similearn.constraints import Constraints
from similearn.learners._alpha import resolve_alpha
from similearn.learners._domains import target_rows
from similearn.learners._embedding import Embedding
from similearn.learners._kernel import draw_landmarks, resolve_kernel, takes_vectors
from similearn.learners._maps import Maps, behind, standardiser
from similearn.learners._supervision import rows_used, usable
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.learners.mahalanobis.regularized import RegularizedMahalanobis
from similearn.metrics import KernelPCAMap
from similearn.metrics.mapped import apply_maps


class DAML(Embedding, VectorLearner):
    """A distance that fits the source's supervision, and in which the two domains look alike.

    On the kernel PCA coordinates of the rows of both domains, it minimises

        Σ w [e]₊  +  α D_ld(M, M₀)  +  λ δᵀMδ

    The first two terms are those of `RegularizedMahalanobis`, which solves it. δ is the source
    rows' mean less the target rows', so the last is the squared maximum mean discrepancy under the
    learned metric; as the book prints it, it does not depend on M. The book leaves the loss open,
    and this one is the library's choice. The target rows need no labels.

    Parameters
    ----------
    mmd_weight : float or "auto", default="auto"
        λ. "auto" is strong enough to all but remove the direction of δ.
    alpha : float or "auto", default="auto"
        α. "auto" is a fifth of the weight of the constraints for each row, over √(1 + n / 100d).
    kernel : "rbf", metric object on vectors, or None, default="rbf"
        "rbf" is exp(-‖x - x'‖² / s²), with s the median distance. None works on the columns of X,
        and so brings only the means together.
    landmarks : int, default=1000
        The most rows to build the coordinates from.
    n_axes : int or None, default=100
        The most coordinates to keep, by falling variance.
    n_components : int or float, optional
    n_neighbors : int, default=5
    n_impostors : int, default=10
    n_passes : int, default=1
        These four are as in `RegularizedMahalanobis`.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first, over both domains together.
    max_iter : int, default=5000
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the landmarks.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped, or without a kernel Mahalanobis
    objective_, duality_gap_, residual_, n_iter_
        As in `RegularizedMahalanobis`.
    alpha_, mmd_weight_ : float

    References
    ----------
    Geng, Tao and Xu, "DAML: domain adaptation metric learning", IEEE Transactions on Image
    Processing 20, 2011. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.3.2.
    """

    description = Description(
        family="adaptation",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="embedding",
        global_optimum=True,
        cost="O(p³ + n p²) once for p landmarks, then O(n k² + m k + k³) for k axes",
        reference="Geng, Tao and Xu (2011)",
        exemptions={"one sign": "the learned threshold would run off to infinity"},
    )

    def __init__(
        self,
        *,
        mmd_weight: float | str = "auto",
        alpha: float | str = "auto",
        kernel: Any = "rbf",
        landmarks: int = 1000,
        n_axes: int | None = 100,
        n_components: float | None = None,
        n_neighbors: int = 5,
        n_impostors: int = 10,
        n_passes: int = 1,
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 5000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.mmd_weight = mmd_weight
        self.alpha = alpha
        self.kernel = kernel
        self.landmarks = landmarks
        self.n_axes = n_axes
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_passes = n_passes
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_domain: Any = None) -> Self:
        """Learn from the rows of both domains, and labels or constraints of the source rows.

        `sample_domain` has an integer for each row: negative for the target domain.
        """
        if not takes_vectors(self.kernel):
            raise ValueError(f"kernel must take vectors, and {self.kernel!r} does not.")
        if not is_auto(self.mmd_weight, "mmd_weight"):
            check_real(self.mmd_weight, "mmd_weight")
        vectors, _ = self._check_fit_input(X, y)
        is_target = target_rows(X, sample_domain, vectors.shape[0], "DAML")
        learner = RegularizedMahalanobis()
        shared = self.get_params(deep=False).keys() & learner.get_params()
        learner.set_params(**{name: getattr(self, name) for name in shared})
        learner.set_params(verbose=False, scale=self.scale if self.kernel is None else None)
        domains = None if is_target is None else np.where(is_target, -1, 1)

        with following("DAML", self.n_passes * self.max_iter, show=self.verbose):
            maps = self._maps(vectors)
            features = apply_maps(maps, vectors)
            if isinstance(y, Constraints):  # those that are skipped must not sway alpha
                y = usable(y, features - features.mean(axis=0), keep=(True, False))
            learner.set_params(alpha=self._resolve_alpha(y, *features.shape))
            if is_target is not None:
                alphas = learner.alpha, self.mmd_weight
                learner.set_params(penalty=("logdet", "mmd"), alpha=alphas)
            learner.fit(features, y, sample_domain=domains)
        self.metric_ = behind(maps, learner.metric_)
        self.alpha_, self.mmd_weight_ = np.r_[learner.alpha_, 0.0][:2].tolist()
        for name in ("objective_", "duality_gap_", "residual_", "n_iter_"):
            setattr(self, name, getattr(learner, name))
        return self

    def _resolve_alpha(self, y: Any, n_rows: int, width: int) -> float:
        for_each_row = self.n_neighbors * (self.n_impostors + 1.0)
        if isinstance(y, Constraints):
            for_each_row = y.weights.sum() / rows_used(y)
        return resolve_alpha(self.alpha, for_each_row / 5, n_rows, width)

    def _maps(self, X: Items) -> Maps:
        if self.kernel is None:
            return ()
        most = None if self.n_axes is None else check_count(self.n_axes, "n_axes")
        maps: Maps = (standardiser(X),) if self.scale == "auto" else ()
        landmarks = apply_maps(maps, draw_landmarks(X, self.landmarks, self.random_state))
        kernel = resolve_kernel(self.kernel, landmarks)
        return *maps, KernelPCAMap.spanning(kernel, landmarks, n_components=most)
