"""One column's features: what is kept of the training rows, and how it is applied.

The state is plain data, so that a model file holds it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Array, Matrix

from .cells import Cells
from .names import listed
from .notation import as_days
from .words import embed, fit_tfidf, tfidf

_MOST_CATEGORIES = 50
#: Stand for the rare categories and for a missing one. `as_text` leaves no cell a leading space.
_OTHER, _ABSENT = " other", " missing"


def numbers(column: pd.Series, role: str) -> Array:
    return as_days(column) if role == "date" else column.to_numpy(float)


def fit_column(
    column: pd.Series,
    role: str,
    missing: Collection[str],
    n_components: int | str | None,
    encoder: str | None,
) -> dict[str, Any]:
    if role in ("number", "date"):
        values = numbers(column, role)
        return {"median": 0.0 if np.isnan(values).all() else float(np.nanmedian(values))}
    if role == "category":
        counts = pd.Series(_keys(Cells(column, missing))).value_counts()
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        kept = sorted(counts.index[counts > 1][:_MOST_CATEGORIES])
        return {"categories": kept + [_OTHER] * (len(kept) < len(counts))}
    if role == "sequence" or encoder is not None:
        return {}
    try:
        return fit_tfidf(Cells(column, missing).by_row("").tolist(), n_components)
    except ValueError as error:
        raise ValueError(f"The column {column.name!r} cannot be text: {error}.") from None


def _keys(cells: Cells) -> Array:
    return cells.spread(np.array([text.casefold() for text in cells.texts], object), _ABSENT)


def encode_category(
    column: pd.Series, state: dict[str, Any], missing: Collection[str]
) -> tuple[Array, str]:
    """Zeros and ones, and a note on values that have no feature of their own."""
    cells, categories = Cells(column, missing), state["categories"]
    keys = _keys(cells)
    codes = pd.Index(categories, dtype=object).get_indexer(keys)
    is_other, notes = codes < 0, []
    if is_other.any():
        shown = listed(pd.unique(cells.by_row("")[is_other]), 3)
        fate = "count as 'other'" if _OTHER in categories else "are new, and count as none"
        notes.append(f"{is_other.sum()} rows of {column.name!r} {fate} ({shown}).")
        codes[is_other] = len(categories) - 1 if _OTHER in categories else -1
    if len({text.casefold() for text in cells.texts}) < len(cells.texts):
        notes.append(f"Values of {column.name!r} that differ only in case count as one.")
    return 1.0 * (codes[:, None] == np.arange(len(categories))), " ".join(notes)


def encode_text(
    texts: list[str], state: dict[str, Any], encoder: str | None, *, verbose: bool
) -> Matrix:
    if "words" in state:
        return tfidf(texts, state)
    vectors = embed(texts, str(encoder), verbose=verbose)
    if vectors.shape[1] != state.setdefault("width", vectors.shape[1]):
        raise ValueError(
            f"The encoder {encoder!r} gives {vectors.shape[1]} numbers for a text, and the model "
            f"was fitted on {state['width']}. It needs the same encoder."
        )
    return vectors


def feature_names(name: Any, state: dict[str, Any]) -> list[str]:
    if "categories" in state:
        special = {_OTHER: "(other)", _ABSENT: "(missing)"}
        return [f"{name}={special.get(key, key)}" for key in state["categories"]]
    if "directions" in state or "width" in state:
        return [f"{name}[{i}]" for i in range(state.get("width") or len(state["directions"]))]
    return [f"{name}: {word}" for word in state["words"]] if "words" in state else [str(name)]
