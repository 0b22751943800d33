"""Training-sample bounds for the fitted classifiers.

With several classes, a wrong prediction means a wrong sign in one of the problems at least. So
the bounds of the C problems are summed, each at δ/C.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.one_vs_rest import class_signs
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count
from similearn.learners.classifiers.guo_ying import GuoYing
from similearn.learners.classifiers.jsl import JSL
from similearn.learners.classifiers.sllc import SLLC
from similearn.metrics.maps import largest_entries, row_lengths
from similearn.tasks import SimilarityClassifier

from .certificate import Certificate
from .classifier_theorems import RISKS, JSLBound, LandmarkBound, SLLCBound
from .fitted import Fitted, check_minimiser_norm
from .good_similarity import is_bounded
from .hinge_loss import minimiser_norm
from .overlap import has_seen, overlaps
from .rademacher_average import RademacherBound, estimate_average
from .theorem import Theorem, UnionBound, at_fitted_norm, check_delta


def sllc(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    method: str = "uniform",
    loss: str = "ramp",
    n_settings: int = 1,
) -> Certificate:
    """Bound SLLC's error rate, or its hinge risk, from its training sample: see `SLLCBound`.

    Parameters
    ----------
    model : fitted SLLC
        For a certificate it needs a declared `radius`, and no kernel.
    X, y : items and labels
        The training sample.
    delta : float, default=0.05
        The chance that the bound fails.
    method : {"uniform", "stability"}, default="uniform"
        "uniform" uses the fitted ‖Mμ‖, and is nearly always tighter. "stability" needs a model
        with `disjoint=True`, and checks that X and y are what it was fitted on.
    loss : {"ramp", "hinge"}, default="ramp"
        "ramp" bounds the error rate, and "hinge" the hinge risk.
    n_settings : int, default=1
        Among how many settings, all listed beforehand, this one was chosen. The candidates of a
        scikit-learn search around the model are counted without being told.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "sllc", (SLLC,), n_settings)
    model, radius = fitted.model, _radius(fitted, fitted.sample.items)
    theorem = SLLCBound(
        alpha=model.alpha_, margin=model.margin, method=method, loss=loss, radius=radius
    )
    if method == "uniform":
        norms = model.margin * np.linalg.norm(model.coef_, axis=1) / radius
        parts = _at_norms(
            lambda norm: replace(theorem, max_norm=norm), norms, theorem._norm_limit, fitted, delta
        )
        return _certificate(fitted, parts, _margins(fitted), loss, delta)

    if not model.disjoint:
        raise ValueError(
            "Stability fails when the reasonable points are part of the sample. Fit with "
            "disjoint=True and a reasonable_share below 1, or use method='uniform'."
        )
    scored = np.flatnonzero(~np.isin(fitted.sample.rows, model.reasonable_rows_))
    margins, gap = _margins(fitted)[:, scored], max(model.duality_gap_, 0.0)
    hinge = np.maximum(1 - margins, 0).mean() if len(scored) else np.inf
    fitted.check_objective(hinge + model.alpha_ * np.mean(model.norm_**2))
    # The gap is a mean over the problems. By concavity it serves for each in a sum of roots.
    check_minimiser_norm(model.norm_.max(), theorem._norm_limit, gap * len(margins), model.alpha_)
    return _certificate(fitted, [replace(theorem, gap=gap)] * len(margins), margins, loss, delta)


