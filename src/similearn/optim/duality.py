"""Lower bounds that certify how close a Mahalanobis metric is to the optimum."""

import numpy as np

from similearn._utils.typing import Array


def lower_bound(offset: float, slope: Array, linear: Array, alpha: float) -> float:
    """A bound from below on the minimum over M ⪰ 0 of ⟨linear, M⟩ + loss(M) + α D_ld(M, I).

    The loss is non-negative and at least `offset` + ⟨`slope`, M⟩, as a tangent of a convex loss
    is. So it is at least t times that for any t in [0, 1], and with the loss replaced thus the
    minimum is t·offset + α log det(I + (linear + t·slope) / α). This returns the best such bound.
    For a stack of matrices M, `slope` and `linear` are stacks, and the terms are summed over them.
    """
    base = linear + alpha * np.eye(linear.shape[-1])
    scales, axes = np.linalg.eigh(base)
    if scales.min() <= 1e-12 * scales.max():
        return 0.0
    whitener = axes / np.sqrt(scales[..., None, :])
    growth = np.linalg.eigvalsh(whitener.mT @ slope @ whitener)
    # Past this t the matrix is indefinite and the minimum is -∞.
    low, high = 0.0, 1 / max(1.0, -growth.min())
    if alpha == 0:
        return max(0.0, high * offset)
    for _ in range(40):
        t = (low + high) / 2
        rising = offset + alpha * np.sum(growth / (1 + t * growth)) > 0
        low, high = (t, high) if rising else (low, t)
    return float(low * offset + alpha * np.sum(np.log(scales / alpha) + np.log1p(low * growth)))
