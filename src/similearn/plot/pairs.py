"""A metric's values at similar and at dissimilar pairs."""

from typing import Any

import numpy as np
from sklearn.metrics import auc, roc_curve

from similearn._utils.typing import Array, Items, Seed
from similearn.constraints import Constraints, Pairs
from similearn.constraints.checks import check_supervision, require_signs
from similearn.search import sample_pairs
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric, unwrap

from ._drawing import BLUE, GREY, ORANGE, Axes, fitted_baseline, two_axes

_PAIRS_FROM_LABELS = 5000


def scores(
    model: Any,
    X: Items,
    y: Any,
    *,
    baseline: Any = None,
    random_state: Seed = 0,
    axes: Axes = None,
) -> Array:
    """On two axes: histograms of the metric's values at similar and dissimilar pairs, and the ROC.

    y is `Pairs` of both signs; labels, from which pairs are drawn; or triplets or quadruplets,
    whose closer pair counts as similar. A `baseline` model adds its ROC, and a `PairVerifier` its
    threshold.
    """
    check_supervision(X, y)
    pairs = _as_pairs(y, random_state)
    require_signs(pairs, "A ROC curve")
    metric, items = resolve_metric(model, X)
    near = closeness(metric, items, pairs.indices)
    values = near if metric.greater_is_closer else -near
    left, right = axes = two_axes(axes)
    bins = np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(values)), 5, 40)))
    for name, own, colour in (
        ("similar", pairs.similar, BLUE),
        ("dissimilar", ~pairs.similar, ORANGE),
    ):
        shares = pairs.weights[own] / pairs.weights[own].sum()
        left.hist(values[own], bins, weights=shares, color=colour, alpha=0.6, label=name)
    if np.isfinite(threshold := getattr(unwrap(model)[1], "threshold_", np.nan)):
        left.axvline(threshold, color="black", linestyle="--", label="threshold")
    left.set(
        xlabel="similarity" if metric.greater_is_closer else "distance", ylabel="share of pairs"
    )
    curves = [("learned", near, BLUE)]
    if baseline is not None:
        plain, plain_items = resolve_metric(fitted_baseline(baseline, X), X)
        curves.append(("baseline", closeness(plain, plain_items, pairs.indices), GREY))
    for name, own, colour in curves:
        rates = roc_curve(pairs.similar, own, sample_weight=pairs.weights)[:2]
        right.plot(*rates, color=colour, label=f"{name}: AUC {auc(*rates):.3f}")
    right.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    right.set(xlabel="dissimilar pairs accepted", ylabel="similar pairs accepted")
    left.legend(frameon=False)
    right.legend(frameon=False, loc="lower right")
    return axes


def _as_pairs(y: Any, random_state: Seed) -> Pairs:
    if not isinstance(y, Constraints):
        return sample_pairs(y, _PAIRS_FROM_LABELS, random_state=random_state)
    if isinstance(y, Pairs):
        return y
    indices = np.r_[y.indices[:, :2], y.indices[:, [0, 2] if y.arity == 3 else [2, 3]]]
    similar = np.repeat([True, False], y.n_constraints)
    return Pairs(indices, similar, n_samples=len(y), weights=np.tile(y.weights, 2))