def jsl(
    model: Any, X: Items, y: Any, delta: float = 0.05, *, loss: str = "ramp", n_settings: int = 1
) -> Certificate:
    """Bound JSL's error rate, or its hinge risk, from its training sample: see `JSLBound`.

    It is vacuous at the small margins that classify best, so report `certify` beside it.

    Parameters
    ----------
    model : fitted JSL
        For a certificate it needs a declared `radius`, and with "rbf" a `sigma`.
    X, y : items and labels
        The training sample. Only the labelled rows count.
    delta, loss, n_settings
        As for `sllc`.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "jsl", (JSL,), n_settings)
    norms = abs(fitted.model.coef_).sum(axis=1)
    parts = _at_norms(_jsl_theorems(fitted, loss), norms, 1 / fitted.model.margin_, fitted, delta)
    return _certificate(fitted, parts, _margins(fitted), loss, delta)


def jsl_robustness(fitted: Fitted, delta: float, diameter: float | None) -> Certificate:
    """The cells do not depend on the model, so its own ‖α‖₁ may be used at no cost."""
    theorem_at = _jsl_theorems(fitted, "hinge")
    norms = np.maximum(abs(fitted.model.coef_).sum(axis=1), np.finfo(float).eps)
    parts = [theorem_at(norm).robustness(diameter=diameter) for norm in norms]
    return _certificate(fitted, parts, _margins(fitted), "hinge", delta, RISKS["hinge"].quantity)


def rademacher(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    of: str = "classifier",
    estimated: bool = False,
    n_draws: int = 1000,
    random_state: Seed = 0,
    n_settings: int = 1,
) -> Certificate:
    """Bound GuoYing's hinge risk from its training sample: see `RademacherBound`.

    Parameters
    ----------
    model : fitted GuoYing
        For a certificate it needs a declared `radius`.
    X, y : items and labels
        The training sample.
    of : {"classifier", "similarity"}, default="classifier"
        Theorem 8.39 or 8.35. To state both at once, set `n_settings=2`.
    estimated : bool, default=False
        Measure the Rademacher average by Monte Carlo. Half of δ then goes to a term for the error
        of that, so the result is still a certificate. It gains where most items are well inside
        the ball, and with the sparse norms.
    n_draws : int, default=1000
    random_state : int, RandomState or None, default=0
    delta, n_settings
        As for `sllc`.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "rademacher", (GuoYing,), n_settings)
    model, items = fitted.model, fitted.sample.items
    points, radius = model.metrics_[0].features(items), _radius(fitted, items)
    theorem = RademacherBound(
        max_norm=minimiser_norm(1.0, model.alpha_, model.penalty),
        margin=model.margin,
        of=of,
        norm=model.penalty,
        n_features=points.shape[1],
        radius=radius,
        max_entry=None if model.radius else _radius(fitted, items, entries=True),
    )
    if estimated:
        share = check_delta(delta) / (2 * fitted.n_settings)
        draws = check_count(n_draws, "n_draws")
        average, error = estimate_average(points, theorem, share, draws, random_state)
        theorem = replace(theorem, average=average, average_error=error)
        fitted = replace(fitted, n_settings=2 * fitted.n_settings)
    if of == "classifier":
        # f is unchanged if M is scaled so that ‖α‖₁ is exactly 1/γ.
        norms, margins = model.norm_ * abs(model.coef_).sum(axis=1) * model.margin, _margins(fitted)
    else:
        norms, margins = model.norm_, _signs(fitted)
        for row, metric in zip(margins, model.metrics_, strict=True):
            mean = (row @ points)[None] / len(row)
            row *= metric.metric.pairwise(points, mean)[:, 0] / model.margin
    parts = _at_norms(
        lambda norm: replace(theorem, max_norm=norm), norms, theorem.max_norm, fitted, delta
    )
    return _certificate(fitted, parts, margins, "hinge", delta)


