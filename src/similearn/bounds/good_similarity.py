"""(ε, γ, τ)-goodness, and the landmarks that it asks for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.items import check_rows, count
from similearn._utils.memory import check_memory
from similearn._utils.one_vs_rest import class_signs
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_real
from similearn.metrics import Bounded, Cosine, Mapped, Metric, RBFKernel
from similearn.metrics.bounded import bounded_like
from similearn.search.listed import check_items
from similearn.search.resolve import resolve_metric, unwrap

from .sample import Sample
from .theorem import check_delta

_MARGINS = np.arange(1, 201) / 200
_UNIT_SAMPLE = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class Goodness:
    """How good a similarity is on a sample, at each margin. It is an estimate, not a bound.

    With more than two classes, each is set against the rest, and `epsilon`, `hinge`, `tau` and
    `item_margins` have a leading axis over `classes`.

    Attributes
    ----------
    margins : array of shape (n_margins,)
        γ.
    epsilon : array of shape (n_margins,)
        The share of items with y·g(x) < γ: the ε of definition 8.27.
    hinge : array of shape (n_margins,)
        The mean of [1 - y·g(x)/γ]₊: the ε that theorem 8.28 needs.
    tau : float
        The share of reasonable points.
    item_margins : array of shape (n_labelled,)
        y·g(x).
    classes : array
    scaling : str
        How the metric became a similarity in [-1, 1].
    """

    margins: Array
    epsilon: Array
    hinge: Array
    tau: Any
    item_margins: Array
    classes: Array
    scaling: str

    def __str__(self) -> str:
        names = [f"{label!r} against the rest: " for label in self.classes.tolist()]
        names = names if len(names) > 2 else [""]
        lines = [f"Goodness on {self.item_margins.shape[-1]:,} items. {self.scaling}"]
        for name, own, tau in zip(
            names, np.atleast_2d(self.item_margins), np.atleast_1d(self.tau), strict=True
        ):
            reached = np.quantile(own, 0.1, method="lower")
            lines.append(
                f"{name}{np.mean(own > 0):.1%} of the items have a positive margin"
                + (f", and 90% one of {reached:.3g} or more" if reached > 0 else "")
                + f" (τ = {tau:.3g})."
            )
        return "\n".join(lines)


def goodness(
    model: Any,
    X: Items,
    y: Any,
    *,
    margins: Any = None,
    reasonable: Any = "balanced",
    sample_info: Items = None,
) -> Goodness:
    """The (ε, γ, τ)-goodness of any similarity, as a curve over γ.

    An item's margin is y·g(x), where g(x) is the mean of y'·S(x, x') over the reasonable points
    other than itself (Bellet, Habrard and Sebban, *Metric Learning*, 2015, definition 8.27).

    S must lie in [-1, 1]. A distance d becomes 2 exp(-d / median d) - 1, and a similarity that
    exceeds 1 on the sample is divided by its largest size. To choose otherwise, pass a
    `metrics.Bounded`.

    Parameters
    ----------
    model : metric object, fitted learner or fitted pipeline
        A classifier with a similarity for each class is judged by that class's own.
    X : collection of items
        Held-out items, unless the model's flattery of its training items is of no concern.
    y : labels
    margins : array of positive numbers, optional
        By default 200 from 0.005 to 1.
    reasonable : "balanced", "all", or rows of X, default="balanced"
        "balanced" thins the larger side at random, in expectation, so that both weigh the same.
        Otherwise g mostly reflects which side is larger. Rows are a mask or row numbers.
    sample_info : sequence of length n_samples, optional
        Side information for each item, for metrics that need it.

    Returns
    -------
    Goodness

    Examples
    --------
    >>> X = [[1.0, 0.0], [2.0, 0.0], [0.0, 1.0], [0.0, 3.0]]
    >>> goodness(Cosine(), X, [0, 0, 1, 1], margins=[0.25, 0.75]).epsilon
    array([0., 1.])
    """
    margins = _MARGINS.copy() if margins is None else np.array(margins, float, ndmin=1)
    if margins.ndim != 1 or not (np.isfinite(margins) & (margins > 0)).all():
        raise ValueError("margins must be a list of positive numbers.")
    (metric, X), last = resolve_metric(model, X), unwrap(model)[1]
    sample = Sample.of(check_items(metric, X), y, last, sample_info)
    sample.labels.require_contrast()
    classes = sample.labels.classes
    check_memory(
        48 * len(classes) * len(sample), f"Goodness for {len(classes)} classes", "Use fewer items"
    )
    signs = class_signs(sample.labels.codes, len(classes))
    chances = _chances(reasonable, signs, sample.rows, count(X))

    metrics = [metric]
    if isinstance(getattr(last, "similarity_", None), Metric):
        metrics = [last.similarity_]
    elif hasattr(last, "metrics_") and np.array_equal(getattr(last, "classes_", ()), classes):
        metrics = last.metrics_
    problems = zip(metrics, *(np.split(a, len(metrics)) for a in (signs, chances)), strict=True)
    parts, scalings = zip(*(_item_margins(sample, *problem) for problem in problems), strict=True)

    own = np.vstack(parts)
    curves = {
        "epsilon": np.array([np.mean(own < gamma, axis=1) for gamma in margins]).T,
        "hinge": np.array([np.maximum(1 - own / gamma, 0).mean(axis=1) for gamma in margins]).T,
        "tau": chances.mean(axis=1),
        "item_margins": own,
    }
    return Goodness(
        margins=margins,
        classes=classes,
        scaling=" ".join(dict.fromkeys(scalings)),
        **{name: rows[0] if len(own) == 1 else rows for name, rows in curves.items()},
    )


def landmark_count(*, margin: float, tau: float, excess: float, delta: float) -> int:
    """The landmarks that theorem 8.28 asks for: (2/τ)·ln(2/δ)·(1 + 16/(ε₁γ)²).

    Let a similarity be (ε, γ, τ)-good in hinge loss (`Goodness.hinge`, which Bellet, Habrard and
    Sebban, *Metric Learning*, 2015, use here but do not define). With this many random landmarks,
    but for a chance δ, some classifier with ‖α‖₁ ≤ 1/γ has a hinge risk of at most ε + ε₁. That
    says nothing of a fitted one, and far fewer landmarks do in practice.

    Parameters
    ----------
    margin, tau, excess : float
        γ, τ and ε₁.
    delta : float
        At most γε₁/4.

    Examples
    --------
    >>> landmark_count(margin=0.1, tau=1.0, excess=0.1, delta=0.0025)
    2139090
    """
    check_real(tau, "tau", 0, 1, closed="right")
    product = check_real(margin, "margin", 0, 1, closed="right") * check_real(
        excess, "excess", closed="neither"
    )
    if check_delta(delta) > product / 4 * (1 + 1e-12):
        raise ValueError(
            f"The theorem needs delta ≤ margin · excess / 4 = {product / 4:.3g}. Lower delta."
        )
    return math.ceil(2 / tau * math.log(2 / delta) * (1 + 16 / product**2))


def is_bounded(metric: Metric) -> bool:
    """Whether the values are known to lie in [-1, 1] for all items."""
    if isinstance(metric, Mapped):
        return is_bounded(metric.metric)
    return isinstance(metric, Bounded | Cosine | RBFKernel)


def _chances(reasonable: Any, signs: Array, rows: Array, n_rows: int) -> Array:
    """The chance that each item is reasonable, for each problem."""
    if not isinstance(reasonable, str):
        chosen = np.isin(rows, check_rows(reasonable, n_rows))
        if chosen.sum() < 2:
            raise ValueError("reasonable must hold two labelled rows or more.")
        return np.broadcast_to(chosen.astype(float), signs.shape)
    check_option(reasonable, "reasonable", ("balanced", "all"))
    if reasonable == "all":
        return np.ones(signs.shape)
    positives = np.sum(signs > 0, axis=1, keepdims=True)
    side_sizes = np.where(signs > 0, positives, signs.shape[1] - positives)
    return side_sizes.min(axis=1, keepdims=True) / side_sizes


def _item_margins(
    sample: Sample, metric: Metric, signs: Array, chances: Array
) -> tuple[Array, str]:
    """y·g(x) for each problem and item, and how the metric was brought into [-1, 1]."""
    scaling = "The similarity was used as it is."
    if not metric.greater_is_closer:
        some = np.random.default_rng(0).permutation(len(sample))[:_UNIT_SAMPLE]
        metric = bounded_like(metric, np.vstack([v for _, v in sample.part(some).blocks(metric)]))
        scaling = f"The distance d became 2 exp(-d / {metric.unit:.3g}) - 1."
    sums, largest = np.empty(signs.shape), 1.0
    for block, values in sample.blocks(metric):
        largest = max(largest, abs(values).max())
        np.fill_diagonal(values[:, block], 0)
        sums[:, block] = (signs * chances) @ values.T
    if largest > 1 + 1e-9:
        scaling = f"The similarity was divided by {largest:.3g}."
    others = chances.sum(axis=1, keepdims=True) - chances
    return signs * sums / (others * largest), scaling
