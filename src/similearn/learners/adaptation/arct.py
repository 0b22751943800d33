"""Asymmetric regularised cross-domain transformation."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import safe_sparse_dot

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import count
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, is_auto
from similearn.constraints.checks import require_signs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._domains import crossing, require_common_class, target_rows
from similearn.learners._kernel import kernel_map, takes_vectors
from similearn.learners._maps import Maps, similarity_maps
from similearn.learners.base import Description
from similearn.learners.similarity._sides import TwoSidedLearner, compact
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Mapped
from similearn.metrics.mapped import apply_maps
from similearn.metrics.matrices import to_dense
from similearn.optim.lbfgs import LBFGS

from ._cross_loss import CrossLoss, over_classes, over_pairs


class ARCt(TwoSidedLearner):
    """ARC-t: a similarity between the rows of two domains, which may differ in width.

    The similarity of a target row x, the query, and a source row x' is s = xᵀMx'. Over pairs of
    weight w that cross the domains, it minimises

        Σ_similar w [u - s]₊²  +  Σ_dissimilar w [s - v]₊²  +  α ‖M‖²

    which is the book's (6.5) with each term squared, as in the paper. Labels give every such pair.
    With a kernel, x and x' are each domain's own kernel PCA features.

    Give the domains as `TwoSided(target, source)`, or as one X with `sample_domain`. A domain's
    unlabelled rows help to set its scaling and its kernel features.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is a hundredth of the root of the weight of the pairs, over √(1 + n / 100d).
    bounds : (float, float), default=(1.0, 0.0)
        u and v, with u > v.
    kernel : "rbf" or metric object on vectors, optional
        "rbf" is exp(-‖x - x'‖² / s²), with s the median distance within the domain.
    landmarks : int, default=1000
        The most rows of a domain to build its kernel features from.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise each domain's columns, and bring its rows to length 1. The metric
        still takes rows as they are. With None and a number for `alpha`, X is taken as given.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when the duality gap is within this share of the objective.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the landmarks.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Bilinear or Mapped
        Its queries are of the target domain, and its references of the source.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Kulis, Saenko and Darrell, "What you saw is not what you get: domain adaptation using
    asymmetric kernel transforms", CVPR 2011. Bellet, Habrard and Sebban, *Metric Learning*, 2015,
    6.3.2.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from similearn import NeighborsClassifier, TwoSided
    >>> X, y = load_wine(return_X_y=True)
    >>> domains = TwoSided(X[::3, :7], X[1::2, 7:])  # They have no column in common.
    >>> model = NeighborsClassifier(ARCt()).fit(domains, np.r_[y[::3], y[1::2]])
    >>> model.score(X[2::6, :7], y[2::6]) > 0.8
    True
    """

    description = Description(
        family="adaptation",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="bilinear",
        global_optimum=True,
        cost="O(n n' d + n d²) for n target and n' source rows",
        reference="Kulis, Saenko and Darrell (2011)",
        exemptions={
            "one sign": "a constant similarity meets every pair of one sign",
            "piling": "with more features than rows it can put every pair at its bound, so the "
            "training rows of a class become alike",
        },
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        bounds: tuple[float, float] = (1.0, 0.0),
        kernel: Any = None,
        landmarks: int = 1000,
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.bounds = bounds
        self.kernel = kernel
        self.landmarks = landmarks
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_domain: Any = None) -> Self:
        """Learn from two domains, and labels in both or `Pairs` across them.

        `sample_domain` has an integer for each row: negative for the target domain.
        """
        bounds = self._check_bounds_and_kernel()
        sides, kind = self._check_sides(X, y)
        if kind == "labels":
            labels = self._partial_labels(y, self.unlabeled_label)
        is_target = target_rows(X, sample_domain, count(X), "ARCt")
        rows, domains = [np.arange(count(X))] * 2, [sides.queries, sides.references]
        if is_target is not None:
            rows = [np.flatnonzero(is_target), np.flatnonzero(~is_target)]
            domains = domains if sides.layout else [domains[0][part] for part in rows]

        if kind == "pairs":
            y = sides.usable(y if is_target is None else crossing(y, is_target, "ARCt"))
            require_signs(y, "ARCt")
            places = map(np.searchsorted, rows, y.indices.T)
            used, ends = zip(*(np.unique(p, return_inverse=True) for p in places), strict=True)
            total = y.weights.sum()
        else:
            if is_target is None:
                self._warn_of_small_classes(labels, 2)
            else:
                require_common_class(labels, is_target, "ARCt")
            used = tuple(np.flatnonzero(labels.codes[part] >= 0) for part in rows)
            codes = [labels.codes[part[some]] for part, some in zip(rows, used, strict=True)]
            total = len(used[0]) * len(used[1])

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("ARCt", self.max_iter, show=self.verbose) as report,
        ):
            maps = [self._maps(compact(domain)) for domain in domains]
            # Once columns are standardised, a faint direction is the rounding of the others.
            floor = 1e-8 if self.scale == "auto" and self.kernel is None else 1e-13
            (ours, left), (theirs, right) = (
                _in_span(apply_maps(steps, domain[some]), floor)
                for steps, domain, some in zip(maps, domains, used, strict=True)
            )
            self.alpha_ = resolve_alpha(self.alpha, 0.01 * total**0.5, *theirs.shape, positive=True)
            if kind == "pairs":
                loss = over_pairs(theirs, ends[0], ends[1], y, bounds)
            else:
                loss = over_classes(theirs, codes[0], codes[1], bounds, workers)
            matrix = self._solve(loss, ours, theirs, total, report)

        metric = Bilinear(DiagonalPlusLowRank(None, left @ matrix, right))
        self.metric_ = Mapped(maps[0], metric, reference_maps=maps[1]) if maps[0] else metric
        return self

    def _check_bounds_and_kernel(self) -> Array:
        check_count(self.landmarks, "landmarks")
        if not takes_vectors(self.kernel):
            raise ValueError(f"kernel must take vectors, and {self.kernel!r} does not.")
        bounds = np.array([] if isinstance(self.bounds, str) else self.bounds, np.float64)
        if bounds.shape != (2,) or not -np.inf < bounds[1] < bounds[0] < np.inf:
            raise ValueError(f"bounds must be (u, v) with u > v; got {self.bounds!r}.")
        return bounds

    def _maps(self, domain: Matrix) -> Maps:
        as_given = not is_auto(self.alpha, "alpha") or self.kernel is not None
        is_wide = domain.shape[0] < domain.shape[1]
        maps = similarity_maps(domain, self.scale, as_given=as_given, cautious=is_wide)
        if self.kernel is None:
            return maps
        items = apply_maps(maps, domain)
        return *maps, kernel_map(
            self.kernel, items, self.landmarks, self.random_state, centre=False
        )

    def _solve(
        self, loss: CrossLoss, ours: Array, theirs: Array, total: float, report: Report
    ) -> Array:
        """The columns of each side are orthogonal, so the curvature is about a product."""
        squares = np.outer(np.mean(ours**2, axis=0), np.mean(theirs**2, axis=0))
        gains = 1 / np.sqrt(total * squares / 3 + self.alpha_)

        def objective(variable: Array) -> tuple[float, Array]:
            matrix = gains * variable
            value, gradient = loss(ours @ matrix)
            value += self.alpha_ * float(np.vdot(matrix, matrix))
            return value, gains * (ours.T @ gradient + 2 * self.alpha_ * matrix)

        for n_iter, last in enumerate(LBFGS().steps(objective, np.zeros(gains.shape))):
            gap = min(float(np.sum((last.gradient / gains) ** 2)) / (4 * self.alpha_), last.value)
            report("objective", last.value)
            if (converged := gap <= self.tol * last.value) or n_iter == self.max_iter:
                break
        self._warn_if_short(converged, n_iter, self.max_iter)
        self.objective_, self.duality_gap_, self.n_iter_ = last.value, gap, max(n_iter, 1)
        return gains * last.point


def _in_span(features: Matrix, floor: float) -> tuple[Array, Array]:
    """The rows' coordinates along their singular vectors, and those vectors as columns."""
    n_rows, width = features.shape
    size = min(n_rows, width)
    check_memory(
        8 * (40 * size**2 + 3 * size * max(n_rows, width)),
        f"Fitting on {n_rows} x {width} values",
        "Use fewer rows, or reduce the features with PCA or TruncatedSVD",
    )
    short = features if n_rows <= width else features.T
    spectrum, axes = linalg.eigh(safe_sparse_dot(short, short.T, dense_output=True), driver="evd")
    kept = spectrum > floor * spectrum[-1]
    axes = axes[:, kept] if n_rows > width else features.T @ (axes[:, kept] / spectrum[kept] ** 0.5)
    return to_dense(features @ axes), axes
