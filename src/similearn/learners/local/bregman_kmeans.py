"""A learned Bregman distance, and k-means under it."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import (
    check_count,
    check_features,
    check_flag,
    check_option,
    check_real,
    warn,
)
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._kernel import draw_landmarks
from similearn.learners._maps import Maps, distance_map
from similearn.learners._supervision import count_to_draw, random_pairs, usable_of_both_signs
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.metrics import BallMap, BregmanDistance, Mapped, NetworkMap
from similearn.metrics.bregman import POTENTIALS, potential_slopes
from similearn.metrics.mapped import apply_maps
from similearn.metrics.maps import row_lengths
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.losses import hinge
from similearn.optim.penalties import Quadratic
from similearn.optim.weight_forms import ListedForm
from similearn.optim.weights import solve_weights
from similearn.search import top_k
from similearn.search.sampling import make_generator

from ._mean_clusters import cluster_by_means

_MOST_DRAWN, _CLUSTERS_FROM_PAIRS, _LARGEST_SPREAD = 20_000, 8, 5


class BregmanKMeans(VectorLearner):
    """Learns a Bregman distance from pairs, and clusters the rows under it (Bk-means).

    The rows are centred, whitened and scaled into a ball whose radius is `spread`. With
    φ(x) = Σₗ wₗ h(xₗᵀx) over the landmarks xₗ, the squared distance is
    d_φ = (∇φ(x) - ∇φ(x'))ᵀ(x - x'). That is a Mahalanobis distance whose matrix, the Hessian of φ,
    depends on the place. It minimises

        Σ [1 - y (b - d_φ)]₊  +  α wᵀKw / 2

    over w ≥ 0 and the threshold b, where y is +1 for a similar pair and -1 for a dissimilar one,
    and K = h(xₗᵀxₘ). This is the book's (5.5), with α = 1 / C and its misprinted sign corrected.
    The paper does not whiten, takes every row as a landmark, and uses subgradient steps.

    The clustering is Lloyd's: each row goes to its closest centre under d_φ, and each centre to the
    mean of its rows. The mean need not be the best centre for a symmetrised distance, so a run ends
    when its inertia stops falling. y trains the distance and does not bind the clusters; for that,
    use `MetricClustering`.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of classes, or 8 for pairs.
    n_init : int, default=10
        The number of starts of the clustering.
    potential : {"exp", "square"}, default="exp"
        h(t) is exp(t), or t² / 2, which makes the distance the same everywhere.
    spread : float, default=3.0
        The length of the longest row once scaled; at most 5. Larger lets the distance vary more;
        at 1 it is almost the same everywhere.
    whiten : bool, default=True
        By the scatter of the similar pairs, with Ledoit and Wolf's shrinkage. The Hessian is a
        non-negative mix of the landmarks' own directions, so without this it cannot play down a
        direction in which all the rows vary most.
    landmarks : int, default=500
        The most rows to build φ from.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is small beside the loss, and fades as rows outnumber features.
    n_constraints : int or "auto", default="auto"
        How many random pairs to draw from labels. "auto" is ten a row, within 2,000 and 20,000.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
    tol : float, default=1e-2
        The share of the objective that may be left to gain.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        A `BregmanDistance`, which is √d_φ, after the scaling. It holds the landmarks in use.
    threshold_ : float
        b, on the scale of d_φ.
    labels_ : array of shape (n_samples,)
        The cluster of every row, supervised or not.
    cluster_centers_ : array of shape (n_clusters, n_features)
    inertia_ : float
        The sum of d_φ from each row to its centre.
    objective_, duality_gap_, residual_ : float
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Wu, Jin, Hoi, Zhu and Yu, "Learning Bregman distance functions and its application for
    semi-supervised clustering", NIPS 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015,
    5.2.
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="bregman",
        global_optimum=True,
        cost="O(m p + p²) for m pairs and p landmarks",
        reference="Wu, Jin, Hoi, Zhu and Yu (2009)",
        exemptions={
            "sparse": "it centres the rows, which makes them dense",
            "one sign": "with one sign, the threshold alone meets every pair",
        },
    )

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        n_init: int = 10,
        potential: str = "exp",
        spread: float = 3.0,
        whiten: bool = True,
        landmarks: int = 500,
        alpha: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-2,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.potential = potential
        self.spread = spread
        self.whiten = whiten
        self.landmarks = landmarks
        self.alpha = alpha
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn the distance from class labels or `Pairs`, and cluster all the rows of X."""
        check_count(self.n_init, "n_init")
        check_option(self.potential, "potential", POTENTIALS)
        check_real(self.spread, "spread", 0, _LARGEST_SPREAD, closed="right")
        X, kind = self._check_fit_input(X, y)
        rows, pairs, n_clusters = np.arange(len(X)), y, min(_CLUSTERS_FROM_PAIRS, len(X))
        if kind == "labels":
            rows, labels = self._labels_by_class(y)
            n_pairs = count_to_draw(len(labels.order), self.n_constraints, most=_MOST_DRAWN)
            pairs = random_pairs(labels, n_pairs, self.random_state)
            n_clusters = len(labels.classes)
        if self.n_clusters is not None:
            n_clusters = check_count(self.n_clusters, "n_clusters")
        if n_clusters > len(X):
            raise ValueError(f"n_clusters={n_clusters} is more than n_samples={len(X)}.")

        columns = distance_map(X[rows], self.scale)
        points = columns.transform(X[rows])
        pairs = usable_of_both_signs(pairs, points, "BregmanKMeans")
        maps = self._into_ball(points, pairs)
        points = apply_maps(maps, points)
        self.metric_ = Mapped([columns, *maps], distance := self._fit_distance(points, pairs))
        self.cluster_centers_, self.labels_, self.inertia_ = cluster_by_means(
            self.metric_, X, n_clusters, self.n_init, make_generator(self.random_state)
        )
        spread = distance.weights.sum()  # A collapse has had its warning.
        if (n_used := len(np.unique(self.labels_))) < n_clusters and self.inertia_ == 0 < spread:
            warn(f"Only {n_used} of {n_clusters} clusters have members. Lower n_clusters.")
        return self

    def predict(self, X: Items) -> Array:
        """The closest centre of each row."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        return top_k(self.metric_, X, self.cluster_centers_, k=1)[1][:, 0]

    def fit_predict(self, X: Items, y: Any) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X, y).labels_

    def _into_ball(self, points: Array, pairs: Pairs) -> Maps:
        whitening = []
        if check_flag(self.whiten, "whiten"):
            whitener = _pair_whitener(points, pairs)
            layer = "linear", whitener, np.zeros(whitener.shape[1])
            whitening, points = [NetworkMap(len(whitener), [layer])], points @ whitener
        return *whitening, BallMap(unit=row_lengths(points).max() / self.spread)

    def _fit_distance(self, points: Array, constraints: Pairs) -> BregmanDistance:
        pairs, landmarks = Comparisons(constraints), self._landmarks(points)
        check_memory(
            8 * len(landmarks) * (len(pairs.left) + 3 * len(landmarks)),
            f"Fitting {len(pairs.left)} pairs on {len(landmarks)} landmarks",
            "Use fewer pairs or landmarks",
        )
        products = landmarks @ landmarks.T
        gram = np.exp(products) if self.potential == "exp" else products**2 / 2
        units = np.sqrt(gram.diagonal())
        table = np.empty((len(pairs.left), len(landmarks)))
        for part in row_blocks(len(table), 4 * max(landmarks.shape)):
            ours, theirs = (points[ends[part]] @ landmarks.T for ends in (pairs.left, pairs.right))
            slopes = (potential_slopes(self.potential, side) for side in (ours, theirs))
            table[part] = np.subtract(*slopes) * (ours - theirs) / units

        strength = 1e-3 * pairs.weights.sum() / len(points) * table.mean() ** 2
        self.alpha_ = resolve_alpha(self.alpha, strength, *points.shape, positive=True)
        loss = MarginLoss(ListedForm(table), pairs, hinge, 1.0)
        penalty = Quadratic(self.alpha_ / 2, gram / np.outer(units, units))
        with progress_bar("BregmanKMeans", self.max_iter, show=self.verbose) as report:
            optimum = solve_weights(loss, penalty, self.max_iter, self.tol, report)
        self._record(optimum)
        loss.excess(optimum.point)  # This moves the threshold there.
        self.threshold_, self.duality_gap_ = loss.threshold, optimum.duality_gap
        used = optimum.point >= min(optimum.point.max(), np.finfo(float).tiny)
        weights = optimum.point[used] / units[used]
        return BregmanDistance(landmarks[used], weights, potential=self.potential)

    def _landmarks(self, points: Array) -> Array:
        """One at the centre would add nothing to the distance."""
        lengths = row_lengths(points)
        return draw_landmarks(
            points[lengths > 1e-9 * self.spread], self.landmarks, self.random_state
        )


def _pair_whitener(points: Array, pairs: Pairs) -> Array:
    """Within the span of the centred points."""
    _, lengths, axes = linalg.svd(points, full_matrices=False)
    axes = axes[lengths > 1e-9 * lengths[0]].T
    ends = pairs.indices[pairs.similar][:_MOST_DRAWN]
    differences = np.subtract(*(points @ axes)[ends.T])
    # Many pairs of few rows say no more than the rows do.
    sample = differences[:: -(-2 * len(ends) // len(points))]
    share = ledoit_wolf_shrinkage(sample, assume_centered=True) if len(sample) > 1 else 1.0
    variances, turns = linalg.eigh(differences.T @ differences / len(ends))
    share = np.clip(share, 1e-6, 1)
    return axes @ turns / np.sqrt((1 - share) * variances.clip(0) + share * variances.mean())
