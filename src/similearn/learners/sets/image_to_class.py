"""Image-to-class distance metric learning."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import inner_step, progress_bar
from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real
from similearn.constraints import Triplets
from similearn.learners._alpha import resolve_alpha
from similearn.learners.base import Description
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.learners.mahalanobis._start import near_identity
from similearn.metrics import Euclidean, NearestDescriptors
from similearn.optim.bag_forms import ScatterForm
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.convex import solve
from similearn.optim.descent import StackDescent
from similearn.optim.losses import hinge
from similearn.optim.penalties import Linear, StackedLogDet
from similearn.optim.problem import Problem
from similearn.optim.terms import Term
from similearn.search import ReferenceIndex
from similearn.structures.bags import check_bags, packed

from ._base import SetLearner

#: The median d² from an image to its own class under the prior, in margins.
_TYPICAL = 3.0


class ImageToClass(SetLearner):
    """A Mahalanobis distance for each class, from an image's descriptors to all of that class's.

    An item is a bag of descriptors, an array of shape (n_descriptors, n_features). d²(i, c) is the
    mean, over the descriptors x of image i, of (x - x')ᵀ M_c (x - x'), where x' is the nearest
    descriptor of class c by the Euclidean distance. With p the class of i, it minimises

        (1 - μ) Σᵢ d²(i, p)  +  μ Σᵢ Σ_{c≠p} [1 + d²(i, p) - d²(i, c)]₊  +  α Σ_c D_ld(M_c, M₀)

    over all the M_c ⪰ 0, which is convex. An image is left out of its own class. The book sums over
    descriptors; the mean lets images of any size share one margin. The last term, which is not in
    the paper, is the LogDet divergence (4.7) from the Euclidean distance, at the scale where an
    image's median d² to its own class is 3.

    `predict` gives the closest class. As in `NCM`, `score` is the share of correctly ordered
    comparisons; for accuracy use `scoring="accuracy"`.

    Parameters
    ----------
    push_weight : float, default=0.5
        μ, above 0 and at most 1.
    alpha : float or "auto", default="auto"
        α. "auto" is 2 / √(1 + n / 100d), for n images.
    scale : "auto" or None, default="auto"
        Whether to standardise the descriptors' columns first, also for finding the nearest.
    max_iter : int, default=2000
        The most iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : NearestDescriptors
        From one bag to another, under the M of the class that `reference_info` gives.
    reference_info_ : array of shape (n_samples,)
        The label of each training image, which tasks pass on to `metric_`.
    classes_ : array of shape (n_classes,)
    pools_ : list of arrays
        The descriptors of each class.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No matrices of up to twice the size lower the objective by more than this share of it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Wang, Hu and Chia, "Image-to-class distance metric learning for image classification",
    ECCV 2010. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> y = np.arange(20) % 2
    >>> images = np.random.default_rng(0).normal(size=(20, 8, 3)) + 2 * y[:, None, None]
    >>> ImageToClass().fit(images[2:], y[2:]).predict(images[:2]).tolist()
    [0, 1]
    """

    description = Description(
        family="sets",
        input_kind="bag",
        supervision=("labels",),
        form="bags",
        global_optimum=True,
        cost="O(n² s² d) once for bags of s vectors, then O(c n d² + c d³) for c classes",
        reference="Wang, Hu and Chia (2010)",
    )

    def __init__(
        self,
        *,
        push_weight: float = 0.5,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.push_weight = push_weight
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from bags of descriptors and their class labels."""
        self._check_shared_parameters()
        push = check_real(self.push_weight, "push_weight", 0, 1, closed="right")
        given = packed(check_bags(X))
        self._check_supervision(given, y)
        rows, labels = self._labels_by_class(y)
        bags, n_classes = given[rows], len(labels.classes)
        space = WorkingSpace(bags.entries, standardise=self.scale == "auto")
        rank, n_images = space.rank, len(bags)
        check_solver_memory(n_classes * rank, rank, "Use fewer classes")
        self.alpha_ = alpha = resolve_alpha(self.alpha, 2, n_images, rank)

        with (
            Workers(self.n_jobs),
            progress_bar("ImageToClass", self.max_iter, show=self.verbose) as report,
        ):
            scatters = _scatters(Ragged(space.points, bags.starts), labels, self.n_jobs)
            form, identity = ScatterForm(scatters, rank), np.eye(rank)
            anchors = np.flatnonzero(labels.sizes[labels.codes] > 1)
            own = anchors, n_images + labels.codes[anchors]
            form.embed(np.tile(identity, (n_classes, 1, 1)))
            gain = _TYPICAL / _typical(form.values(*own))
            scatters *= gain

            compared = Comparisons(_triplets(anchors, labels, push), ordered=True)
            pull = form.scatter(*own, np.ones(len(anchors)))
            terms: list[Term] = [MarginLoss(form, compared, hinge, 1.0), Linear(1 - push, pull)]
            terms += [StackedLogDet(alpha)] if alpha else []
            ridge = 10 * alpha + 1e-3 * _TYPICAL * n_images / (n_classes * rank)
            descent = StackDescent(pull + ridge * identity, least_size=n_images / 10)
            start = np.array([*map(near_identity, pull / labels.sizes[:, None, None])])
            problem = Problem(terms, compared.weights.sum())
            optimum = solve(problem, descent, start, self.max_iter, self.tol, report, prune=False)

        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        factors = (
            np.sqrt(gain) * optimum.point @ (identity if space.basis is None else space.basis.T)
        )
        self.metric_ = NearestDescriptors(factors, names=labels.classes, scales=space.column_scales)
        self.classes_, self.reference_info_ = labels.classes, np.full(len(given), None)
        self.reference_info_[rows] = labels.classes[labels.codes].tolist()
        self.pools_ = Ragged(bags.entries, bags.starts[labels.starts]).split()
        self.objective_, self.duality_gap_ = optimum.objective, optimum.duality_gap
        self.residual_, self.n_iter_ = optimum.residual, optimum.n_iter
        return self

    def class_distances(self, X: Items) -> Array:
        """d(i, c), with a column for each of `classes_`."""
        check_is_fitted(self)
        return self.metric_.pairwise(X, self.pools_, reference_info=self.classes_)

    def predict(self, X: Items) -> Array:
        """The closest class of each image."""
        closest = self.class_distances(X).argmin(axis=1)
        return self.classes_[closest]


