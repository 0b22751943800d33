"""Similarity learning for linear classification."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import take
from similearn._utils.one_vs_rest import class_signs
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_real, is_auto
from similearn.learners._kernel import kernel_map, takes_vectors
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank
from similearn.optim.svm import LinearSVM

from ._base import UNITS, SimilarityLearner
from ._frame import Frame

_STRENGTH = 0.02


class SLLC(SimilarityLearner):
    """A bilinear similarity xᵀMx' that is as (ε, γ, τ)-good as it can be, and its classifier.

    Over n rows xᵢ of sign yᵢ, with μ the mean of yₖxₖ over the reasonable points, it minimises

        1/n Σᵢ [1 - yᵢ xᵢᵀMμ / γ]₊  +  α ‖M‖²

    which is the book's (8.10). Several classes are each set against the rest.

    The loss sees only w = Mμ, so the optimum is M = wμᵀ/‖μ‖², of rank one, and w is a linear SVM
    without intercept; that is how it is found. The decision value is xᵀMμ/γ. The paper goes on to
    fit (8.9), but every landmark's similarity is a multiple of that value, so this could only
    rescale it. Any nonlinearity comes from `kernel`.

    Parameters
    ----------
    kernel : "rbf" or metric object, optional
        Learn on kernel PCA features. "rbf" is a Gaussian as wide as the median distance. A kernel
        on other items than vectors makes SLLC take those.
    landmarks : int, default=1000
        The kernel PCA is exact up to this many items, and beyond that uses a sample of them.
    alpha : float or "auto", default="auto"
        α, above zero. The classifier depends only on αγ². "auto" falls as 1/n.
    margin : float, default=0.1
        γ.
    reasonable_share : float, default=1.0
        τ: the share of the rows that are drawn as reasonable points.
    disjoint : bool, default=False
        Leave the reasonable points out of the loss, as the stability bound needs.
    constant : float or "auto", default="auto"
        A constant feature, which gives a bilinear similarity an intercept. "auto" is 0.5, or 0 if
        `scale` is None.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns and divides by the longest row, unless `radius` is given.
        None takes X as it is, so it should lie in the unit ball or come with a `radius`.
    radius : float, optional
        A bound on ‖x‖ that is known beforehand, as `similearn.bounds` needs. Longer rows are
        shortened, all are divided by it, and nothing is scaled from the sample. Not with a kernel.
    max_iter : int, default=5000
        The most iterations for each problem.
    tol : float, default=1e-3
        The fit ends when the duality gap is below this share of the objective.
    warm_start : bool, default=False
        Start from the last fit.
    random_state : int, RandomState or None
        Draws the reasonable points and the landmarks.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : array
    coef_ : array of shape (n_problems, width)
        Mμ/γ, on the rows of `metric_.features(X)`. Two classes make one problem.
    metrics_ : list of metric objects
        Each problem's similarity.
    metric_ : metric object
        Their mean.
    norm_ : array of shape (n_problems,)
        ‖M‖. Nothing holds it to 1; divide M and γ by it for a similarity in [-1, 1].
    reasonable_rows_ : array
    objective_ : float
        The mean over the problems.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    alpha_ : float
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What was taken from the sample that a guarantee needs to be fixed beforehand.
    n_iter_ : int

    References
    ----------
    Bellet, Habrard and Sebban, "Similarity learning for provably accurate sparse linear
    classification", ICML 2012; and *Metric Learning*, 2015, 8.3.1.
    """

    description = Description(
        family="classifiers",
        input_kind="vector",
        supervision=("labels",),
        form="bilinear",
        global_optimum=True,
        cost="O(n d) for each class",
        reference="Bellet, Habrard and Sebban (2012)",
        exemptions={"units": UNITS},
    )

    def __init__(
        self,
        *,
        kernel: Any = None,
        landmarks: int = 1000,
        alpha: float | str = "auto",
        margin: float = 0.1,
        reasonable_share: float = 1.0,
        disjoint: bool = False,
        constant: float | str = "auto",
        scale: str | None = "auto",
        radius: float | None = None,
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.landmarks = landmarks
        self.alpha = alpha
        self.margin = margin
        self.reasonable_share = reasonable_share
        self.disjoint = disjoint
        self.constant = constant
        self.scale = scale
        self.radius = radius
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the items X and their labels."""
        check_real(self.margin, "margin", 1e-50, 1e50, closed="both")
        check_count(self.landmarks, "landmarks")
        if self.kernel is not None and self.radius is not None:
            raise ValueError(
                "radius serves a guarantee, which a kernel map that is fitted on the sample voids. "
                "Set radius=None, or map the items first with a KernelPCAMap of other items."
            )
        X = self._check_fit_input(X, y)
        rows, labels = self._labelled(y)
        frame = self._frame(take(X, rows))
        if self.kernel is not None:
            settings = self.landmarks, self.random_state
            step = kernel_map(self.kernel, frame.points, *settings, centre=self.scale == "auto")
            frame.add(step, "the kernel PCA map")
        frame.enclose(self.constant)

        signs = class_signs(labels.codes, len(labels.classes))
        reasonable, scored = self._split(len(rows))
        means = signs[:, reasonable] @ frame.points[reasonable] / len(reasonable)
        self._solve(frame.points[scored], signs[:, scored], means, frame.squeeze)
        self._record_similarities(means, frame)
        self._record_classes(labels, frame)
        self.reasonable_rows_ = rows[reasonable]
        self._warn_if_useless(take(X, rows))
        return self

    def _decide(self, X: Items) -> Array:
        return self.metric_.features(X) @ self.coef_.T

    @property
    def _takes_vectors(self) -> bool:
        return takes_vectors(self.kernel)

    def _split(self, n_rows: int) -> tuple[Array, Array]:
        """The reasonable points, and the rows whose loss counts."""
        share = check_real(self.reasonable_share, "reasonable_share", 0, 1, closed="right")
        n_reasonable, rows = max(1, round(share * n_rows)), np.arange(n_rows)
        if n_reasonable < n_rows:
            chosen = check_random_state(self.random_state).permutation(n_rows) < n_reasonable
            return rows[chosen], rows[~chosen] if self.disjoint else rows
        if self.disjoint:
            raise ValueError("disjoint=True leaves no row to learn from. Lower reasonable_share.")
        return rows, rows

    def _solve(self, points: Matrix, signs: Array, means: Array, squeeze: float) -> None:
        # In coef = Mμ/γ, the penalty is α γ² ‖coef‖² / ‖μ‖².
        squares = np.sum(means**2, axis=1)
        self.alpha_ = self._resolve_alpha(points, squares.mean(), squeeze)
        resumes = self.warm_start and hasattr(self, "coef_") and self.coef_.shape == means.shape
        starts = self.coef_ if resumes else np.zeros_like(means)
        svm = LinearSVM(points)
        with np.errstate(divide="ignore", over="ignore"):
            ridges = self.alpha_ * self.margin**2 / squares
        with progress_bar("SLLC", len(signs) * self.max_iter, show=self.verbose) as report:
            optima = [
                svm.solve(*problem, self.max_iter, self.tol, report)
                for problem in zip(signs, ridges, starts, strict=True)
            ]
        self.coef_ = np.array([optimum.point for optimum in optima])
        self._record_optima(optima)

    def _resolve_alpha(self, points: Matrix, mean_square: float, squeeze: float) -> float:
        if not is_auto(self.alpha, "alpha"):
            return check_real(self.alpha, "alpha", closed="neither")
        spread = squeeze * row_norms(points, squared=True).mean()
        if self.radius is not None:  # A guarantee needs an α that does not depend on the rows.
            spread, mean_square = 0.25, 0.04
        return float(_STRENGTH * spread / points.shape[0] * (mean_square or 1) / self.margin**2)

    def _record_similarities(self, means: Array, frame: Frame) -> None:
        squares = np.sum(means**2, axis=1)
        left, right = self.margin * self.coef_.T, means.T / np.where(squares > 0, squares, 1)
        self.norm_ = np.linalg.norm(left, axis=0) * np.linalg.norm(right, axis=0)
        self.metrics_ = [
            frame.around(Bilinear(DiagonalPlusLowRank(left=left[:, [c]], right=right[:, [c]])))
            for c in range(len(means))
        ]
        mean = DiagonalPlusLowRank(left=left / len(means), right=right)
        self.metric_ = frame.around(Bilinear(mean))
