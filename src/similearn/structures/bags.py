"""Bags of vectors, and sites: point sets whose points correspond."""

from typing import Any

import numpy as np

from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items

from ._checks import each_item


def check_bags(items: Items, name: str = "X") -> list[Array]:
    """Arrays of shape (n_vectors, n_features). A lone vector is a bag of one."""
    bags = _matrices(items, name, "bag", "(n_vectors, n_features)", lone_rows=True)
    for row, bag in enumerate(bags):
        if bag.shape[1] != bags[0].shape[1]:
            raise ValueError(
                f"Row {row} of {name} has vectors of {bag.shape[1]} features, and row 0 of "
                f"{bags[0].shape[1]}. A bag has the shape (n_vectors, n_features)."
            )
    return bags


def check_sites(items: Items, name: str = "X") -> Array:
    """An array of shape (n_sites, n_points, n_dimensions)."""
    sites = _matrices(items, name, "site", "(n_points, n_dimensions)", lone_rows=False)
    for row, site in enumerate(sites):
        if site.shape != sites[0].shape:
            raise ValueError(
                f"Row {row} of {name} has shape {site.shape}, and row 0 has {sites[0].shape}. "
                "Sites need the same points, in the same order."
            )
    return np.stack(sites) if sites else np.empty((0, 1, 1))


def packed(bags: list[Array]) -> Ragged:
    return Ragged.of_lengths(np.concatenate(bags or [np.empty((0, 1))]), [*map(len, bags)])


def _matrices(items: Items, name: str, noun: str, shape: str, *, lone_rows: bool) -> list[Array]:
    def convert(item: Any) -> Array:
        if np.ma.is_masked(item):
            raise ValueError(f"The {noun} has masked entries. Fill them in, or drop their rows.")
        try:
            rows = np.asarray(item)
            casting: Any = "unsafe" if rows.dtype == object else "same_kind"
            rows = rows.astype(np.float64, "C", casting=casting)
        except (TypeError, ValueError):
            rows = np.empty(())
        if not rows.size:
            raise ValueError(f"The {noun} is empty.")
        if (rows := rows[None] if lone_rows and rows.ndim == 1 else rows).ndim != 2:
            raise TypeError(f"{item!r:.40} is not a {noun}: real numbers, of shape {shape}.")
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            found = "NaN" if np.isnan(rows[row, column]) else "infinity"
            raise ValueError(f"It contains {found} in its row {row}, column {column}.")
        return rows

    if hasattr(items, "tocsr"):
        raise TypeError(f"{name} is sparse, and {noun}s must be dense. Pass {name}.toarray().")
    items = np.asarray(items) if hasattr(items, "columns") else items
    return each_item(items, name, f"{noun}s", convert)
