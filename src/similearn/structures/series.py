"""Time series of any lengths, as arrays of (time, channel)."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items

from ._checks import each_item


def as_series(item: Any) -> Array:
    if np.ma.is_masked(item):
        raise ValueError("The series has masked steps. Fill them in, or drop them.")
    try:
        steps = np.asarray(item)
        steps = steps.astype(
            np.float64, "C", casting="unsafe" if steps.dtype == object else "same_kind"
        )
    except (TypeError, ValueError):
        steps = np.empty(())
    if steps.ndim not in (1, 2):
        raise TypeError(
            f"{item!r:.40} is not a series: real numbers, of shape (time,) or (time, channel). "
            "Put a single series in a list."
        )
    if not steps.size:
        raise ValueError("The series is empty, and needs a step or more.")
    if not np.isfinite(steps).all():
        place = np.argwhere(~np.isfinite(steps))[0]
        channel = f", channel {place[1]}" if steps.ndim == 2 else ""
        raise ValueError(
            f"It contains {'NaN' if np.isnan(steps[*place]) else 'infinity'} at step {place[0]}"
            f"{channel}. Fill in gaps, and cut off any padding: the series may differ in length."
        )
    return steps.reshape(len(steps), -1)


def check_series(items: Items, name: str = "X") -> list[Array]:
    """From a list of series, or an array or data frame with one in each row."""
    if hasattr(items, "tocsr"):
        raise TypeError(f"{name} is sparse, and series must be dense. Pass {name}.toarray().")
    found = each_item(
        np.asarray(items) if hasattr(items, "columns") else items, name, "series", as_series
    )
    for row, series in enumerate(found):
        if series.shape[1] != found[0].shape[1]:
            raise ValueError(
                f"Row {row} of {name} has {series.shape[1]} channels, and row 0 has "
                f"{found[0].shape[1]}. A series has the shape (time, channel): if yours are "
                "(channel, time), transpose them."
            )
    return found


def resample(series: Array, length: int) -> Array:
    """Stretched or shrunk to `length` steps, by linear interpolation."""
    if len(series) == length:
        return series
    times = np.linspace(0, len(series) - 1, length)
    before = np.minimum(times.astype(np.intp), max(len(series) - 2, 0))
    after = np.minimum(before + 1, len(series) - 1)
    return series[before] + (times - before)[:, None] * (series[after] - series[before])
