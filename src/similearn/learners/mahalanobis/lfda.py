"""Local Fisher discriminant analysis."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import linalg

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, class_means
from similearn._utils.memory import row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option
from similearn.learners._reduction import count_components
from similearn.learners._supervision import warn_of_copies
from similearn.learners.base import Description
from similearn.metrics import Euclidean
from similearn.optim.projections import psd_factor
from similearn.search import ReferenceIndex

from ._whitening import DENSE, WhiteningLearner


class LFDA(WhiteningLearner):
    """Local Fisher discriminant analysis: Fisher's directions, for classes of several modes.

    Two rows of a class have the affinity Aᵢⱼ = exp(-‖xᵢ - xⱼ‖² / σᵢσⱼ), where σᵢ is the distance
    from xᵢ to the k-th closest other row of its class. Of n rows, let a class have m. Then

        S_w = Σ (Aᵢⱼ / m) (xᵢ - xⱼ)(xᵢ - xⱼ)ᵀ              over the pairs within a class,
        S_b = Σ Aᵢⱼ (1/n - 1/m) (xᵢ - xⱼ)(xᵢ - xⱼ)ᵀ        over the same pairs,
              + Σ (1/n) (xᵢ - xⱼ)(xᵢ - xⱼ)ᵀ                over the pairs across two classes.

    The rows of L are the leading solutions of S_b φ = λ S_w φ, with φᵀS_w φ = 1.

    The paper has α = 0. Here S_w is replaced by (n S_w + α τ I) / (n + α) within the span of X,
    which has r directions. τ is n / r times a row's median share of tr S_w. If S_w is singular,
    α = 0 draws a warning, and the "auto" α.

    Parameters
    ----------
    n_components : int or float, optional
        The rows of L, or the share of Σλ that they must hold.
    n_neighbors : int, default=7
        k, or one less than the size of a class if that is smaller.
    embedding : {"weighted", "orthonormal", "plain"}, default="weighted"
        The rows are √λ φ, an orthonormal basis of the φ, or the φ. An orthonormal L is a
        projection, so it needs `n_components` to change any distance.
    alpha : float or "auto", default="auto"
        α, in rows. "auto" is d / √(1 + n / 100r).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    eigenvalues_ : array of shape (r,)
        Every λ, falling.
    objective_ : float
        The sum of those that are kept, which is the most tr (L S_w Lᵀ)⁻¹ L S_b Lᵀ.
    alpha_ : float
    n_iter_ : int
        1.

    References
    ----------
    Sugiyama, "Dimensionality reduction of multimodal labeled data by local Fisher discriminant
    analysis", JMLR 8, 2007.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n m d + n d² + d³) once, for classes of m rows",
        reference="Sugiyama (2007)",
        exemptions={
            "sparse": DENSE,
            "far rows": "a far row or class makes one λ dwarf the others",
        },
        priority=1,
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        n_neighbors: int = 7,
        embedding: str = "weighted",
        alpha: float | str = "auto",
        scale: str | None = "auto",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.embedding = embedding
        self.alpha = alpha
        self.scale = scale
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        check_option(self.embedding, "embedding", ("weighted", "orthonormal", "plain"))
        X, _ = self._check_fit_input(X, y)
        X, labels = self._labelled_rows(X, y)
        space = self._space(X)
        within, between, shares = self._scatters(space.points, labels)
        whitener = self._whiten(space, psd_factor(within), shares).factor
        whitener = whitener / np.sqrt(len(X))
        _, roots, turns = linalg.svd(between @ whitener.T, full_matrices=False)
        factor = turns @ whitener
        if self.embedding == "weighted":
            factor *= roots[:, None]
        elif self.embedding == "orthonormal":
            unit = 1.0 if self.scale == "auto" else space.column_scales[0]
            factor = linalg.qr(factor.T)[0].T / unit
        self.eigenvalues_ = spectrum = roots**2
        self._keep_leading(space, factor, spectrum)
        self.objective_ = float(spectrum[: count_components(self.n_components, spectrum)].sum())
        return self

    def _scatters(self, points: Array, labels: Labels) -> tuple[Array, Array, Array]:
        """S_w; a root R of S_b, with S_b = RᵀR; and each row's share of tr S_w.

        S_b is Fisher's between-class scatter plus what the affinities leave out of each class's.
        """
        n_rows, width = points.shape
        means = class_means(points, labels.codes)
        within, left_out, shares = np.zeros((width, width)), np.zeros((width, width)), []
        with progress_bar("LFDA", len(means), show=self.verbose) as report:
            for mean, (first, stop) in zip(means, pairwise(labels.starts), strict=True):
                offsets = points[first:stop] - mean
                scatter, own = _local_scatter(offsets, self.n_neighbors, self.n_jobs)
                within += scatter
                left_out += (1 - len(offsets) / n_rows) * (offsets.T @ offsets - scatter)
                shares.append(own)
                report("classes")
        if np.mean(np.concatenate(shares)[labels.sizes[labels.codes] > 1] == 0) > 0.5:
            warn_of_copies("LFDA")
        between = np.vstack([np.sqrt(labels.sizes)[:, None] * means, psd_factor(left_out)])
        return within, between, np.concatenate(shares)


def _local_scatter(points: Array, k: int, n_jobs: int | None) -> tuple[Array, Array]:
    """One centred class's part of S_w, and each row's share of its trace."""
    size, width = points.shape
    if size == 1:
        return np.zeros((width, width)), np.zeros(1)
    metric = Euclidean()
    widths = ReferenceIndex(metric, points).best(None, min(k, size - 1), n_jobs=n_jobs)[0][:, -1]
    widths = np.maximum(widths, 1e-100)  # A row with k copies has an affinity for those alone.

    def visit(rows: slice) -> tuple[Array, Array]:
        squares = metric.pairwise(points[rows], points) ** 2
        affinities = np.exp(-np.minimum(squares / widths[rows, None] / widths, 600))
        affinities[(squares == 0) | (affinities < 1e-200)] = 0
        pulls = affinities.sum(axis=1)[:, None] * points[rows] - affinities @ points
        return points[rows].T @ pulls, np.einsum("ij,ij->i", affinities, squares) / 2

    scatter, shares = np.zeros((width, width)), []
    with Workers(n_jobs) as workers:
        for part, own in workers.map(visit, row_blocks(size, size), size * size * (width + 20)):
            scatter += part
            shares.append(own)
    return (scatter + scatter.T) / (2 * size), np.concatenate(shares) / size