def similarity_classifier(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    loss: str = "ramp",
    sample_info: Items = None,
    n_settings: int = 1,
) -> Certificate:
    """Bound a SimilarityClassifier's error rate, or its hinge risk: see `LandmarkBound`.

    Parameters
    ----------
    model : fitted SimilarityClassifier
        For a certificate it needs `scale=None`, a metric object that is a distance or is known to
        lie in [-1, 1], and landmarks that are not among the labelled items.
    X, y : items and labels
        The training sample. Only the labelled rows count.
    sample_info : sequence of length n_samples, optional
        Side information for each item, for metrics that need it.
    delta, loss, n_settings
        As for `sllc`.

    Returns
    -------
    Certificate
    """
    covered = (SimilarityClassifier,)
    fitted = Fitted.of(model, X, y, "similarity_classifier", covered, n_settings, sample_info)
    model, sample = fitted.model, fitted.sample
    norms = abs(model.coef_).sum(axis=1)
    if not is_bounded(model.similarity_):
        fitted = fitted.also_read_off("the similarity's largest value")
        norms *= max(abs(v).max() for _, v in model.index_.blocks(sample.items, sample.info))
    if has_seen(model.metric_, sample.items):
        fitted = fitted.also_read_off("the metric")
    if overlaps(model.landmarks_, sample.items):
        fitted = fitted.also_read_off("the landmarks")
    theorem = LandmarkBound(max_norm=1.0, n_landmarks=model.coef_.shape[1], loss=loss)
    prior = 1 / (model.margin or 1.0)
    parts = _at_norms(lambda norm: replace(theorem, max_norm=norm), norms, prior, fitted, delta)
    return _certificate(fitted, parts, _margins(fitted), loss, delta)


def _jsl_theorems(fitted: Fitted, loss: str) -> Callable[[float], JSLBound]:
    """The theorem for a limit on ‖α‖₁."""
    model = fitted.model
    constants = partial(
        JSLBound,
        n_features=model.metrics_[0].features(take(model.landmarks_, slice(1))).shape[1],
        similarity=model.similarity,
        sigma=model.sigma_ or 1.0,
        radius=_radius(fitted, fitted.sample.items, model.landmarks_),
        loss=loss,
    )
    return lambda norm: constants(margin=1 / norm)


def _radius(fitted: Fitted, *collections: Items, entries: bool = False) -> float:
    """B: 1 if the model keeps its features in the unit ball, or else the largest that is seen."""
    if fitted.model.radius is not None:
        return 1.0
    features, lengths = (
        fitted.model.metrics_[0].features,
        largest_entries if entries else row_lengths,
    )
    return float(max(lengths(features(items)).max() for items in collections))


def _at_norms(
    theorem_at: Callable[[float], Theorem], norms: Array, prior: float, fitted: Fitted, delta: float
) -> list[Theorem]:
    share = check_delta(delta) / (len(norms) * fitted.n_settings)
    return [at_fitted_norm(theorem_at, norm, prior, len(fitted.sample), share) for norm in norms]


def _signs(fitted: Fitted) -> Array:
    classes = fitted.model.classes_
    codes = fitted.sample.codes_in(classes)
    if codes.min() < 0:
        raise ValueError(
            "y has labels that the model was not fitted on. Pass its training sample; for "
            "held-out items, use similearn.certify."
        )
    return class_signs(codes, len(classes))


def _margins(fitted: Fitted) -> Array:
    """y·f(x), with a row for each problem."""
    sample = fitted.sample
    info = {} if sample.info is None else {"query_info": sample.info}
    decisions = fitted.model.decision_function(sample.items, **info)
    return _signs(fitted) * decisions.reshape(len(sample), -1).T


def _certificate(
    fitted: Fitted,
    parts: Sequence[Theorem],
    margins: Array,
    loss: str,
    delta: float,
    quantity: str | None = None,
) -> Certificate:
    losses = np.clip(1 - margins, 0, 1 if loss == "ramp" else None)
    theorem = UnionBound.evenly(parts, fitted.n_settings)
    certificate = theorem.certificate(float(losses.mean(axis=1).sum()), margins.shape[1], delta)
    quantity = quantity or certificate.quantity
    if len(parts) > 1 and loss == "hinge":
        quantity += " (summed over the classes)"
    return certificate._qualified(
        quantity=quantity,
        assumptions=["No class beyond those of the sample can occur.", *fitted.assumptions],
        reasons=fitted.reasons(),
    )
