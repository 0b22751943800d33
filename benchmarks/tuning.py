"""Choosing settings on validation rows, and comparing methods over the same splits."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .tables import print_header, print_row


def best_of(settings: Iterable, fit: Callable[[Any], Any], loss: Callable[[Any], float]) -> Any:
    """The model of least validation `loss`; of equals, the first."""
    with warnings.catch_warnings(action="ignore"):
        return min(map(fit, settings), key=loss)


def draw_by_class(y: np.ndarray, counts: Any, rng: np.random.Generator) -> list[np.ndarray]:
    """Disjoint sets of rows, and then all the others. `counts[part]` is a count for every class,
    or a list with one for each.
    """
    classes = np.unique(y)
    cuts = np.cumsum([np.broadcast_to(count, len(classes)) for count in counts], axis=0)
    pieces = [
        np.split(rng.permutation(np.flatnonzero(y == label)), own)
        for label, own in zip(classes, cuts.T, strict=True)
    ]
    return [np.concatenate(part) for part in zip(*pieces, strict=True)]


def paired_cell(values: Any, baseline: Any, *, lower_is_better: bool) -> str:
    """The mean, and the gain over the baseline with its standard error over the splits."""
    if values is baseline:
        return f"{np.mean(values):.1f}"
    gains = np.subtract(values, baseline) * (-1 if lower_is_better else 1)
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return f"{np.mean(values):.1f} ({gains.mean():+.1f} ± {error:.1f})"


def print_paired(
    title: str, columns: dict[str, list[dict[str, float]]], baseline: str, *, lower_is_better: bool
) -> None:
    """`columns[name]` has each split's figure for each method."""
    print_header(title, "", *columns, n_text=1)
    tables = [{m: [run[m] for run in runs] for m in runs[0]} for runs in columns.values()]
    for method in tables[0]:
        cells = [
            paired_cell(t[method], t[baseline], lower_is_better=lower_is_better) for t in tables
        ]
        print_row(method, *cells)


def row_errors(classifiers: dict[str, Any], X: Any, y: np.ndarray) -> list[dict[str, float]]:
    """For `print_paired` on one split: a run for each test row."""
    wrong = {label: 100.0 * (own.predict(X) != y) for label, own in classifiers.items()}
    return [dict(zip(wrong, row, strict=True)) for row in zip(*wrong.values(), strict=True)]


def print_seconds(columns: list[dict[str, float]]) -> None:
    for label in columns[0]:
        print_row(f"{label}, longest fit, s", *(f"{own[label]:.1f}" for own in columns))
