"""Latent semantic analysis: the leading singular vectors of the rows, as a start of low rank."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd, safe_sparse_dot

from similearn._utils.typing import Array, Matrix

from ._embedding import fix_signs
from ._reduction import is_share


def check_rank(n_components: Any, name: str) -> None:
    if is_share(n_components):
        raise ValueError(
            f"{name} fixes its rank before it learns, so n_components must be a whole number, "
            f"not a share; got {n_components!r}."
        )


def singular_axes(points: Matrix, rank: int) -> tuple[Array, Array]:
    """Up to `rank` of the largest singular values above zero, and their right vectors as rows."""
    n_rows, width = points.shape
    if min(n_rows, width) > 3 * rank:
        _, values, axes = randomized_svd(points, rank, n_iter=4, random_state=0)
    else:
        tall = points if width <= n_rows else points.T
        squares, vectors = linalg.eigh(safe_sparse_dot(tall.T, tall, dense_output=True))
        values, vectors = np.sqrt(abs(squares[::-1][:rank])), vectors[:, ::-1][:, :rank]
        axes = vectors.T if width <= n_rows else (tall @ vectors / np.where(values, values, 1)).T
    kept = values > 1e-6 * values[0]
    return values[kept], fix_signs(axes[kept])
