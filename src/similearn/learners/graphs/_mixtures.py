"""Gaussian mixtures of the features in each kind of edit: their start, and their M-step."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans

from similearn._utils.parallel import openmp
from similearn._utils.typing import Array, Seed
from similearn.metrics.graphs.mixture import Gaussians

#: The variance that an edit adds to a standardised feature, before any data.
_JITTER = 0.1


def starts(points: Array, n_parts: int, random_state: Seed) -> list[Gaussians]:
    """For deletions, insertions and substitutions: clusters of the points, a little blurred."""
    width = points.shape[1]
    if not points.size:
        sizes = width, width, 2 * width
        return [Gaussians([1], np.zeros((1, size)), np.eye(size)[None]) for size in sizes]
    n_parts = min(n_parts, len(np.unique(points, axis=0)))
    with openmp().limit(limits=1):  # Its sums depend on the number of threads.
        clusters = KMeans(n_parts, n_init=1, random_state=random_state).fit(points)
    centres, blur = clusters.cluster_centers_, _JITTER * np.eye(width)
    offsets = points - centres[clusters.labels_]
    within, weights = offsets.T @ offsets / len(points), np.full(n_parts, 1 / n_parts)
    alone = Gaussians(weights, centres, [within + blur] * n_parts)
    both = np.block([[within + blur, within], [within, within + blur]])
    return [alone, alone, Gaussians(weights, np.tile(centres, 2), [both] * n_parts)]


def moments(mixture: Gaussians, points: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Of each part's share of the weighted points, about its mean: of order 0, 1 and 2."""
    shares = weights[:, None] * softmax(mixture.log_parts(points), axis=1)
    sums, scatters = np.empty(mixture.means.shape), np.empty(mixture.covariances.shape)
    for part, mean in enumerate(mixture.means):
        weighted = shares[:, part, None] * (points - mean)
        sums[part], scatters[part] = weighted.sum(axis=0), weighted.T @ (points - mean)
    return shares.sum(axis=0), sums, scatters


def updated(
    mixture: Gaussians, found: Sequence[Array], prior: Gaussians, strength: float
) -> Gaussians:
    """One step of EM, from the `moments`. Each part also gets `strength` points of its prior's.

    Those put a floor under the variances.
    """
    totals = found[0] + strength
    shifts = (found[1] + strength * (prior.means - mixture.means)) / totals[:, None]
    scatters = (found[2] + strength * _prior_scatters(prior, mixture.means)) / totals[:, None, None]
    covariances = scatters - shifts[:, :, None] * shifts[:, None, :]
    return Gaussians(totals / totals.sum(), mixture.means + shifts, covariances)


def divergence(mixture: Gaussians, prior: Gaussians) -> float:
    """What the prior's points lose in log-likelihood under the mixture, one to each part."""

    def expected_log(own: Gaussians) -> float:
        spreads = own.whiteners @ _prior_scatters(prior, own.means) * own.whiteners
        return float(own.offsets.sum() - spreads.sum())

    return expected_log(prior) - expected_log(mixture)


def _prior_scatters(prior: Gaussians, means: Array) -> Array:
    gaps = prior.means - means
    return prior.covariances + gaps[:, :, None] * gaps[:, None, :]
