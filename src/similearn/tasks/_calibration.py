"""From the closeness of labelled pairs to a threshold and to probabilities."""

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from similearn._utils.typing import Array

STRATEGIES = ("accuracy", "f_beta", "tpr", "fpr")


def choose_threshold(
    closeness: Array, similar: Array, weights: Array, strategy: str, beta: float, rate: float
) -> float:
    """The closeness from which to say "same": midway between two observed values, or infinite.

    Only cuts between distinct values are tried, so tied pairs move together.
    """
    fpr, tpr, cuts = roc_curve(similar, closeness, sample_weight=weights, drop_intermediate=False)
    positives, negatives = weights[similar].sum(), weights[~similar].sum()
    hits, false_alarms = tpr * positives, fpr * negatives
    if strategy == "accuracy":
        merit = hits - false_alarms
    elif strategy == "f_beta":
        merit = hits / (beta**2 * positives + hits + false_alarms)
    elif strategy == "tpr":  # The fewest false alarms that reach the rate, then the most hits.
        merit = np.where(fpr == fpr[np.argmax(tpr >= rate - 1e-12)], tpr, -1)
    else:
        merit = np.where(fpr <= rate + 1e-12, tpr, -1)
    best = int(np.argmax(merit))
    if best == 0:
        return np.inf
    if best == len(cuts) - 1:
        return -np.inf
    middle = cuts[best] / 2 + cuts[best + 1] / 2
    return float(middle if middle > cuts[best + 1] else cuts[best])


def fit_sigmoid(closeness: Array, similar: Array, weights: Array) -> Array:
    """The centre, slope and intercept of Platt's sigmoid.

    His softened targets keep the slope finite when the pairs are separable.
    """
    centre, spread = closeness.mean(), closeness.std() or 1.0
    n_similar, n_dissimilar = similar.sum(), (~similar).sum()
    targets = np.where(similar, (n_similar + 1) / (n_similar + 2), 1 / (n_dissimilar + 2))
    model = LogisticRegression(C=1e8, tol=1e-8, max_iter=1000).fit(
        np.tile((closeness - centre) / spread, 2)[:, None],
        np.repeat([1, 0], len(closeness)),
        sample_weight=np.r_[weights * targets, weights * (1 - targets)] / weights.mean(),
    )
    return np.array([centre, model.coef_.item() / spread, model.intercept_.item()])


def fit_isotonic(closeness: Array, similar: Array, weights: Array) -> Array:
    """Two rows, closeness and probability, to interpolate between."""
    centre, spread = closeness.mean(), closeness.std() or 1.0
    model = IsotonicRegression().fit((closeness - centre) / spread, similar, sample_weight=weights)
    return np.array([centre + spread * model.X_thresholds_, model.y_thresholds_])
