"""Training-sample bounds on the loss of a fitted metric."""

from dataclasses import replace
from typing import Any

import numpy as np

from similearn._utils.typing import Items
from similearn.learners.classifiers.jsl import JSL
from similearn.learners.mahalanobis.regularized_pair import RegularizedPairMetric
from similearn.learners.strings.gesl import GESL

from .certificate import Certificate
from .classifier_bounds import jsl_robustness
from .edit_costs import gesl_uniform
from .fitted import Fitted, check_minimiser_norm
from .pair_metric import PairMetric
from .partition_theorems import PseudoRobustnessBound, RobustnessBound
from .theorem import at_fitted_norm, check_delta
from .variation import steady_shares

# As shares of the radius. Each costs a pass over the tuples.
_DIAMETERS = np.geomspace(1, 1e-5, 16)


def stability(
    model: Any, X: Items, y: Any, delta: float = 0.05, *, n_settings: int = 1
) -> Certificate:
    """Bound a metric's hinge loss on new pairs by uniform stability: see `StabilityBound`.

    `uniform` covers more, and is nearly always tighter.

    Parameters
    ----------
    model : fitted RegularizedPairMetric
        On pairs, with the squared Frobenius norm, and with no kernel or an exact one. For a
        certificate it needs a declared `radius`, unless its kernel is Gaussian or the cosine.
    X, y : items and labels
        The very sample that it was fitted on, which is checked.
    delta : float, default=0.05
        The chance that the bound fails.
    n_settings : int, default=1
        Among how many settings, all listed beforehand, this one was chosen. The candidates of a
        scikit-learn search around the model are counted without being told.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "stability", (RegularizedPairMetric,), n_settings)
    model = fitted.model
    obstacles = {
        f"penalty={model.penalty!r} is not strongly convex": model.penalty != "squared_frobenius",
        "the mean over admissible triplets has a divisor that depends on the sample": (
            model.tuples != "pairs"
        ),
        "a Nyström map confines M to a space that depends on the sample": not model.exact_kernel_,
    }
    if found := [obstacle for obstacle, applies in obstacles.items() if applies]:
        raise ValueError(
            f"Stability does not apply: {found[0]}. Use bounds.uniform or bounds.robustness, or "
            "similearn.certify on held-out items."
        )
    fit, alpha, gap = PairMetric(fitted), model.alpha_, max(model.duality_gap_, 0.0)
    norm = float(np.linalg.norm(fit.matrix))
    fitted.check_objective(fit.mean_loss(repeats=True) + alpha * norm**2)
    check_minimiser_norm(norm, fit.loss.max_norm(alpha), gap, alpha)
    return fit.certificate(fit.loss.stability(alpha, gap=gap), delta)


def uniform(
    model: Any, X: Items, y: Any, delta: float = 0.05, *, n_settings: int = 1
) -> Certificate:
    """Bound a metric's hinge loss on new pairs or triplets by its norm: see `UniformBound`.

    The limit on the norm is the fitted ‖M‖_F, rounded up on a fixed ladder that shares δ.

    Parameters
    ----------
    model : fitted RegularizedPairMetric or GESL
        Of any penalty, form, tuples and kernel, converged or not. GESL needs `pairing="all"`, and
        for a certificate a declared `max_length`.
    X, y : items and labels
        The training sample.
    delta, n_settings
        As for `stability`.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "uniform", (RegularizedPairMetric, GESL), n_settings)
    if isinstance(fitted.model, GESL):
        return gesl_uniform(fitted, delta)
    fit = PairMetric(fitted)
    prior = fit.loss.max_norm(fit.fitted.model.alpha_, fit.fitted.model.penalty)
    norm = float(np.linalg.norm(fit.matrix))
    theorem = at_fitted_norm(fit.loss.uniform, norm, prior, len(fit.sample), check_delta(delta))
    return fit.certificate(theorem, delta)


def robustness(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    diameter: float | None = None,
    n_settings: int = 1,
) -> Certificate:
    """Bound the hinge loss on new data by algorithmic robustness: see `RobustnessBound`.

    The sample that it needs grows exponentially with the number of features, so expect it to be
    vacuous. For a metric, ω and L are taken at the fitted M's spectral norm, which is at most any
    norm that may have been penalised.

    Parameters
    ----------
    model : fitted RegularizedPairMetric or JSL
        A kernel must be linear, polynomial or Gaussian.
    X, y : items and labels
        The training sample.
    diameter : float, optional
        Of the cells, fixed beforehand. By default the best of a fixed grid.
    delta, n_settings
        As for `stability`.

    Returns
    -------
    Certificate
    """
    fitted = Fitted.of(model, X, y, "robustness", (RegularizedPairMetric, JSL), n_settings)
    if isinstance(fitted.model, JSL):
        return jsl_robustness(fitted, delta, diameter)
    fit = PairMetric(fitted)
    return fit.certificate(_robustness(fit, diameter), delta, by_cells=True)


def pseudo_robustness(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    diameter: float | None = None,
    n_settings: int = 1,
) -> Certificate:
    """As `robustness`, but with ω measured on the sample: see `PseudoRobustnessBound`.

    For each training tuple, interval arithmetic limits how far the loss can vary while its items
    stay in their cells. A tuple well beyond the margin does not vary at all. Of eight values of ω,
    the one whose share of tuples gives the best bound is used.

    Parameters
    ----------
    model : fitted RegularizedPairMetric
    X, y : items and labels
        The training sample.
    diameter : float, optional
        Of the cells, fixed beforehand. By default 16 are measured, from 1e-5 radii to one, and
        compete with the finer grid of `robustness`.
    delta, n_settings
        As for `stability`.

    Returns
    -------
    Certificate
    """
    covered = (RegularizedPairMetric,)
    fit = PairMetric(Fitted.of(model, X, y, "pseudo_robustness", covered, n_settings))
    plain = _robustness(fit, diameter)
    diameters = plain.radius * _DIAMETERS if diameter is None else np.array([diameter], float)
    variations, shares = steady_shares(fit, diameters)
    if diameter is None:
        finer, worst = plain._partitions()
        diameters, variations = np.r_[diameters, finer], np.r_[variations, worst["variation"]]
        shares = np.r_[shares, np.ones(len(finer))]
    theorem = PseudoRobustnessBound(
        diameter=tuple(diameters.tolist()),
        variation=tuple(variations.tolist()),
        share=tuple(shares.tolist()),
        loss_range=plain.loss_range,
        n_features=plain.n_features,
        radius=plain.radius,
        n_classes=plain.n_classes,
        arity=plain.arity,
        margin=plain.margin,
    )
    return fit.certificate(theorem, delta, by_cells=True)


def _robustness(fit: PairMetric, diameter: float | None) -> RobustnessBound:
    if fit.space.stretch is None:
        raise ValueError(
            f"Robustness needs to know how far {fit.kernel!r} moves the image of an item that "
            "moves a little. Use a linear, polynomial or Gaussian kernel, or bounds.uniform."
        )
    theorem = fit.loss.robustness(
        float(np.linalg.norm(fit.matrix, 2)),
        fit.fitted.model.n_features_in_,
        radius=fit.item_radius,
        n_classes=len(fit.sample.labels.classes),
        diameter=diameter,
        sigma=fit.space.sigma,
    )
    return replace(theorem, slope=theorem.slope * fit.space.stretch)
