"""`sources`: metrics that were learned elsewhere."""

import os
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

import similearn
from similearn.metrics import Mahalanobis, Metric
from similearn.search.resolve import unwrap, whole_metric


def source_metrics(sources: Any) -> list[Metric]:
    """From metrics, matrices, fitted models and model files. A multi-task model gives several."""
    if sources is None:
        return []
    if not isinstance(sources, list | tuple):
        raise TypeError(f"sources must be a list, even of one metric; got {sources!r}.")
    return [metric for place, one in enumerate(sources) for metric in _metrics_of(one, place)]


def _metrics_of(source: Any, place: int) -> list[Metric]:
    if isinstance(source, str | os.PathLike):
        # Model files build learners, so they are reached at call time.
        source = similearn.load(source)
    if isinstance(source, np.ndarray | list):
        return [Mahalanobis(source)]
    preparation, model = unwrap(source)
    if hasattr(model, "metrics_") and not preparation:
        return list(model.metrics_.values())
    try:
        return [whole_metric(source)]
    except NotFittedError:
        raise ValueError(
            f"sources[{place}] is not fitted. A search, a task or `clone` refits what it copies: "
            "give the model's metric_, or the path of its file."
        ) from None
