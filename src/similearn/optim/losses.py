"""Losses as functions of a vector. Each returns its entries and their derivatives."""

from collections.abc import Callable

import numpy as np

from similearn._utils.typing import Array

Loss = Callable[[Array], tuple[Array, Array]]
LARGEST_EXPONENT = 30


def rounded_hinge(excess: Array, width: float) -> tuple[Array, Array]:
    """max(0, excess), with the corner replaced by a parabola over ±`width`."""
    slopes = np.clip(0.5 + excess / (2 * width), 0, 1)
    return slopes * (excess + width * (1 - slopes)), slopes


def burg_divergence(ratios: Array) -> tuple[Array, Array]:
    """t - log t - 1: the LogDet divergence of a positive number t from 1."""
    return ratios - np.log(ratios) - 1, 1 - 1 / ratios


def hinge(excess: Array) -> tuple[Array, Array]:
    return np.maximum(excess, 0), (excess > 0).astype(np.float64)


def smooth_hinge(excess: Array) -> tuple[Array, Array]:
    """Zero up to 0, then excess² / 2 up to 1, then excess - 1/2."""
    return rounded_hinge(excess - 0.5, 0.5)


def squared_hinge(excess: Array) -> tuple[Array, Array]:
    positive = np.maximum(excess, 0)
    return positive**2, 2 * positive


def logistic(excess: Array) -> tuple[Array, Array]:
    """log(1 + exp(excess))."""
    tail = np.exp(-np.minimum(abs(excess), 700))
    return np.maximum(excess, 0) + np.log1p(tail), np.where(excess > 0, 1, tail) / (1 + tail)


def exponential(excess: Array) -> tuple[Array, Array]:
    """exp(excess). Past `LARGEST_EXPONENT` it follows its tangent, and cannot overflow."""
    slopes = np.exp(np.clip(excess, -700, LARGEST_EXPONENT))
    return slopes * (1 + np.maximum(excess - LARGEST_EXPONENT, 0)), slopes


#: The losses of a constraint that falls short of its margin by `excess`.
MARGIN_LOSSES: dict[str, Loss] = {
    loss.__name__: loss for loss in (hinge, smooth_hinge, squared_hinge, logistic, exponential)
}


def minus_distance(levels: Array) -> tuple[Array, Array]:
    """-d for dissimilar pairs, whose levels are -d². At zero, the slope is steep but finite."""
    distances = np.sqrt(np.maximum(-levels, 1e-30 * -levels.min() or 1e-300))
    return -distances, 0.5 / distances
