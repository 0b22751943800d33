"""Any linear learner, in the feature space of a kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import concatenate, count, take
from similearn._utils.labels import encode_labels
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_features
from similearn.constraints import TwoSided
from similearn.learners._embedding import Coordinates, OnlyForDistances
from similearn.learners._kernel import draw_landmarks, resolve_kernel, takes_vectors
from similearn.learners._maps import Maps, standardiser
from similearn.learners.base import Description, MetricLearner, seeded_clone
from similearn.learners.mahalanobis.itml import ITML
from similearn.learners.mahalanobis.lmnn import LMNN
from similearn.learners.mahalanobis.nca import NCA
from similearn.learners.mahalanobis.schultz_joachims import SchultzJoachims
from similearn.metrics import ColumnMap, KernelPCAMap, LinearKernel, Mapped, SpectrumKernel
from similearn.metrics.mapped import apply_maps

from ._kernel_weights import combine

_DEFAULT_LEARNERS = {"labels": LMNN, "multilabel": NCA, "pairs": ITML}


class KernelMetric(OnlyForDistances, Coordinates, MetricLearner):
    """A linear learner on the kernel PCA coordinates of the items, which makes it nonlinear.

    Up to `landmarks` items, the coordinates are exact; beyond, they are those of a sample of the
    items (Nyström). If they are exact and `n_axes` keeps them all, a learner whose problem does not
    depend on the basis solves it in the kernel's feature space. With `LinearKernel()`, a distance
    is then that of the learner alone.

    Several kernels are first combined as Σ μₖ Kₖ, with the μ ≥ 0 that minimise

        mean [1 + Σₖ μₖ (Dₖ(near pair) - Dₖ(far pair))]₊²  +  0.001 ‖μ‖²

    over up to 5,000 comparisons (for pairs, against a threshold), where Dₖ is the squared distance
    in kernel k's feature space, scaled to a mean of 1. This is the library's own convex rule. The
    book cites Wang et al. (2011) for the idea, who alternate between μ and the metric.

    Parameters
    ----------
    learner : a learner of a metric on vectors, optional
        It is cloned, and fitted with `scale=None`, since standardising would magnify the least
        important coordinates. By default `LMNN` for labels, `NCA` for a label-indicator matrix,
        `ITML` for pairs, and `SchultzJoachims` for triplets or quadruplets.
    kernel : "rbf", metric object, or a list of these, default="rbf"
        A symmetric similarity, on vectors, strings or any other items. "rbf" is
        exp(-‖x - x'‖² / s²), with s the median distance.
    landmarks : int, default=1000
        The most items to build the coordinates from.
    n_axes : int, "auto" or None, default="auto"
        The most coordinates to keep, by falling variance. "auto" is 200, or n_features if that is
        more; None keeps all.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns of vectors before the kernel sees them.
    random_state : int, RandomState or None
        It also seeds a learner that has no seed of its own.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        It holds the landmarks.
    learner_ : the fitted learner
    kernel_ : metric object
    kernel_weights_ : array of shape (n_kernels,)
        μ, scaled to sum to one.
    objective_, n_iter_
        The learner's.

    References
    ----------
    Chatpatanasiri, Korsrilabutr, Tangchanachaianan and Kijsirikul, "A new kernelization framework
    for Mahalanobis distance learning algorithms", Neurocomputing 73, 2010. Bellet, Habrard and
    Sebban, *Metric Learning*, 2015, 5.1.1.
    """

    description = Description(
        family="nonlinear",
        input_kind="vector",
        supervision=("labels", "multilabel", "pairs", "triplets", "quadruplets"),
        form="embedding",
        global_optimum=True,
        cost="O(p³ + n p²) once for p landmarks, then the learner's",
        reference="Chatpatanasiri, Korsrilabutr, Tangchanachaianan and Kijsirikul (2010)",
        priority=3,
        settings=({"learner": NCA()}, {"kernel": SpectrumKernel(3, normalize=True)}),
    )

    def __init__(
        self,
        learner: Any = None,
        *,
        kernel: Any = "rbf",
        landmarks: int = 1000,
        n_axes: int | str | None = "auto",
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.learner = learner
        self.kernel = kernel
        self.landmarks = landmarks
        self.n_axes = n_axes
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, **params: Any) -> Self:
        """Learn from any items that the kernel takes. `params` go to the learner's `fit`."""
        self._check_shared_parameters()
        if "sample_task" in params:
            raise ValueError(
                "KernelMetric learns one metric. For one to each task, give the learner the "
                "coordinates of a metrics.KernelPCAMap."
            )
        kernels, is_vectors = self._kernels(), self._input_kind == "vector"
        if is_vectors and isinstance(X, list) and X and isinstance(X[0], str):
            raise ValueError("Strings need a string kernel, such as metrics.SpectrumKernel(3).")
        if isinstance(X, TwoSided):
            X = X.stacked() if is_vectors else concatenate([X.queries, X.references])
        X = self._record_columns(X, is_vectors=is_vectors)
        kind = self._check_supervision(X, y)
        learner = self._new_learner(kind)
        learner._check_supervision(X, y)

        with progress_bar("KernelMetric", 2, show=self.verbose) as report:
            known = take(X, _supervised_rows(y, kind, count(X)))
            # Centring would change a similarity, and costs a distance nothing.
            centre = not hasattr(learner, "transform_queries")
            maps: Maps = (standardiser(known),) if is_vectors and self.scale == "auto" else ()
            is_plain = all(type(k) is LinearKernel for k in kernels) and isinstance(X, np.ndarray)
            if centre and is_plain and not maps:  # Far from the origin, products lose their digits.
                maps = (ColumnMap(np.ones(X.shape[1]), centre=np.median(known, axis=0)),)
            items = apply_maps(maps, X)
            landmarks = apply_maps(maps, draw_landmarks(known, self.landmarks, self.random_state))
            kernels = [resolve_kernel(kernel, landmarks) for kernel in kernels]
            self.kernel_, self.kernel_weights_ = kernels[0], np.ones(1)
            if len(kernels) > 1:
                self.kernel_, self.kernel_weights_ = combine(kernels, items, y, self.random_state)
            report("kernel PCA")
            axes = KernelPCAMap.spanning(
                self.kernel_, landmarks, n_components=self._most_axes(), centre=centre
            )
            features = axes.transform(items)

        self.learner_ = learner.fit(features, y, **params)
        self.metric_ = Mapped([*maps, axes], learner.metric_)
        self.objective_, self.n_iter_ = learner.objective_, learner.n_iter_
        return self

    @available_if(lambda self: hasattr(self.learner, "transform_queries"))
    def transform_queries(self, X: Items) -> Matrix:
        """For a learner of a similarity: its `transform_queries`."""
        coordinates = self._coordinates(X)
        return self.learner_.transform_queries(coordinates)

    @available_if(lambda self: hasattr(self.learner, "transform_references"))
    def transform_references(self, X: Items) -> Matrix:
        """For a learner of a similarity: its `transform_references`."""
        coordinates = self._coordinates(X)
        return self.learner_.transform_references(coordinates)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _kernels(self) -> list[Any]:
        kernels = list(self.kernel) if isinstance(self.kernel, list | tuple) else [self.kernel]
        if not kernels or any(kernel is None for kernel in kernels):
            raise ValueError(f"kernel must be 'rbf', a metric object or a list; got {self.kernel}.")
        return kernels

    @property
    def _input_kind(self) -> str:
        return "vector" if sum(map(takes_vectors, self._kernels())) else "any"

    def _is_distance(self) -> bool:
        return self.learner is None or hasattr(self.learner, "transform")

    def _coordinates(self, X: Items) -> Array:
        check_is_fitted(self)
        is_vectors = self.metric_.input_kind == "vector"
        X = check_features(self, X, reset=False) if is_vectors else X
        return self.metric_.features(X)  # type: ignore[attr-defined]

    def _final_map(self, features: Matrix) -> Array:
        return np.asarray(self.learner_.transform(features))

    @property
    def _n_features_out(self) -> int:
        return len(self.learner_.get_feature_names_out())

    def _new_learner(self, kind: str) -> Any:
        given = self.learner
        if given is None:
            given = _DEFAULT_LEARNERS.get(kind, SchultzJoachims)()
        is_learner = isinstance(given, MetricLearner) and not is_classifier(given)
        if not (is_learner and given.description.input_kind == "vector"):
            raise TypeError(
                f"learner must learn a metric on vectors, as similearn.LMNN() does; got {given!r}."
            )
        return seeded_clone(given, self.random_state, verbose=self.verbose, scale=None)

    def _most_axes(self) -> int | None:
        if isinstance(self.n_axes, str) and self.n_axes == "auto":
            return max(200, getattr(self, "n_features_in_", 0))
        return None if self.n_axes is None else check_count(self.n_axes, "n_axes")


def _supervised_rows(y: Any, kind: str, n_rows: int) -> Array:
    if kind != "labels":
        return np.arange(n_rows)
    labels = encode_labels(y)
    labels.require_contrast()
    return np.flatnonzero(labels.codes >= 0)
