"""The problem over all pairs, or all triplets, for which the consistency bounds are stated."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from similearn._utils.fitting import all_or_nothing, plain_settings
from similearn._utils.items import take
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items, Seed
from similearn._utils.validation import (
    check_count,
    check_option,
    check_real,
    is_auto,
    warn,
)
from similearn.learners._embedding import Embedding, OnlyForDistances, unmapped
from similearn.learners._kernel import kernel_map, takes_vectors
from similearn.learners._norms import check_norm, degree, is_basis_free
from similearn.learners.base import Description, MetricLearner, check_warm_width, warn_of_clipping
from similearn.metrics import BallMap, Mapped
from similearn.metrics.maps import FeatureMap, row_lengths

from ._pair_fit import PairProblem

_STRENGTHS = {"squared_frobenius": 0.001, "l1": 0.003}


class RegularizedPairMetric(OnlyForDistances, Embedding, MetricLearner):
    """The metric for which the consistency bounds are stated: all pairs, a hinge and a norm.

    With yᵢⱼ = 1 for two items of one class and -1 otherwise, it minimises over M ⪰ 0

        1/n² Σᵢⱼ [b + yᵢⱼ (d²(xᵢ, xⱼ) - c)]₊  +  α R(M)

    The sum includes i = j. This is the book's (8.1) for the squared Frobenius norm, (8.7) for the
    others, and (8.8) with a kernel. The book's hinge, [y (c - d²)]₊, would penalise similar items
    for being close, so its sign is reversed here; it has b = 0. `tuples="triplets"` takes instead
    the mean of [b + d²(xᵢ, xⱼ) - d²(xᵢ, xₖ)]₊ over all j ≠ i of i's class and k of another.
    `form="bilinear"` learns S = xᵀMx' for any square M, under [b + yᵢⱼ (c - Sᵢⱼ)]₊ or
    [b - Sᵢⱼ + Sᵢₖ]₊.

    Nothing is scaled from the sample, since that would void the bounds. The defaults suit
    standardised columns, or rows within a declared `radius`. Time grows as n², and memory as n.

    Parameters
    ----------
    penalty : {"squared_frobenius", "frobenius", "l1", "l21", "trace"}, default="squared_frobenius"
        R. "l21" sums the lengths of M's columns, and "trace" its singular values. "l1" and "l21"
        need a d x d matrix and many more iterations; the others work in the span of X.
    form : {"mahalanobis", "bilinear"}, default="mahalanobis"
        Only a Mahalanobis distance has `transform`.
    tuples : {"pairs", "triplets"}, default="pairs"
        What the loss is averaged over.
    kernel : metric object or "rbf", optional
        Learn M in this kernel's feature space; X is then whatever the kernel takes. "rbf" is a
        Gaussian whose width is read off the sample. Not with "l1" or "l21".
    landmarks : int, default=300
        With a kernel and more items than this, M is confined to the span of this many of them,
        drawn at random, and the objective and the gap are those of that smaller problem.
    alpha : float or "auto", default="auto"
        α, above 0 and in the units of X. "auto" is k g (s / g)ᵖ / √n, whatever the values in X.
        Here g = b + |c|, p is 2 for the squared norm and otherwise 1, and k is 0.001 for the
        squared norm, 0.003 for "l1" and otherwise 0.015. s stands for a row's squared length: 1/2
        with a kernel, else `radius`² / 4, else d; for the bilinear form, a quarter of that.
    margin : float, default=1.0
        b.
    threshold : float or "auto", default="auto"
        c, which is never learned. "auto" is 2b, or b / 2 for the bilinear form, or 1 if b = 0.
        Triplets have none.
    radius : float, optional
        A bound on the length of a row, declared before seeing the sample. Longer rows are
        shortened to it, in the fit and in `metric_`, before any kernel.
    max_iter : int, default=5000
        The most iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this. Rounding may stall it at about 1e-5.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the landmarks.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis or Bilinear
        Inside `Mapped`, if there is a radius or a kernel.
    components_ : array of shape (rank, n_features)
        L, for the Mahalanobis form. With a kernel, it has a column for each kernel feature.
    feature_weights_ : array of shape (n_features,)
        The diagonal of M, for the Mahalanobis form without a kernel.
    norm_ : float
        The chosen norm of M, never squared.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it.
    alpha_ : float
    threshold_ : float
        c; 0 for triplets.
    exact_kernel_ : bool
        False if the landmarks were a sample of the items.
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What a bound would have to take from the sample, and so cannot guarantee.
    n_iter_ : int

    References
    ----------
    Jin, Wang and Zhou, "Regularized distance metric learning: theory and algorithm", NIPS 2009.
    Bellet and Habrard, "Robustness and generalization for metric learning", Neurocomputing, 2015.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 8.2.2 and 8.2.3.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n² d + n d² + d³); for triplets, O(n² log n) more",
        reference="Jin, Wang and Zhou (2009); Bellet and Habrard (2015)",
        exemptions={
            "sparse": "it rotates and whitens the data, which makes every row dense",
            "units": "α is in the units of X and may not be read off the sample, so X in other "
            "units is another problem; it is the same one if the radius is declared in them too",
            "rounding noise": "it solves the problem on X exactly as given, whose optimum at a "
            "minute α uses a direction of rounding error like any other",
            "far rows": "all n² distances come from inner products, which lose their digits within "
            "a class that is millions of times farther off than it is wide",
        },
    )

    def __init__(
        self,
        *,
        penalty: str = "squared_frobenius",
        form: str = "mahalanobis",
        tuples: str = "pairs",
        kernel: Any = None,
        landmarks: int = 300,
        alpha: float | str = "auto",
        margin: float = 1.0,
        threshold: float | str = "auto",
        radius: float | None = None,
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.penalty = penalty
        self.form = form
        self.tuples = tuples
        self.kernel = kernel
        self.landmarks = landmarks
        self.alpha = alpha
        self.margin = margin
        self.threshold = threshold
        self.radius = radius
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the items X and their class labels y."""
        X = self._check_fit_input(X, y)
        margin, threshold = self._resolve_levels()
        rows, labels = self._labels_by_class(y)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            maps, features = self._map(take(X, rows))
            problem = PairProblem(
                form=self.form,
                tuples=self.tuples,
                norm=self.penalty,
                alpha=self._resolve_alpha(len(rows), features.shape[1], margin + abs(threshold)),
                margin=margin,
                threshold=threshold,
                max_iter=self.max_iter,
                tol=self.tol,
            )
            last = self._last_metric(features.shape[1])
            metric, self.norm_, collapsed, optimum = problem.solve(
                features, labels.codes, last, workers, report
            )

        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        if collapsed:
            warn(
                "RegularizedPairMetric's metric has collapsed to zero: no direction separates the "
                "classes well enough to pay for its norm. Lower alpha, which is in the units of X, "
                "or use other features."
            )
        self.metric_ = Mapped(maps, metric) if maps else metric
        self.alpha_, self.threshold_ = problem.alpha, threshold
        self.objective_, self.duality_gap_ = optimum.objective, optimum.duality_gap
        self.residual_, self.n_iter_ = optimum.residual, optimum.n_iter
        self.exact_kernel_ = bool(self.kernel is None or len(rows) <= self.landmarks)
        self.read_off_sample_, self.settings_ = self._read_off_sample(), plain_settings(self)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.kernel is not None
        if not self._is_distance():
            tags.transformer_tags = None
        return tags

    def _check_fit_input(self, X: Items, y: Any) -> Items:
        self._check_shared_parameters()
        check_norm(self.penalty, "penalty")
        check_option(self.form, "form", ("mahalanobis", "bilinear"))
        check_option(self.tuples, "tuples", ("pairs", "triplets"))
        check_count(self.landmarks, "landmarks")
        if self.kernel is not None and not is_basis_free(self.penalty):
            raise ValueError(
                f"penalty={self.penalty!r} depends on the basis, and a kernel's feature space has "
                "none. Use 'squared_frobenius', 'frobenius' or 'trace', or set kernel=None."
            )
        if self.radius is not None and not takes_vectors(self.kernel):
            raise ValueError(
                f"radius shortens vectors, and {self.kernel!r} does not take vectors. "
                "Set radius=None."
            )
        X = self._record_columns(X, is_vectors=takes_vectors(self.kernel))
        if self.kernel is None:
            self._refuse_sparse(X, "Set kernel=LinearKernel()")
        self._check_supervision(X, y)
        return X

    def _resolve_levels(self) -> tuple[float, float]:
        """b and c."""
        margin = check_real(self.margin, "margin")
        if is_auto(self.threshold, "threshold"):
            threshold = (2.0 if self._is_distance() else 0.5) * margin or 1.0
        elif self._is_distance():
            threshold = check_real(self.threshold, "threshold")
        else:
            threshold = check_real(self.threshold, "threshold", -np.inf, closed="neither")
        if self.tuples == "triplets":
            threshold = 0.0
        if not (margin or threshold):
            other = ", or a threshold other than 0" if self.tuples == "pairs" else ""
            raise ValueError(f"With margin=0, M = 0 has no loss. Set a margin above 0{other}.")
        return margin, threshold

    def _resolve_alpha(self, n_rows: int, width: int, level: float) -> float:
        if not is_auto(self.alpha, "alpha"):
            return check_real(self.alpha, "alpha", closed="neither")
        if self.kernel is not None:
            square = 0.5
        elif self.radius is None:
            square = width
        elif 1e-70 < self.radius < 1e70:
            square = float(self.radius) ** 2 / 4
        else:
            raise ValueError(
                f"With radius={self.radius:g}, alpha would be out of the range of a float. "
                "Rescale X and the radius."
            )
        if not self._is_distance():
            square /= 4
        strength = _STRENGTHS.get(self.penalty, 0.015)
        return float(strength * level * (square / level) ** degree(self.penalty) / np.sqrt(n_rows))

    def _map(self, items: Items) -> tuple[list[FeatureMap], Any]:
        """The maps that come before M, and the items as they leave them."""
        maps: list[FeatureMap] = []
        if self.radius is not None:
            maps.append(BallMap(self.radius))
            warn_of_clipping(row_lengths(items), self.radius)
            items = maps[-1].transform(items)
        if self.kernel is not None:
            centre = self._is_distance()
            maps.append(
                kernel_map(self.kernel, items, self.landmarks, self.random_state, centre=centre)
            )
            items = maps[-1].transform(items)
        return maps, items

    def _last_metric(self, width: int) -> Any:
        """The last fit's M, as a metric on `width` features, if this fit is to start from it."""
        if not (self.warm_start and hasattr(self, "metric_")):
            return None
        last = unmapped(self.metric_)
        last_width = (last.factor if hasattr(last, "factor") else last._matrix).shape[1]
        if self.kernel is None:
            check_warm_width(last_width, width)
        return last if last_width == width else None

    def _read_off_sample(self) -> tuple[str, ...]:
        phrases = {
            "the radius": self.radius is None,
            "the kernel's width": isinstance(self.kernel, str),
        }
        return tuple(phrase for phrase, applies in phrases.items() if applies)
