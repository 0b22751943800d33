"""What metrics on time series share."""

import numpy as np

from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items
from similearn.metrics.base import Metric
from similearn.metrics.mahalanobis import Mahalanobis
from similearn.metrics.matrices import to_dense
from similearn.structures.series import check_series


class SeriesMetric(Metric):
    """An item is an array of shape (time,) or (time, channel), of any length."""

    input_kind = "series"
    non_negative = True
    local: Mahalanobis | None

    def _check_whole(self, items: Items, name: str) -> list[Array]:
        return check_series(items, name)

    def _steps(self, items: Items, *, query: bool) -> Ragged:
        """In the space where the local cost is the squared Euclidean distance."""
        series = check_series(items, "queries" if query else "references")
        if self.local is not None and series:
            factor = to_dense(self.local.factor)
            if factor.shape[1] != series[0].shape[1]:
                raise ValueError(
                    f"The series have {series[0].shape[1]} channels, and this metric is for "
                    f"{factor.shape[1]}. A series has the shape (time, channel)."
                )
            # One at a time, so that rounding does not depend on what else is in the batch.
            series = [one @ factor.T for one in series]
        return Ragged.of_lengths(np.concatenate(series or [np.empty((0, 1))]), [*map(len, series)])


def check_channels(queries: Ragged, references: Ragged) -> None:
    ours, theirs = queries.entries.shape[1], references.entries.shape[1]
    if ours != theirs and len(queries) and len(references):
        raise ValueError(
            f"The queries have {ours} channels and the references {theirs}. A series has the shape "
            "(time, channel)."
        )
