"""An objective against the steps of a fit, and a bound against the size of the sample."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.base import clone

from similearn._utils.progress import watching
from similearn._utils.typing import Items
from similearn.bounds import Certificate
from similearn.search.resolve import unwrap
from similearn.tasks import AutoMetric

from ._drawing import BLUE, GREY, ORANGE, Axes, literal, matplotlib, one_axes


def convergence(learner: Any, X: Items = None, y: Any = None, *, ax: Axes = None) -> Axes:
    """How a fit proceeded.

    Without X and y, it is the curve that the fitted learner kept, as the edit models, the networks
    and the online learners do. With them, a clone is fitted, and the curve is the figure that its
    progress bar would show at each step.
    """
    shown: dict[str, list[float]] = defaultdict(list)
    if X is not None:
        if isinstance(unwrap(learner)[1], AutoMetric):
            raise TypeError(
                "A race has no one curve. Fit it first, and pass the fitted AutoMetric."
            )
        # Of a fitted race or search, only the winner's fit.
        learner = getattr(learner, "best_estimator_", learner)
        with watching(lambda note, value: None if value is None else shown[note].append(value)):
            learner = clone(learner).fit(X, y)
    last = unwrap(learner)[1]
    last = unwrap(getattr(last, "learner_", None) or last)[1]
    steps = None
    if hasattr(last, "objective_curve_"):
        unit, name, values = "iteration", "objective", last.objective_curve_
    elif hasattr(last, "loss_curve_"):
        unit, name, values = "epoch", "loss", last.loss_curve_
    elif hasattr(last, "cumulative_loss_"):
        unit, name, values = "constraints seen", "loss so far, for each", last.cumulative_loss_
        steps, values = last.loss_steps_, values / last.loss_steps_
    elif shown:
        unit, (name, values) = "step", max(shown.items(), key=lambda item: len(item[1]))
    else:
        cure = "Pass X and y, to follow a new fit." if X is None else "It reports no figure."
        raise ValueError(f"{type(last).__name__} has kept no curve. {cure}")
    ax = one_axes(ax)
    steps = np.arange(1, len(values) + 1) if steps is None else steps
    ax.plot(steps, values, color=BLUE, marker="." if len(values) < 50 else "")
    if min(values) > 0 and max(values) > 50 * min(values):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator("auto", integer=True))
    ax.set(xlabel=unit, ylabel=literal(name), title=type(last).__name__)
    return ax


def bound(certificate: Certificate, *, ax: Axes = None) -> Axes:
    """What a certificate's bound would be at other sample sizes, were all else the same."""
    if not isinstance(certificate, Certificate):
        raise TypeError(f"Expected a Certificate, as from certify; got {certificate!r}.")
    c, risk = certificate, certificate._risk
    reach = max(c.n_samples, c.n_needed if np.isfinite(c.n_needed) else 0)
    least = max(c.theorem._least_sample, c.n_samples / 30)
    sizes = np.unique(np.ceil(np.geomspace(least, min(100.0 * reach, 1e300), 60)))
    bounds = [c.empirical + c.theorem.excess(n, c.delta, empirical=c.empirical) for n in sizes]
    ax = one_axes(ax)
    word = "estimate" if c.is_estimate else "bound"
    ax.semilogx(sizes, bounds, color=BLUE, label=f"{word} at {100 * (1 - c.delta):g}% confidence")
    ax.plot(c.n_samples, c.bound, "o", color=BLUE, label=f"this sample, of {c.n_samples:,}")
    ax.axhline(c.empirical, color=GREY, linestyle="--", label=f"measured {risk.measure}")
    if max(bounds) >= risk.trivial:
        ax.axhline(risk.trivial, color=ORANGE, linestyle=":", label="says nothing above")
    if max(bounds) > 20 * risk.trivial:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.set(xlabel="sample size", ylabel=f"{risk.measure} on new data")
    ax.legend(frameon=False)
    return ax
