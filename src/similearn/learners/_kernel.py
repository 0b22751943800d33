"""The `kernel` and `landmarks` parameters of a learner that works on kernel PCA features."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from similearn._utils.items import count, take
from similearn._utils.typing import Items, Seed
from similearn._utils.validation import check_count
from similearn.metrics import Euclidean, KernelPCAMap, Metric, RBFKernel
from similearn.metrics.kernel_pca import check_kernel

from ._scaling import require_variation


def takes_vectors(kernel: Any) -> bool:
    """Also refuses what is no kernel, before X is blamed for not being vectors."""
    if kernel is None or (isinstance(kernel, str) and kernel == "rbf"):
        return True
    return check_kernel(kernel).input_kind == "vector"


def kernel_map(
    kernel: Any, items: Items, n_landmarks: Any, random_state: Seed, *, centre: bool
) -> KernelPCAMap:
    """Exact up to `n_landmarks` items, and beyond that on a sample of them.

    `kernel` is a metric object, or "rbf" for a Gaussian as wide as the median distance.
    """
    landmarks = draw_landmarks(items, n_landmarks, random_state)
    return KernelPCAMap.spanning(resolve_kernel(kernel, landmarks), landmarks, centre=centre)


def draw_landmarks(items: Items, n_landmarks: Any, random_state: Seed) -> Items:
    if count(items) <= check_count(n_landmarks, "landmarks"):
        return items
    rows = check_random_state(random_state).choice(count(items), n_landmarks, replace=False)
    return take(items, np.sort(rows))


def resolve_kernel(kernel: Any, landmarks: Items) -> Metric:
    if not isinstance(kernel, str):
        return kernel
    distances = Euclidean().pairwise(landmarks)
    require_variation(distances.any())
    return RBFKernel(float(np.median(distances[distances > 0])) / np.sqrt(2))
