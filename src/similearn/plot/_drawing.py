"""What the pictures share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone

from similearn._utils.extras import import_extra
from similearn._utils.typing import Array, Items
from similearn.tasks import PlainMetric

Axes: TypeAlias = Any
BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#8a8f98"


def matplotlib(part: str) -> Any:
    return import_extra(f"matplotlib.{part}", "plot", "A picture")


def one_axes(ax: Axes, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    return (
        matplotlib("pyplot").subplots(figsize=size, layout="constrained")[1] if ax is None else ax
    )


def two_axes(axes: Axes) -> Array:
    if axes is None:
        return matplotlib("pyplot").subplots(1, 2, figsize=(10, 4.2), layout="constrained")[1]
    if np.size(axes) != 2:
        raise ValueError("This picture has two panels: pass two axes, as from plt.subplots(1, 2).")
    return np.ravel(axes)


def fitted_baseline(baseline: Any, X: Items) -> Any:
    is_unfitted = isinstance(baseline, PlainMetric) and not hasattr(baseline, "metric_")
    return clone(baseline).fit(X) if is_unfitted else baseline


def literal(text: Any, most: int = 32) -> str:
    """A short label, which Matplotlib does not read as a formula."""
    shown = "".join(c if c.isprintable() else ascii(c).strip("'") for c in str(text))
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def bars(ax: Axes, names: Sequence[Any], values: Array, label: str) -> Axes:
    """The first at the top."""
    ax.barh(range(len(names)), values, color=np.where(values < 0, ORANGE, BLUE))
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def heat_map(
    ax: Axes, values: Array, rows: Sequence[Any], columns: Sequence[Any], label: str, **style: Any
) -> Axes:
    ax.figure.colorbar(ax.imshow(values, interpolation="none", **style), ax=ax, label=label)
    labels = [[literal(name, 22) for name in names] for names in (rows, columns)]
    is_long = max(map(len, labels[1])) > 3
    ax.set_yticks(range(len(rows)), labels[0], fontsize="small")
    ax.set_xticks(range(len(columns)), labels[1], fontsize="small", rotation=90 * is_long)
    return ax
