"""Joint similarity learning."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from similearn._utils.fitting import all_or_nothing
from similearn._utils.frozen import read_only_copy
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.one_vs_rest import class_signs
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_features, check_option, check_real, is_auto
from similearn.learners._alpha import resolve_alpha
from similearn.learners.base import Description
from similearn.search.landmarks import draw_landmarks

from ._base import UNITS, SimilarityLearner
from ._frame import Frame
from ._jsl_similarities import Gaussian, InnerProduct, Quadratic, Similarity
from ._jsl_solver import JointProblem, State, is_multiple

_STRENGTH, _WIDEST_MARGIN = 1e-3, 0.01


class JSL(SimilarityLearner):
    """Joint similarity learning: a sparse similarity and a sparse classifier on it, together.

    Over n labelled rows xᵢ of sign yᵢ, and landmarks uⱼ, which need no label, it minimises

        1/n Σᵢ [1 - yᵢ Σⱼ coefⱼ K(xᵢ, uⱼ)]₊  +  α Σₖ |Aₖₖ|

    subject to Σⱼ |coefⱼ| ≤ 1/γ, with A diagonal and |Aₖₖ| ≤ 1. Several classes are each set against
    the rest, and the objective is the mean of theirs. What learning A gains is a model of few
    features, not accuracy.

    The problem is not jointly convex. Starting from A = I, two linear programs alternate, in the
    coefficients and in A, until neither lowers the objective. For "rbf" the second is solved on a
    linearisation, within a box that shrinks until the true objective falls. If the first
    round leaves A in place, the step of a larger α is tried too, and kept if it does better.

    The slides' Mahalanobis example is a distance, whose root a negative Aₖₖ would leave undefined;
    here it is one minus its square. The constant feature and the sharing of A are additions.

    Parameters
    ----------
    similarity : {"bilinear", "mahalanobis", "rbf"}, default="bilinear"
        K(x, u): xᵀAu, which gives a linear classifier; 1 - d², where d² = (x - u)ᵀA(x - u); or
        exp(-d² / (2σ²)), with Aₖₖ ≥ 0. Only the first takes sparse input.
    landmarks : int or array of shape (n_landmarks, n_features), default=50
        How many to draw from the unlabelled rows, and from the labelled if those run out; or the
        landmarks themselves.
    alpha : float or "auto", default="auto"
        α; larger keeps fewer features. Try 1e-4 to 0.1. "auto" is 1e-3, and fades as n/d grows.
    margin : float or "auto", default="auto"
        γ; larger regularises the separator more. "auto" is 1 / (d √n), and at most 0.01: the
        similarities of rows in the unit ball shrink as d grows. It is less where scaling by a few
        long rows has left the others short.
    per_class : bool, default=False
        Give each class an A of its own.
    learn_weights : bool, default=True
        False keeps A = I, which leaves the book's (8.9) in its constrained form.
    sigma : float or "auto", default="auto"
        σ, on the scaled rows. "auto" makes 2σ² their mean squared distance.
    constant : float or "auto", default="auto"
        A constant feature, which gives a bilinear similarity an intercept. "auto" is 0.5, or 0 if
        `scale` is None.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns and divides by the longest row, unless `radius` is given.
        None takes X as it is, so it should lie in the unit ball or come with a `radius`.
    radius : float, optional
        A bound on ‖x‖ that is known beforehand, as `similearn.bounds` needs. Longer rows are
        shortened, all are divided by it, and nothing is scaled from the sample.
    unlabeled_label : optional
        A label that marks unlabelled rows too, such as -1.
    max_iter : int, default=100
        The most rounds.
    tol : float, default=1e-3
        The fit ends when a round lowers the objective by less than this share of it.
    warm_start : bool, default=False
        Start from the last fit's A.
    random_state : int, RandomState or None
        Draws the landmarks.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : array
    coef_ : array of shape (n_problems, n_landmarks)
        A row for each class, or one row for two classes. Most entries are zero.
    landmarks_ : array of shape (n_landmarks, n_features)
    feature_weights_ : array of shape (n_features,), or (n_problems, n_features) with `per_class`
        The diagonal of A, on the scaled columns; zero for a dropped feature. A sign can be traded
        against those of `coef_`, so only the sizes mean anything.
    constant_weight_ : array
        The entry of A for the constant feature, if there is one.
    metrics_ : list of metric objects
        Each problem's K. Its decision value is `metrics_[c].pairwise(X, landmarks_) @ coef_[c]`.
    metric_ : metric object
        The shared K. With `per_class` and several problems, K at the mean of their |A|.
    objective_ : float
    objective_curve_ : array
        The objective at the starting A, then after each round. It never rises.
    kept_start_ : bool
        True if A is still its start, or a multiple of it, and so no choice of features.
    alpha_, margin_, sigma_ : float
        The values used. `sigma_` is None except for "rbf".
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What was taken from the sample that a guarantee needs to be fixed beforehand.
    n_iter_ : int

    References
    ----------
    Nicolae, "New theoretical frameworks in metric learning", slides, 2014.
    """

    description = Description(
        family="classifiers",
        input_kind="vector",
        supervision=("labels",),
        form="diagonal similarity",
        global_optimum=False,
        cost="linear programs of n rows: one in p landmarks for each class, one in d weights",
        reference="Nicolae (2014)",
        exemptions={
            "units": UNITS,
            "dense signal": "an L1 norm keeps few features, and loses a signal spread over many",
        },
    )

    def __init__(
        self,
        *,
        similarity: str = "bilinear",
        landmarks: Any = 50,
        alpha: float | str = "auto",
        margin: float | str = "auto",
        per_class: bool = False,
        learn_weights: bool = True,
        sigma: float | str = "auto",
        constant: float | str = "auto",
        scale: str | None = "auto",
        radius: float | None = None,
        unlabeled_label: Any = None,
        max_iter: int = 100,
        tol: float = 1e-3,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.similarity = similarity
        self.landmarks = landmarks
        self.alpha = alpha
        self.margin = margin
        self.per_class = per_class
        self.learn_weights = learn_weights
        self.sigma = sigma
        self.constant = constant
        self.scale = scale
        self.radius = radius
        self.unlabeled_label = unlabeled_label
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their labels. None, NaN or `pd.NA` is no label."""
        check_option(self.similarity, "similarity", ("bilinear", "mahalanobis", "rbf"))
        X = self._check_fit_input(X, y)
        if sparse.issparse(X) and self.similarity != "bilinear":
            raise TypeError(
                f"similarity={self.similarity!r} does not take sparse input: its differences are "
                "dense. Use 'bilinear', reduce X with TruncatedSVD first, or pass X.toarray()."
            )
        labels = self._partial_labels(y, self.unlabeled_label)
        self._warn_of_small_classes(labels, 2)
        rows, frame = np.flatnonzero(labels.codes >= 0), self._frame(X)
        frame.enclose(self.constant if self.similarity == "bilinear" else 0.0)
        self.landmarks_ = read_only_copy(self._choose_landmarks(X, labels))
        self.alpha_ = resolve_alpha(self.alpha, _STRENGTH, len(rows), X.shape[1])
        self.margin_ = self._resolve_margin(len(rows), X.shape[1], frame)

        signs = class_signs(labels.codes[rows], len(labels.classes))
        similarity = self._similarity(frame, rows, len(signs))
        problems = [
            JointProblem(similarity, group, self.margin_, self.alpha_)
            for group in (signs[:, None] if self.per_class else signs[None])
        ]
        starts = self._starts(len(problems), frame.points.shape[1])
        states = self._alternate(problems, starts)
        self.kept_start_ = all(map(is_multiple, [state.weights for state in states], starts))
        self._record_solution(states, similarity, frame)
        self._record_classes(labels, frame)
        self._warn_if_useless(X[rows])
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.similarity == "bilinear"
        return tags

    def _resolve_margin(self, n_rows: int, width: int, frame: Frame) -> float:
        if is_auto(self.margin, "margin"):
            squeeze = 1.0 if self.similarity == "rbf" else frame.squeeze  # σ follows the rows.
            return squeeze * min(_WIDEST_MARGIN, 1 / (width * n_rows**0.5))
        return check_real(self.margin, "margin", closed="neither")

    def _choose_landmarks(self, X: Matrix, labels: Labels) -> Matrix:
        if np.isscalar(self.landmarks):
            return X[draw_landmarks(labels.codes, self.landmarks, self.random_state)]
        landmarks = check_features(self, self.landmarks, reset=False)
        return landmarks.toarray() if sparse.issparse(landmarks) > sparse.issparse(X) else landmarks

    def _similarity(self, frame: Frame, rows: Array, n_problems: int) -> Similarity:
        points, landmarks = frame.points[rows], frame.transform(self.landmarks_)
        n_values = len(rows) * landmarks.shape[0] * (n_problems if self.per_class else 1)
        check_memory(
            32 * (n_values + points.size * (1 if self.per_class else n_problems)),
            f"Fitting {len(rows)} rows to {landmarks.shape[0]} landmarks",
            "Use fewer landmarks, or reduce the features with PCA",
        )
        self.sigma_ = None
        if self.similarity != "rbf":
            return (InnerProduct if self.similarity == "bilinear" else Quadratic)(points, landmarks)
        if is_auto(self.sigma, "sigma"):
            self.sigma_ = float(np.sqrt(frame.points.var(axis=0).sum()))
            frame.read_off_sample.append("the Gaussian's width")
        else:
            self.sigma_ = check_real(self.sigma, "sigma", closed="neither")
        return Gaussian(points, landmarks, self.sigma_)

    def _starts(self, n_problems: int, width: int) -> Array:
        if not (self.warm_start and self.learn_weights and hasattr(self, "metric_")):
            return np.ones((n_problems, width))
        last = np.atleast_2d(np.concatenate([self.feature_weights_, self.constant_weight_], -1))
        if last.shape != (n_problems, width):
            return np.ones((n_problems, width))
        last = abs(last) if self.similarity == "rbf" else last
        return np.where(last.any(axis=1, keepdims=True), last, 1.0)  # No step leaves A = 0.

    def _alternate(self, problems: list[JointProblem], starts: Array) -> list[State]:
        runs = [problem.rounds(start) for problem, start in zip(problems, starts, strict=True)]
        states = [next(run) for run in runs]
        history = [[state.objective for state in states]]
        moving = list(range(len(runs))) if self.learn_weights else []
        with progress_bar("JSL", self.max_iter, show=self.verbose) as report:
            while moving and len(history) <= self.max_iter:
                states = [next(runs[c]) if c in moving else s for c, s in enumerate(states)]
                history.append([state.objective for state in states])
                gains = np.subtract(history[-2], history[-1])
                moving = [c for c in moving if gains[c] > self.tol * max(history[-1][c], 1e-6)]
                report("objective", float(np.mean(history[-1])))
        self.objective_curve_ = np.mean(history, axis=1)
        self.objective_, self.n_iter_ = float(self.objective_curve_[-1]), max(1, len(history) - 1)
        self._warn_if_short(not moving, self.n_iter_, self.max_iter)
        return states

    def _record_solution(self, states: list[State], similarity: Similarity, frame: Frame) -> None:
        weights = np.array([state.weights for state in states])
        self.coef_ = np.vstack([state.coef for state in states])
        self.feature_weights_, self.constant_weight_ = np.split(
            weights if self.per_class else weights[0], [self.n_features_in_], axis=-1
        )
        metrics = [frame.around(similarity.metric(row)) for row in weights]
        self.metrics_ = metrics * (len(self.coef_) // len(metrics))
        mean = frame.around(similarity.metric(abs(weights).mean(axis=0)))
        self.metric_ = metrics[0] if len(metrics) == 1 else mean
