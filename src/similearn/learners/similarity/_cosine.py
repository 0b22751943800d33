"""What the learners of cos(Lx, Lx') share: their rows, their start, and L-BFGS around it."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_option, check_vectors, is_auto, warn
from similearn.learners._embedding import unmapped
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._lsa import check_rank, singular_axes
from similearn.learners._maps import behind, similarity_maps
from similearn.learners._vectors import VectorLearner
from similearn.metrics import Cosine, SphereMap
from similearn.metrics.mapped import apply_maps
from similearn.metrics.matrices import to_dense
from similearn.optim.lbfgs import MEMORY, Objective

DEFAULT_RANK = 100


class CosineSpace:
    """The rows at length 1, in as few coordinates as hold them, and L₀ in those coordinates.

    Outside the span of the rows a loss has no gradient, so there L stays L₀.
    """

    def __init__(self, X: Matrix, scale: str | None, init: Any, n_components: Any) -> None:
        self._maps = similarity_maps(X, scale if isinstance(init, str) else None, as_given=True)
        points = SphereMap().transform(apply_maps(self._maps, X))
        n_rows, width = points.shape
        if isinstance(init, str):
            check_option(init, "init", ("lsa", "whitened"))
            rank = n_components or min(DEFAULT_RANK, n_rows, width)
        else:
            init = _given_start(init, n_components, points)
            rank = len(init)

        self._basis: Matrix = None
        if sparse.issparse(points):
            self._basis = sparse.eye_array(width, format="csc")[:, np.unique(points.indices)]
        elif n_rows < width:
            self._basis = linalg.qr(points.T, mode="economic")[0]
        self.points = self._working(points)
        check_memory(
            8 * rank * ((2 * MEMORY + 10) * self.points.shape[1] + 4 * width + 3 * n_rows),
            f"Learning a {rank} x {width} map",
            "Lower n_components, or reduce the features with PCA",
        )
        if isinstance(init, str):
            self.prior, self._outside = _lsa(self.points, rank, whiten=init == "whitened"), None
        else:
            self.prior = self._working(init)
            self._outside = init - self._on_features(self.prior)

    def metric(self, factor: Array) -> Any:
        factor = self._on_features(factor)
        whole = factor if self._outside is None else factor + self._outside
        return behind(self._maps, Cosine(factor=whole))

    def resumed(self, metric: Any) -> Array:
        """An earlier L, turned as close to this L₀ as it goes, which changes no cosine."""
        last = unmapped(metric).factor
        width = self.points.shape[1] if self._basis is None else self._basis.shape[0]
        # One of the two fits may have appended a constant feature.
        last = np.pad(last[:, :width], [(0, 0), (0, max(0, width - last.shape[1]))])
        last = self._working(last)
        left, _, right = linalg.svd(self.prior @ last.T, full_matrices=False)
        return left @ right @ last

    def _working(self, rows: Matrix) -> Matrix:
        return rows if self._basis is None else rows @ self._basis

    def _on_features(self, factor: Array) -> Array:
        return factor if self._basis is None else factor @ self._basis.T


def _lsa(points: Matrix, rank: int, *, whiten: bool) -> Array:
    """With rows of zeros past the rank of the points. Whitened, its mean square is kept."""
    values, axes = singular_axes(points, rank)
    if whiten:
        gains = 1 / np.maximum(values, 1e-2 * values[0])
        axes *= (gains / np.sqrt(np.mean(gains**2)))[:, None]
    return np.pad(axes, [(0, rank - len(axes)), (0, 0)])


def _given_start(init: Any, n_components: int | None, points: Matrix) -> Array:
    width = points.shape[1]
    if np.ndim(init) != 2:
        raise ValueError(
            f"init must be a name, or an array of shape (n_components, n_features); got {init!r}."
        )
    start = to_dense(check_vectors(init, "init")).astype(np.float64)
    if start.shape != (expected := (n_components or len(start), width)):
        raise ValueError(
            f"init has shape {start.shape}; it must be (n_components, n_features) = {expected}."
        )
    if not (points @ start.T).any():
        raise ValueError("init maps every row of X to zero. Use init='lsa'.")
    return start


def penalised(loss: Objective, prior: Array, alpha: float) -> Objective:
    """loss(L) + α ‖L - L₀‖²."""

    def objective(factor: Array) -> tuple[float, Array]:
        value, gradient = loss(factor)
        offset = factor - prior
        return value + alpha * float(np.vdot(offset, offset)), gradient + 2 * alpha * offset

    return objective


class CosineLearner(InnerProductEmbedding, VectorLearner):
    """Learns cos(Lx, Lx') from a start L₀, which is also where its penalty draws it."""

    n_components: int | None
    alpha: float | str
    init: Any

    def _space(self, X: Matrix) -> CosineSpace:
        is_auto(self.alpha, "alpha")
        check_rank(self.n_components, type(self).__name__)
        return CosineSpace(X, self.scale, self.init, self.n_components)

    def _start(self, space: CosineSpace) -> Array:
        return space.resumed(self.metric_) if self._resumes else space.prior

    def _set_metric(self, space: CosineSpace, factor: Array, cause: str) -> None:
        """`cause` says why a fit of more than one component would end where it began."""
        if len(factor) == 1:
            warn(f"{type(self).__name__} kept its start: in one dimension every cosine is ±1.")
        elif np.array_equal(factor, space.prior):
            warn(f"{type(self).__name__} kept its start: {cause}.")
        self.metric_ = space.metric(factor)
