"""For how many training tuples the loss provably varies little, when the items move a little."""

import numpy as np

from similearn._utils.typing import Array

from .pair_metric import PairMetric

# The values of ω that are tried, as shares of the most that any loss can vary.
_LEVELS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4])


def steady_shares(fit: PairMetric, diameters: Array) -> tuple[Array, Array]:
    """For each diameter, an ω and the share p of all nʳ tuples that vary by at most ω.

    Of the ω tried, it is the one with the least pω + (1 - p)L.
    """
    norm = float(np.linalg.norm(fit.matrix, 2))
    moves = np.array([fit.space.move(diameter) for diameter in diameters])
    loss_range = fit.loss.loss_range(norm)
    worst = np.minimum(fit.loss.slope(norm) * moves, loss_range)
    levels = worst[:, None] * _LEVELS

    def limits(farness: Array, move: float) -> tuple[Array, Array, Array]:
        """The scores, and the least and most they can become when both items move."""
        if fit.loss.form == "mahalanobis":
            step, low, high = 2 * move * norm**0.5, 0.0, 2 * fit.loss.radius * norm**0.5
        else:
            high = fit.loss.radius**2 * norm
            step, low = 2 * move * fit.loss.radius * norm, -high
        least, most = np.maximum(farness - step, low), np.minimum(farness + step, high)
        return fit.score(farness), fit.score(least), fit.score(most)

    def unsteady_pairs(farness: Array, similar: Array) -> Array:
        counts = np.empty(levels.shape)
        for row, move in enumerate(moves):
            now, one, other = (fit.pair_losses(s, similar) for s in limits(farness, move))
            variation = np.maximum(abs(one - now), abs(other - now))
            counts[row] = [np.count_nonzero(variation > level) for level in levels[row]]
        return counts

    def unsteady_triplets(near: Array, far: Array) -> Array:
        counts = np.empty(levels.shape)
        for row, move in enumerate(moves):
            (_, _, near_most), (_, far_least, _) = sides = limits(near, move), limits(far, move)
            near_swing, far_swing = (np.maximum(s - least, most - s) for s, least, most in sides)
            # Steady if the hinge's argument swings by at most ω, or if the loss stays below ω.
            level = levels[row, :, None]
            may_exceed = far_least.searchsorted(fit.loss.margin + near_most - level)
            counts[row] = np.sum(may_exceed * (near_swing + far_swing.max() > level), axis=1)
        return counts

    if fit.loss.tuples == "pairs":
        unsteady = fit.sample.pair_mean(fit.metric, unsteady_pairs, repeats=True)
    else:
        unsteady = fit.sample.triplet_mean(fit.metric, unsteady_triplets, repeats=True)
    levels, shares = np.c_[levels, worst], np.c_[1 - unsteady, np.ones(len(worst))]
    best = np.arange(len(worst)), (shares * levels + (1 - shares) * loss_range).argmin(axis=1)
    return levels[best], shares[best]
