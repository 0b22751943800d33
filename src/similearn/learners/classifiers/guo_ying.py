"""Guo and Ying's regularised similarity, and the linear classifier built on it."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.one_vs_rest import class_signs
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto, warn
from similearn.learners._norms import Coordinates, NormProblem, check_norm, degree, is_basis_free
from similearn.learners.base import Description
from similearn.learners.mahalanobis._shapes import without_zero_rows
from similearn.learners.mahalanobis._start import lifted
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Mapped
from similearn.optim.convex import Optimum
from similearn.optim.goodness import GoodnessLoss
from similearn.optim.hinge_lp import fit_separator
from similearn.optim.projections import psd_factor

from ._base import UNITS, SimilarityLearner

# Beside a typical row, a mean this short is the rounding error of zero.
_NO_MEAN = 1e-14


class GuoYing(SimilarityLearner):
    """A positive semi-definite similarity S = xᵀMx', and a sparse linear classifier on it.

    For labels yᵢ = ±1 it minimises the book's (8.11) over M ⪰ 0,

        1/n Σᵢ [1 - yᵢ/(γn) Σⱼ yⱼ S(xᵢ, xⱼ)]₊  +  α R(M)

    and then (8.12), the mean hinge loss of f(x) = Σⱼ coefⱼ S(x, xⱼ) over all the training rows,
    subject to ‖coef‖₁ ≤ 1/γ. With more than two classes, each is set against the rest. The book
    prints the squared Frobenius norm for R, but its theorems 8.35 and 8.39 are about a norm that is
    not squared, which is the default here. Ties in (8.12) go to the least ‖coef‖₁, which may cost
    1e-5 of its loss.

    The loss sees M only through Mμ, where μ is the mean of yx. So the cost is linear in n, and if
    μ = 0 nothing can be learned. Under the Frobenius and trace norms the optimum has rank one:
    those two then agree, and one landmark serves each problem. f is linear in x under every norm.

    Parameters
    ----------
    penalty : {"frobenius", "squared_frobenius", "l1", "l21", "trace"}, default="frobenius"
        R. "l21" sums the lengths of M's columns. "l1" and "l21" drop features, and need a d x d
        matrix and many more iterations; the others work in the span of X.
    alpha : float or "auto", default="auto"
        α, above 0. "auto" is 0.001 / (γ √n), or 2e-6 / (γ² √n) for the squared norm. It suits rows
        in the unit ball, and is less where scaling by a few long rows has left the others short.
    margin : float, default=0.1
        γ.
    constant : float or "auto", default="auto"
        A feature of this value is appended to each row, which gives f an intercept. It is not in
        the published method. "auto" is 0.5, or 0 (no such feature) with `scale=None`.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns and divide by the longest row, unless there is a
        `radius`. The metrics still take X as it is.
    radius : float, optional
        A bound on the length of a row, declared before seeing the sample. Longer rows are
        shortened to it, all are divided by it, and nothing is scaled from the sample.
    max_iter : int, default=10000
        The most iterations for each similarity.
    tol : float, default=1e-3
        The fit of a similarity ends when its residual is below this.
    warm_start : bool, default=False
        Start from the last fit.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metrics_ : list of Mapped
        The similarity of each binary problem. Two classes make one problem.
    metric_ : Mapped
        Their mean.
    landmarks_ : array of shape (n_landmarks, n_features)
        The training rows that have a coefficient in some problem.
    coef_ : array of shape (n_problems, n_landmarks)
        The book's αⱼyⱼ. The decision in problem c is
        `metrics_[c].pairwise(X, landmarks_) @ coef_[c]`.
    classes_ : array of shape (n_classes,)
    feature_weights_ : array of shape (n_features,)
        The diagonal of the mean M, for the columns as they are scaled.
    norm_ : array of shape (n_problems,)
        The chosen norm of each M, never squared.
    objective_ : float
        Of (8.11), averaged over the problems.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers a problem's objective by more than this share of it.
    alpha_ : float
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What was taken from the sample, and so keeps a bound from being a guarantee.
    n_iter_ : int
        The most that any problem took.

    References
    ----------
    Guo and Ying, "Guaranteed classification via regularized similarity learning", Neural
    Computation, 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 8.3.2.
    """

    description = Description(
        family="classifiers",
        input_kind="vector",
        supervision=("labels",),
        form="bilinear",
        global_optimum=True,
        cost="O(n d + d²) for each class; O(n d + d³) for the L1 and L2,1 norms",
        reference="Guo and Ying (2014)",
        exemptions={
            "sparse": "it rotates and whitens the data, which makes every row dense",
            "units": UNITS,
        },
    )

    def __init__(
        self,
        *,
        penalty: str = "frobenius",
        alpha: float | str = "auto",
        margin: float = 0.1,
        constant: float | str = "auto",
        scale: str | None = "auto",
        radius: float | None = None,
        max_iter: int = 10_000,
        tol: float = 1e-3,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.margin = margin
        self.constant = constant
        self.scale = scale
        self.radius = radius
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        check_norm(self.penalty, "penalty")
        X = self._check_fit_input(X, y)
        self._refuse_sparse(X, "Use SLLC")
        rows, labels = self._labelled(y)
        X = X[rows]
        frame = self._frame(X)
        frame.enclose(self.constant)
        self.alpha_ = self._resolve_alpha(len(X), frame.squeeze)
        problems = class_signs(labels.codes, len(labels.classes))

        steps = self.max_iter * len(problems)
        with Workers(1), progress_bar(type(self).__name__, steps, show=self.verbose) as report:
            space = Coordinates(frame.points, self.penalty, shift=False)
            scatter = space.points.T @ space.points / len(X)
            lasts = self._last_similarities(len(problems), frame.points.shape[1])
            fits = [
                self._fit_similarity(space, scatter, signs, last, report)
                for signs, last in zip(problems, lasts, strict=True)
            ]
            factors, norms, optima = zip(*fits, strict=True)
            coefficients = np.zeros(problems.shape)
            for row, signs, factor in zip(coefficients, problems, factors, strict=True):
                if factor.any():
                    embedding = frame.points @ factor.T
                    row[:] = fit_separator(embedding, signs, embedding.T, budget=1 / self.margin)

        is_used = coefficients.any(axis=0)
        self.landmarks_, self.coef_ = X[is_used], coefficients[:, is_used]
        self.metrics_ = [frame.around(_similarity(factor)) for factor in factors]
        stacked = np.vstack(factors) / np.sqrt(len(factors))
        self.metric_ = frame.around(_similarity(stacked))
        self.feature_weights_ = np.sum(stacked**2, axis=0)[: X.shape[1]]
        self.norm_ = np.array(norms)
        self._record_classes(labels, frame)
        self._record(list(optima), X)
        return self

    def _fit_similarity(
        self,
        space: Coordinates,
        scatter: Array,
        signs: Array,
        last: Bilinear | None,
        report: Report,
    ) -> tuple[Array, float, Optimum]:
        """(8.11) for one class: a factor of M, ‖M‖ and the solver's result."""
        mean = signs @ space.points / len(signs)
        if (length := float(np.linalg.norm(mean))) < _NO_MEAN:
            zero = np.zeros((1, len(mean)))
            return zero @ space.axes, 0.0, Optimum(zero, 1.0, 0.0, 0.0, 1, True)
        loss = GoodnessLoss(space.points, signs, mean / length)
        gain = self.margin / length / space.unit / space.unit
        problem = NormProblem(loss, self.penalty, self.alpha_, gain)

        n_rows = 1 if is_basis_free(self.penalty) else len(mean)
        start = np.zeros((n_rows, len(mean)))
        start[0] = mean / length
        starts = [lifted(start)]
        if last is not None and (matrix := last.pairwise(space.axes) / gain).any():
            starts.append(lifted(psd_factor(matrix)[-n_rows:]))
        optimum = problem.over_factors(scatter, starts, self.max_iter, self.tol, report)
        factor = without_zero_rows(optimum.point)
        return np.sqrt(gain) * factor @ space.axes, problem.norm_at(factor), optimum

    def _resolve_alpha(self, n_rows: int, squeeze: float) -> float:
        check_real(self.margin, "margin", 1e-50, 1e50, closed="both")
        if not is_auto(self.alpha, "alpha"):
            return check_real(self.alpha, "alpha", closed="neither")
        power = degree(self.penalty)
        strength = 2e-6 if power == 2 else 1e-3
        return float(strength * (squeeze**2 / self.margin) ** power / np.sqrt(n_rows))

    def _last_similarities(self, n_problems: int, width: int) -> list[Any]:
        """For each problem, the last fit's similarity if this fit is to start from it."""
        metrics: list[Mapped] = getattr(self, "metrics_", []) if self.warm_start else []
        if len(metrics) != n_problems or metrics[0].features(self.landmarks_).shape[1] != width:
            return [None] * n_problems
        return [metric.metric for metric in metrics]

    def _record(self, optima: list[Optimum], X: Array) -> None:
        self._record_optima(optima)
        self.residual_ = max(optimum.residual for optimum in optima)
        if n_zero := np.count_nonzero(self.norm_ == 0):
            warn(
                f"GuoYing's similarity has collapsed to zero in {n_zero} of {len(optima)} binary "
                "problems: the mean of y x is too short to pay for a norm of M. Lower alpha or "
                "margin, or use features in which the classes' means differ."
            )
        else:
            self._warn_if_useless(X)


def _similarity(factor: Array) -> Bilinear:
    return Bilinear(DiagonalPlusLowRank(None, factor.T, factor.T))
