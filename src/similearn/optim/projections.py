"""Projections, and the proximal maps of the norms that make M sparse."""

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array


def psd_factor(matrix: Array) -> Array:
    """A square L such that LᵀL is the positive semi-definite matrix nearest a symmetric one.

    A column of zeros stays exactly zero.
    """
    eigenvalues, axes = linalg.eigh(matrix, driver="evd")
    return (axes * np.sqrt(np.maximum(eigenvalues, 0))).T * matrix.any(axis=0)


def triangular_factor(factor: Array) -> Array:
    """Another L with the same LᵀL and no more rows than columns; also for a stack."""
    return np.asarray(np.linalg.qr(factor, mode="r"))


def onto_simplex(vector: Array) -> Array:
    """The nearest non-negative vector that sums to 1; of a matrix, row by row."""
    vector = vector - vector.max(axis=-1, keepdims=True)
    falling = np.sort(vector)[..., ::-1]
    levels = (np.cumsum(falling, axis=-1) - 1) / np.arange(1, vector.shape[-1] + 1)
    # The levels rise for as long as the entries stay above them.
    return np.maximum(vector - levels.max(axis=-1, keepdims=True), 0)


def shrink_entries(matrix: Array, amount: float) -> Array:
    """The proximal map of `amount` · Σ |Mᵢⱼ|."""
    return matrix - np.clip(matrix, -amount, amount)


def shrink_rows(matrix: Array, amount: float) -> Array:
    """The proximal map of `amount` · Σᵢ ‖row i‖."""
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix * (1 - amount / np.maximum(lengths, amount))


def shrink_whole(matrix: Array, amount: float) -> Array:
    """The proximal map of `amount` times the Frobenius norm."""
    return shrink_rows(matrix.reshape(1, -1), amount).reshape(matrix.shape)


def shrink_singular_values(matrix: Array, amount: float) -> Array:
    """The proximal map of `amount` times the trace norm."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return (left * np.maximum(values - amount, 0)) @ right
