"""An extended cosine that draws documents to their class's centroid."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means
from similearn._utils.memory import check_memory
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_features, check_flag, warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.metrics import Bilinear, ClassCosine, DiagonalPlusLowRank, Mapped, SphereMap


class CentroidCosine(InnerProductEmbedding, VectorLearner):
    """A similarity between documents, xᵀMx' / (‖x‖ ‖x'‖), that favours their class's centroid.

    Give it term weights such as tf-idf, dense or sparse. The sum of the similarities between
    documents and their centroids is ⟨M, A⟩, for a symmetric A of low rank. The book maximises that
    subject to det M = 1, which is unbounded; and the one stationary point, a multiple of A⁻¹, is
    the minimum. This maximises

        ⟨M, A⟩ - λ D_ld(M, I),   with λ = (1 + α) times the largest eigenvalue of A

    which gives M = (I - A / λ)⁻¹, and then scales M to a determinant of 1. M is never formed.

    `predict` gives the class of the most similar centroid. As in `NCM`, `score` is the share of
    correctly ordered comparisons; for accuracy use `scoring="accuracy"`.

    Parameters
    ----------
    per_class : bool, default=False
        Learn an M for each class, from the mean over its own documents. One λ serves them all.
    contrast : bool, default=True
        Measure the documents, and the centroids, from their means. False is the book's sum, which
        mostly magnifies the words that all the classes share.
    alpha : float or "auto", default="auto"
        α, above 0. No direction is magnified more than 1 + 1/α times. "auto" is
        0.3 / √(1 + n / 100d).
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mapped, or with `per_class` a ClassCosine
    reference_info_ : array of shape (n_samples,) or None
        With `per_class`, the label of each training row, which tasks pass on to `metric_`.
    classes_ : array of shape (n_classes,)
    centroids_ : array of shape (n_classes, n_features)
        The means of the rows, each of which is first given length 1.
    objective_ : float
        The maximum, before M is scaled; with `per_class`, their sum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Mikawa, Ishida and Goto, "A proposal of extended cosine measure for distance metric learning in
    text classification", SMC 2011; and, for each class, "An optimal weighting method by using the
    category information in text classification based on metric learning", 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.3.

    Examples
    --------
    >>> counts = [[5, 2, 0, 1], [4, 0, 1, 2], [5, 0, 3, 0], [6, 1, 4, 0]]
    >>> CentroidCosine().fit(counts, ["a", "a", "b", "b"]).predict([[9, 0, 5, 1]]).tolist()
    ['b']
    """

    description = Description(
        family="similarity",
        input_kind="document",
        supervision=("labels",),
        form="bilinear",
        global_optimum=True,
        cost="O(z + c² d) once, for z non-zeros and c classes",
        reference="Mikawa, Ishida and Goto (2011, 2012)",
        priority=2,
    )

    def __init__(
        self,
        *,
        per_class: bool = False,
        contrast: bool = True,
        alpha: float | str = "auto",
        verbose: bool = False,
    ) -> None:
        self.per_class = per_class
        self.contrast = contrast
        self.alpha = alpha
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the documents in the rows of X, and their class labels y."""
        check_flag(self.per_class, "per_class")
        X, _ = self._check_fit_input(X, y)
        rows, labels = self._labels_by_class(y)
        n_classes, width = len(labels.classes), X.shape[1]
        check_memory(100 * n_classes * width, f"Fitting {n_classes} centroids", "Drop rare terms")
        self.alpha_ = resolve_alpha(self.alpha, 0.3, len(rows), width, positive=True)

        with progress_bar("CentroidCosine", 1, show=self.verbose) as report:
            self.centroids_ = means = class_means(SphereMap().transform(X[rows]), labels.codes)
            directions = SphereMap().transform(means)
            if check_flag(self.contrast, "contrast"):
                shares = labels.sizes / len(rows)
                means, directions = means - shares @ means, directions - shares @ directions
            if self.per_class:
                spectra = [*map(_Spectrum.of, means[:, None], directions[:, None])]
            else:
                spectra = [_Spectrum.of(means * labels.sizes[:, None], directions)]
            weight = (1 + self.alpha_) * max(own.values.max() for own in spectra)
            if weight < 1e-12:
                warn("CentroidCosine kept the plain cosine: the classes' centroids point one way.")
            logs = np.array([-np.log1p(-own.values / max(weight, 1e-12)) for own in spectra])
            self.objective_, self.n_iter_ = float(weight * logs.sum()), 1
            report("objective", self.objective_)

        axes, gains = np.array([own.axes for own in spectra]), np.expm1(logs)
        scales = np.exp(-logs.sum(axis=1) / width)
        self.classes_, self.reference_info_ = labels.classes, None
        if self.per_class:
            self.metric_ = ClassCosine(axes, gains, scales, self.centroids_, names=labels.classes)
            self.reference_info_ = np.full(X.shape[0], None)
            self.reference_info_[rows] = labels.classes[labels.codes].tolist()
        else:
            parts = np.full(width, scales[0]), axes[0].T * (scales[0] * gains[0]), axes[0].T
            self.metric_ = Mapped([SphereMap()], Bilinear(DiagonalPlusLowRank(*parts)))
        return self

    def predict(self, X: Items) -> Array:
        """The class whose centroid is the most similar."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        values = self.metric_.pairwise(X, self.centroids_, reference_info=self.classes_)
        return self.classes_[values.argmax(axis=1)]


class _Spectrum(NamedTuple):
    values: Array
    #: As rows.
    axes: Array

    @classmethod
    def of(cls, left: Array, right: Array) -> "_Spectrum":
        """Of the symmetric part of leftᵀ right, within the span of their rows."""
        basis = linalg.qr(np.vstack([left, right]).T, mode="economic")[0]
        product = (left @ basis).T @ (right @ basis)
        values, turns = linalg.eigh((product + product.T) / 2)
        return cls(values, (basis @ turns).T)
