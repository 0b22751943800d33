"""Losses as functions of a vector. Each returns its entries and their derivatives."""

import numpy as np

from similearn._utils.typing import Array


def rounded_hinge(excess: Array, width: float) -> tuple[Array, Array]:
    """max(0, excess), with the corner replaced by a parabola over ±`width`."""
    slopes = np.clip(0.5 + excess / (2 * width), 0, 1)
    return slopes * (excess + width * (1 - slopes)), slopes


def burg_divergence(ratios: Array) -> tuple[Array, Array]:
    """t - log t - 1: the LogDet divergence of a positive number t from 1."""
    return ratios - np.log(ratios) - 1, 1 - 1 / ratios
