"""Logistic regression in which more alike never means less likely, from incomplete examples."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from similearn._utils.typing import Array

from .comparisons import COMPARISONS

#: The prior on the share of matches that are examples counts as one match of each kind.
_PRIOR_MATCHES = 1.0
_EM_STEPS = 50


def neutral_values(evidence: Array, is_match: Array) -> Array:
    """Halfway between the means of the two kinds: where a missing comparison starts."""
    means = [
        np.nansum(part, axis=0) / np.maximum(np.isfinite(part).sum(axis=0), 1)
        for part in (evidence[is_match], evidence[~is_match])
    ]
    return (means[0] + means[1]) / 2


def features_of(evidence: Array, neutral: Array) -> Array:
    """The centred comparisons; then, for each field, -1 if it is missing."""
    is_missing = np.isnan(evidence[:, : -1 : len(COMPARISONS)])
    centred = np.nan_to_num(evidence - neutral.astype(np.float32), copy=False)
    return np.hstack([centred, -is_missing.astype(np.float32)])


def prior_shift(known: Array, n_known: int, usual: Array, n_usual: int) -> float:
    """What to add to the log-odds, since rows with an example have more matches than most.

    `known` and `usual` are the log-odds of the candidates of so many rows of each kind. It is the
    EM of Saerens et al. (2002), for rare matches.
    """
    shift, expected = 0.0, (expit(known).sum() + _PRIOR_MATCHES) / n_known
    for _ in range(_EM_STEPS):
        found = (expit(usual + shift).sum() + _PRIOR_MATCHES) / n_usual
        shift = min(float(np.log(found / expected)), 0.0)
    return shift


def fit_weights(
    features: Array, is_match: Array, is_known: Array, alpha: float
) -> tuple[Array, float]:
    """The w ≥ 0 and b of least log loss plus α‖w‖²/2, for p(match) = σ(wᵀx + b).

    A pair that is not `is_known` is an example only with probability c p(match), where c, the
    share of matches that are examples, is fitted too (Elkan and Noto, 2008).
    """
    features, is_open = features.astype(float), ~is_known
    n_open_matches = np.count_nonzero(is_match & is_open) + _PRIOR_MATCHES
    is_unlisted = is_open & ~is_match

    def objective(point: Array) -> tuple[float, Array]:
        weights, intercept, listed = point[:-2], point[-2], point[-1]
        scores = features @ weights + intercept
        losses = -log_expit(np.where(is_match, scores, -scores))
        # An unlisted pair is no match, or is a match that was left out.
        left_out = scores[is_unlisted] + log_expit(-listed)
        losses[is_unlisted] -= np.logaddexp(0, left_out)
        hidden = expit(left_out)
        slopes = expit(scores) - is_match
        slopes[is_unlisted] -= hidden
        value = losses.sum() + alpha / 2 * weights @ weights
        value -= n_open_matches * log_expit(listed) + _PRIOR_MATCHES * log_expit(-listed)
        along = (hidden.sum() + _PRIOR_MATCHES) * expit(listed) - n_open_matches * expit(-listed)
        return value, np.r_[slopes @ features + alpha * weights, slopes.sum(), along]

    bounds = [(0, None)] * features.shape[1] + [(-100, 100), (-20, 20)]
    start = np.r_[np.zeros(features.shape[1]), np.log(is_match.mean()), 1.0]
    point = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return point[:-2], float(point[-2])