def _scatters(bags: Ragged, labels: Labels, n_jobs: int | None) -> Array:
    """For `ScatterForm`: the mean of zzᵀ over an image's offsets z from a class's descriptors."""
    points, width, n_classes = bags.entries, bags.entries.shape[1], len(labels.classes)
    upper = np.triu_indices(width)
    check_memory(
        8 * n_classes * len(bags) * len(upper[0]),
        f"Comparing {len(bags)} images with {n_classes} classes",
        "Reduce the descriptors with PCA",
    )

    def offsets_from(pool: Array, queries: Array) -> Array:
        inner_step()
        return (
            queries
            - pool[ReferenceIndex(Euclidean(), pool).best(queries, 1, None, n_jobs)[1][:, 0]]
        )

    scatters = np.zeros((n_classes, len(bags), len(upper[0])))
    for code, (first, stop) in enumerate(zip(labels.starts, labels.starts[1:], strict=False)):
        inside = slice(bags.starts[first], bags.starts[stop])
        pool, offsets = points[inside], np.zeros_like(points)
        for outside in (slice(inside.start), slice(inside.stop, None)):
            offsets[outside] = offsets_from(pool, points[outside])
        for image in range(first, stop) if stop - first > 1 else ():
            own = np.arange(*bags.starts[image : image + 2])
            offsets[own] = offsets_from(np.delete(pool, own - inside.start, axis=0), points[own])
        for image, own in enumerate(Ragged(offsets, bags.starts).split()):
            scatters[code, image] = (own.T @ own)[upper] / len(own)
    return scatters


def _typical(squares: Array) -> float:
    if not (squares > 1e-24).any():
        raise ValueError(
            "Every descriptor is equal to one in another image of its class, which teaches "
            "ImageToClass nothing. Drop the duplicate images."
        )
    return float(np.median(squares[squares > 1e-24]))


def _triplets(anchors: Array, labels: Labels, weight: float) -> Triplets:
    """Each image with its own class and another; class c is row n + c."""
    n_images, n_classes = len(labels.codes), len(labels.classes)
    places, others = np.nonzero(labels.codes[anchors, None] != np.arange(n_classes))
    rows = np.c_[anchors[places], n_images + labels.codes[anchors[places]], n_images + others]
    return Triplets(rows, n_samples=n_images + n_classes, weights=np.full(len(rows), weight))
