"""Penalties on a factor L, where M = LᵀL. Each returns its value and its gradient in L."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from similearn._utils.typing import Array


def logdet_divergence(factor: Array) -> tuple[float, Array]:
    """tr M - log det M - d, the LogDet divergence (4.7) from the identity.

    For a rectangular L it is taken within the range of M. For another prior, whiten by it first.
    """
    gram = factor @ factor.T
    cholesky, singular = dpotrf(gram, lower=True)
    if singular:
        return np.inf, factor
    value = np.trace(gram) - 2 * np.log(np.diag(cholesky)).sum() - len(factor)
    return float(value), 2 * (factor - dpotrs(cholesky, factor, lower=True)[0])


def squared_frobenius(factor: Array, centre: Array) -> tuple[float, Array]:
    """‖L - centre‖²."""
    offset = factor - centre
    return float(np.vdot(offset, offset)), 2 * offset
