"""The leading eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array


def positive_eigenpairs(
    product: Callable[[Array], Array], width: int, count: int, floor: float
) -> tuple[Array, Array]:
    """Up to `count` of the largest eigenvalues, falling, and their vectors as columns.

    `product` multiplies a block of columns. Eigenvalues up to `floor` times the largest, and so
    all that are not positive, are left out.
    """
    count = min(count, width)
    check_memory(
        8 * width * (5 * count + 20),
        f"Finding {count} directions among {width} features",
        "Ask for fewer, or reduce the features with PCA",
    )
    if width <= 2 * count + 20:  # Lanczos would hold a basis as large as the matrix.
        values, vectors = linalg.eigh(product(np.eye(width)), driver="evd")
        size = abs(values).max()
    else:
        start = np.random.default_rng(0).normal(size=(width, 1))
        image = product(start)
        if not image.any():
            return np.zeros(0), np.zeros((width, 0))
        size = np.linalg.norm(product(image / np.linalg.norm(image)))
        # ARPACK's tolerance is relative to each eigenvalue, so those at zero are moved off it.
        shifted = LinearOperator(
            (width, width),
            lambda v: product(v.reshape(-1, 1)).ravel() / size + v.ravel(),
            dtype=np.float64,
        )
        values, vectors = eigsh(shifted, count, which="LA", v0=start.ravel(), tol=1e-10)
        values = (values - 1) * size
    order = np.argsort(-values, kind="stable")[:count]
    order = order[values[order] > max(floor * values.max(), 1e-13 * size)]
    return values[order], vectors[:, order]
