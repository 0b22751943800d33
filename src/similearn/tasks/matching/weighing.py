"""Logistic regression in which more alike never means less likely, from incomplete examples."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from similearn._utils.typing import Array

from .comparisons import COMPARISONS

#: Added to a count of matches, so that none is zero.
_PRIOR_MATCHES = 1.0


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

    `known` and `usual` are the log-odds of the candidates of so many rows of each kind.
    """
    expected, found = (expit(scores).sum() + _PRIOR_MATCHES for scores in (known, usual))
    return min(float(np.log(found / n_usual * n_known / expected)), 0.0)


def fit_weights(
    features: Array, is_match: Array, is_known: Array, alpha: float
) -> tuple[Array, float]:
    """The w ≥ 0 and b of least log loss plus α‖w‖²/2, for p(match) = σ(wᵀx + b).

    A pair that is not `is_known` is an example only with probability c p(match), where c is the
    share of matches that are examples (Elkan and Noto, 2008). With few examples the likelihood
    cannot tell a small c from small probabilities. So c is the share of examples among the pairs
    that are at least as alike as the median one, which are taken to be matches.
    """
    features, is_unlisted = features.astype(float), ~is_known & ~is_match
    # Fitted weights would rank the examples above the other matches.
    scores = features @ np.maximum(features[is_match].mean(0) - features[~is_match].mean(0), 0)
    is_top = scores >= np.median(scores[is_match])
    listed = np.sum(is_top & is_match) / np.sum(is_top & (is_match | is_unlisted))
    return _fit(features, is_match, is_unlisted, listed, alpha)


def _fit(
    features: Array, is_match: Array, is_unlisted: Array, listed: float, alpha: float
) -> tuple[Array, float]:
    log_unlisted = np.log1p(-listed) if listed < 1 else -np.inf

    def objective(point: Array) -> tuple[float, Array]:
        weights, scores = point[:-1], features @ point[:-1] + point[-1]
        losses = -log_expit(np.where(is_match, scores, -scores))
        # An unlisted pair is no match, or is a match that was left out.
        left_out = scores[is_unlisted] + log_unlisted
        losses[is_unlisted] -= np.logaddexp(0, left_out)
        slopes = expit(scores) - is_match
        slopes[is_unlisted] -= expit(left_out)
        value = losses.sum() + alpha / 2 * weights @ weights
        return value, np.r_[slopes @ features + alpha * weights, slopes.sum()]

    bounds = [(0, None)] * features.shape[1] + [(-100, 100)]
    start = np.r_[np.zeros(features.shape[1]), np.log(is_match.mean())]
    point = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return point[:-1], float(point[-1])
