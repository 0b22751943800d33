"""Starting points for learners that optimise L."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.decomposition import PCA
from sklearn.utils import check_random_state

from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_option, check_vectors
from similearn.learners._reduction import is_share
from similearn.optim.descent import whitening

from ._space import WorkingSpace, principal_axes

#: The mean d² along one direction, in units of a typical whole d², past which a start shrinks it.
_WIDEST = 100
_SPARSE_COMPONENTS = 100


def near_identity(mean_scatter: Array) -> Array:
    """The identity, as a factor or as weights, but shrunk along any far row or class."""
    if mean_scatter.ndim == 1:
        return 1 / (1 + mean_scatter / _WIDEST)
    return whitening(np.eye(len(mean_scatter)) + mean_scatter / _WIDEST)[0]


def fitted_rows(n_components: float | None, init: Any, X: Matrix) -> int:
    """The rows of L to optimise. A share of the spectrum is known only after a full fit."""
    if not isinstance(init, str) and np.ndim(init) != 2:
        raise ValueError(
            f"init must be a name, or an array of shape (n_components, n_features); got {init!r}."
        )
    if n_components is None or is_share(n_components):
        default = min(*X.shape, _SPARSE_COMPONENTS) if sparse.issparse(X) else min(X.shape)
        return default if isinstance(init, str) else int(np.shape(init)[0])
    return int(n_components)


def resized(components: Array, n_components: int) -> Array:
    """An earlier fit's map as a start: its leading rows, and rows of zeros for any it lacks."""
    return np.pad(components[:n_components], [(0, max(0, n_components - len(components))), (0, 0)])


def starting_factor(
    init: Any, space: WorkingSpace, indicator: Matrix, n_components: int, random_state: Seed
) -> Array:
    """L in the coordinates of `space`, with at most its rank in rows.

    `indicator` has a row for each point and a column for each class.
    """
    n_rows = min(n_components, space.rank)
    if not isinstance(init, str):
        return _given_factor(init, space, n_components)
    check_option(init, "init", ("auto", "identity", "pca", "lda", "random"))
    is_sparse = sparse.issparse(space.points)
    if init == "auto":
        init = "identity" if n_rows == space.rank else "pca" if is_sparse else "lda"
    if init == "identity":
        return np.eye(n_rows, space.rank)
    if init == "random":
        return check_random_state(random_state).standard_normal((n_rows, space.rank))
    if init == "lda":
        if is_sparse:
            raise ValueError("init='lda' needs a dense X. Use init='pca' with a sparse one.")
        return _discriminants(space.points, indicator)[:n_rows]
    if not is_sparse:
        return principal_axes(space.points).T[:n_rows]
    if n_rows >= min(space.points.shape):  # Out of ARPACK's reach, and no larger than L itself.
        points = space.points.toarray()
        axes = linalg.svd(points - points.mean(axis=0), full_matrices=False)[2]
        return np.vstack([axes, np.zeros((n_rows - len(axes), space.rank))])
    return PCA(n_rows, svd_solver="arpack", random_state=0).fit(space.points).components_


def _given_factor(init: Any, space: WorkingSpace, n_components: int) -> Array:
    factor = check_vectors(init, "init")
    if factor.shape != (n_components, space.n_features) or n_components > space.n_features:
        raise ValueError(
            f"init has shape {factor.shape}; it must be (n_components, n_features) = "
            f"({n_components}, {space.n_features}), with no more rows than columns."
        )
    factor = factor.toarray() if sparse.issparse(factor) else factor
    working = space.from_features(factor)
    if linalg.norm(working, 2) <= 1e-12 * abs(space.from_features(abs(factor))).max():
        raise ValueError("init maps every row of X to the same point. Use init='auto'.")
    return lifted(working)


def resumed_factor(space: WorkingSpace, components: Array, n_rows: int) -> Array:
    """An earlier fit's map as a start with `n_rows` rows."""
    return lifted(space.from_features(resized(components, n_rows)))


def lifted(factor: Array) -> Array:
    """Of full rank: a direction of length zero has zero gradient, and would never grow."""
    _, lengths, axes = linalg.svd(factor, full_matrices=False)
    return np.maximum(lengths, 1e-3 * (lengths[0] or 1e3))[:, None] * axes


def _discriminants(points: Array, indicator: Matrix) -> Array:
    """Orthonormal rows: Fisher's directions, best first, then the principal axes of the rest.

    The covariance is shrunk, so a wide X has such directions too.
    """
    sums = indicator.T @ points
    between = sums.T @ (sums / np.maximum(indicator.sum(axis=0), 1)[:, None])
    total = points.T @ points
    total += (1e-3 + len(total) / len(points)) * np.diag(np.diag(total))
    n_fisher = min(indicator.shape[1] - 1, len(total))
    axes = linalg.qr(linalg.eigh(between, total)[1][:, ::-1])[0]
    if n_fisher < len(total):
        axes[:, n_fisher:] = axes[:, n_fisher:] @ principal_axes(points @ axes[:, n_fisher:])
    return axes.T
