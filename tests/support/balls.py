"""Independent items that are known beforehand to lie in the unit ball."""

import numpy as np


def balls(n, *, seed=0, spread=0.15, n_classes=2):
    """Each class fills a disc of radius `spread` that touches the unit circle."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    offsets = spread * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    points = (1 - spread) * np.exp(2j * np.pi * y / n_classes) + offsets
    return np.c_[points.real, points.imag], y
