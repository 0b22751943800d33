"""The costs of edits, and the alignment of two strings."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn.search.resolve import resolve_metric

from ._drawing import Axes, heat_map, literal, one_axes

_MOST_SYMBOLS, _LINE = 60, 40
_COLOURS = {
    "match": "#e2e8f0",
    "substitution": "#fbd38d",
    "deletion": "#feb2b2",
    "insertion": "#90cdf4",
}


def edit_costs(model: Any, symbols: Iterable[Hashable] | None = None, *, ax: Axes = None) -> Axes:
    """The metric's `cost_table` as a heat map. ∅ is the gap; past 60 symbols, name some."""
    table = _string_metric(model, "cost_table").cost_table(symbols)
    if max(table.shape) > _MOST_SYMBOLS + 1 and symbols is None:
        raise ValueError(f"There are {len(table) - 1} symbols. Choose some with symbols=.")
    rows, columns = (list(map(_symbol, names)) for names in (table.index, table.columns))
    costs = table.to_numpy(float, copy=True)
    costs[np.outer(table.index == "", table.columns == "")] = np.nan  # It is no edit.
    ax = heat_map(one_axes(ax, (7, 6)), costs, rows, columns, "cost", cmap="viridis_r")
    ax.set(xlabel="in the reference", ylabel="in the query")
    return ax


def alignment(model: Any, query: Any, reference: Any, *, ax: Axes = None) -> Axes:
    """The best alignment: the query above the reference, with each edit's value beneath."""
    found = _string_metric(model, "align").align(query, reference)
    width = min(max(len(found.edits), 1), _LINE)
    n_lines = max(1, -(-len(found.edits) // _LINE))
    longest = max((len(_symbol(s)) for edit in found.edits for s in edit[1:3]), default=1)
    size = max(6.0, width * max(0.36, 0.11 * longest)), 0.9 + 1.1 * n_lines
    ax, handles = one_axes(ax, size), {}
    for number, edit in enumerate(found.edits):
        x, top = number % _LINE, 3.5 * (number // _LINE)
        handles[edit.kind] = ax.bar(x, 2, 0.92, top, color=_COLOURS[edit.kind])
        for depth, symbol in ((0.5, edit.query), (1.5, edit.reference)):
            ax.text(x, top + depth, literal(_symbol(symbol), 16), ha="center", va="center")
        ax.text(x, top + 2.45, f"{edit.value:.1f}", ha="center", va="center", fontsize="x-small")
    ax.set(
        xlim=(-0.5, width - 0.5), ylim=(3.5 * n_lines - 0.5, 0), title=f"total {found.value:.3g}"
    )
    ax.set_axis_off()
    if handles:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
        ax.legend(handles.values(), handles.keys(), frameon=False, **place)
    return ax


def _string_metric(model: Any, method: str) -> Any:
    metric = resolve_metric(model)[0]
    if not hasattr(metric, method):
        raise TypeError(
            f"{type(metric).__name__} has no {method}. Pass an edit model, or EditDistance()."
        )
    return metric


def _symbol(symbol: Any) -> str:
    return {"": "∅", " ": "␣"}.get(symbol, str(symbol))
