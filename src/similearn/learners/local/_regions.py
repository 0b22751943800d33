"""Cutting the space into regions, each of which gets a metric or some bases."""

import numpy as np
from sklearn.cluster import KMeans

from similearn._utils.parallel import openmp
from similearn._utils.silence import ignoring_warnings
from similearn._utils.typing import Array, Seed


def kmeans_regions(points: Array, n_regions: int, random_state: Seed) -> Array:
    """Each row's cluster, of up to `n_regions`, none of them empty."""
    # In order of length, so that the order of the rows does not matter.
    order = np.argsort(np.einsum("ij,ij->i", points, points).round(10), kind="stable")
    model = KMeans(min(n_regions, len(points)), n_init=1, random_state=random_state)
    # Its rounding depends on the number of threads.
    with openmp().limit(limits=1), ignoring_warnings("Number of distinct clusters"):
        model.fit(points[order])
    return np.unique(model.labels_, return_inverse=True)[1][np.argsort(order)]
