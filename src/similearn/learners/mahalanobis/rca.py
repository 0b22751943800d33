"""Relevant component analysis."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means, warn_of_minus_one
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners._scaling import standardise_dense
from similearn.learners._supervision import usable
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._whitening import DENSE, WhiteningLearner


class RCA(WhiteningLearner):
    """Relevant component analysis: whiten the variation within chunks of similar rows.

    A *chunk* is some rows that are known to share a class. Two chunks may share one too. With n
    rows in chunks, and m(x) the mean of the chunk of x, M is the inverse of

        (Σ (x - m(x))(x - m(x))ᵀ  +  α τ I) / (n + α)

    within the span of those rows, which has r directions. τ is the median ‖x - m(x)‖² over r. The
    published method has α = 0, and no answer if the sum is singular; that draws a warning here,
    and the "auto" α.

    y is a chunk id for each row, and class labels will do. From `Pairs`, the chunks are the rows
    that similar pairs join, directly or not. Weights above zero and dissimilar pairs are not used.

    Parameters
    ----------
    n_components : int or float, optional
        Keep this many principal axes of the embedding, or this share of its spectrum. They are
        Fisher's discriminants of the chunks, as in the paper.
    alpha : float or "auto", default="auto"
        α, in rows. "auto" is d / √(1 + n / 100r).
    unlabeled_label : optional
        An id, such as -1, that marks the rows in no chunk, as None and NaN do.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        The least tr MC - log det M, for the matrix C above.
    alpha_ : float
    n_iter_ : int
        1.

    References
    ----------
    Bar-Hillel, Hertz, Shental and Weinshall, "Learning a Mahalanobis metric from equivalence
    constraints", JMLR 6, 2005.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "chunks", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + d³) once",
        reference="Bar-Hillel, Hertz, Shental and Weinshall (2005)",
        exemptions={
            "sparse": DENSE,
            "only dissimilar pairs": "its chunks are made of similar pairs",
        },
        priority=1,
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their chunk ids or class labels, or `Pairs`, y."""
        X, kind = self._check_fit_input(X, y)
        if kind == "pairs":
            rows, chunks = _joined(y, X)
        else:
            rows, labels = self._labels_by_class(y, unlabeled_label=self.unlabeled_label)
            warn_of_minus_one(labels)
            chunks = labels.codes
        with progress_bar("RCA", 1, show=self.verbose) as report:
            space = self._space(X[rows])
            offsets = space.points - class_means(space.points, chunks)[chunks]
            whitened = self._whiten(space, offsets)
            self.metric_ = Mahalanobis(factor=space.components(whitened.factor, self.n_components))
            self.objective_ = whitened.objective
            report("objective", self.objective_)
        return self


def _joined(pairs: Pairs, X: Array) -> tuple[Array, Array]:
    """The rows of the similar pairs, and the chunk of each."""
    require_signs(pairs, "RCA", signs=(True,))
    pairs = usable(pairs, standardise_dense(X)[0], keep=(True,))
    require_signs(pairs, "RCA", signs=(True,))
    rows, places = np.unique(pairs.indices[pairs.similar], return_inverse=True)
    left, right = places.reshape(-1, 2).T
    links = sparse.coo_array((np.ones(len(left)), (left, right)), shape=(len(rows),) * 2)
    return rows, connected_components(links, directed=False)[1]
