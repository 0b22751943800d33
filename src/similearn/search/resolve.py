"""From whatever the user has fitted to a metric object."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from similearn._utils.typing import Items
from similearn.metrics import Mapped, Metric


def unwrap(model: Any) -> tuple[list[Pipeline], Any]:
    """The steps that prepare the items, and the model inside any pipeline, search or freeze."""
    preparation = []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            preparation += [model[:-1]] if len(model) > 1 else []
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return preparation, model


def resolve_metric(model: Any, *collections: Items) -> tuple[Any, ...]:
    """The metric of a metric object, learner or pipeline; then the items as it takes them."""
    preparation, model = unwrap(model)
    for steps in preparation:
        collections = tuple(X if X is None else steps.transform(X) for X in collections)
    if isinstance(model, Metric):
        return model, *collections
    if hasattr(model, "fit") and not isinstance(model, type):
        check_is_fitted(model)
    if not isinstance(getattr(model, "metric_", None), Metric):
        raise TypeError(
            "Expected a metric object, such as similearn.metrics.Euclidean(), or a fitted "
            f"learner; got {model!r}. Wrap a plain function in similearn.metrics.FunctionMetric."
        )
    for X in collections:
        named = hasattr(X, "columns") and hasattr(model, "feature_names_in_")
        shape: tuple[int, ...] = tuple(getattr(X, "shape", ()))
        if named or (len(shape) == 2 and shape[1] != getattr(model, "n_features_in_", shape[1])):
            validate_data(model, X, reset=False, skip_check_array=True)
    return model.metric_, *collections


def whole_metric(model: Any, X: Items = None) -> Metric:
    """One metric object that also does a pipeline's preparation. X's columns are checked."""
    preparation, last = unwrap(model)
    metric = resolve_metric(last, None if preparation else X)[0]
    return Mapped(preparation, metric) if preparation else metric
