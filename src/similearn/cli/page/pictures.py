"""The report's pictures, as SVG inside data URIs."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from similearn import plot
from similearn._utils.items import take
from similearn.bounds import Certificate
from similearn.constraints import Constraints
from similearn.plot._drawing import bars, matplotlib

from .trial import Trial

_WIDEST_MATRIX = 2000


class Picture(NamedTuple):
    caption: str
    uri: str


def _drawn(
    caption: str, size: tuple[float, float], draw: Callable[[Any], Any], n_axes: int = 1
) -> Picture:
    """Text stays text, so that the browser's fonts draw any script."""
    style = {"svg.fonttype": "none", "svg.hashsalt": "similearn", "text.usetex": False}
    with matplotlib("style").context(["default", style]), warnings.catch_warnings(action="ignore"):
        figure = matplotlib("figure").Figure(figsize=size, layout="constrained")
        draw(figure.subplots(1, n_axes))
        figure.savefig(
            content := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None}
        )
    return Picture(
        caption, "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
    )


def of_bound(certificate: Certificate) -> Picture:
    caption = "The bound with more or fewer held-out rows, at the same measured error."
    return _drawn(caption, (7, 3.4), lambda ax: plot.bound(certificate, ax=ax))


def of_influences(shares: pd.Series) -> Picture:
    caption = (
        "How far a row moves when one column takes another row's value, as a share of the distance "
        "to that row. It says what the metric uses, not what causes the label."
    )
    names, values = list(shares.index), shares.to_numpy()
    return _drawn(caption, (7, 0.8 + len(names) / 4), lambda ax: bars(ax, names, values, "share"))


def of_metric(trial: Trial) -> Iterator[Picture]:
    """Those that this kind of metric and of supervision allows."""
    X, y = trial.tests()
    metric, plain, held = trial.metric, trial.baseline, take(trial.exam.X, trial.held)
    labels, width = None if isinstance(y, Constraints) else y, getattr(X, "shape", [0])[-1]
    names = trial.encoder.get_feature_names_out() if trial.encoder else trial.names
    wanted: list[tuple[Any, ...]] = [
        (
            "The held-out rows, in the plane that best keeps each metric's distances.",
            (10, 4.2),
            lambda axes: plot.embedding(metric, held, labels, baseline=plain, axes=axes),
            2,
        ),
        (
            "The metric's values at held-out pairs, and how well a threshold parts them.",
            (10, 3.8),
            lambda axes: plot.scores(trial.model, X, y, baseline=plain, axes=axes),
            2,
        ),
        ("The cost of each edit.", (7, 6), lambda ax: plot.edit_costs(metric, ax=ax)),
        ("How the fit proceeded.", (7, 3.2), lambda ax: plot.convergence(trial.model, ax=ax)),
    ]
    if 1 < width <= _WIDEST_MATRIX:
        caption = "The matrix. Off its diagonal, it says which features count together."
        wanted.append(
            (caption, (7, 6), lambda ax: plot.matrix(metric, held, feature_names=names, ax=ax))
        )
    if hasattr(metric, "matrices"):
        caption = (
            "The points at one distance from some rows: the metric varies from place to place."
        )
        wanted.append(
            (caption, (7, 5.5), lambda ax: plot.local_ellipses(metric, held, labels, ax=ax))
        )
    for picture in wanted:
        with suppress(TypeError, ValueError, MemoryError):  # Each refuses what it cannot show.
            yield _drawn(*picture)
