"""The distance of Mahalanobis."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn.learners.base import Description

from ._whitening import DENSE, WhiteningLearner


class Covariance(WhiteningLearner):
    """The distance of Mahalanobis: M is the inverse of the covariance of X. It uses no y.

    With C the unbiased covariance of n rows that span r directions, M is the inverse of

        (n C + α τ I) / (n + α)

    within that span, and zero outside it. τ is the median squared distance from the mean, over r.
    The published distance has α = 0, for which M is the pseudo-inverse of C.

    It undoes correlations and units, whether or not they tell the classes apart. So it is a
    baseline, and a distance for finding outliers.

    Parameters
    ----------
    n_components : int or float, optional
        Keep this many principal axes of X, or those that hold this share of its variance.
    alpha : float or "auto", default="auto"
        α, in rows. "auto" is d / √(1 + n / 100r).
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
        The least tr MC' - log det M, for the shrunk covariance C'.
    alpha_ : float
    n_iter_ : int
        1.

    References
    ----------
    Mahalanobis, "On the generalised distance in statistics", 1936.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("none",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + d³) once",
        reference="Mahalanobis (1936)",
        exemptions={
            "sparse": DENSE,
            "far rows": "without labels, a far class is part of the spread that it divides by",
            "classes": "without labels, it shrinks the wide directions that part the classes",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any = None) -> Self:
        """Learn from the rows of X. y is ignored."""
        with progress_bar("Covariance", 1, show=self.verbose) as report:
            space = self._space(self._check_vectors(X))
            points, n_rows = space.points, space.n_rows
            squares = np.einsum("ij,ij->i", points, points)
            whitened = self._whiten(space, points * np.sqrt(n_rows / (n_rows - 1)), squares)
            self._keep_leading(space, whitened.factor, whitened.variances)
            self.objective_ = whitened.objective
            report("objective", self.objective_)
        return self
