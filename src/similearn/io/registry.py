"""The classes that a model file may name. A name, once released, is never reused or removed."""

import inspect

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from similearn import constraints, metrics, structures, tables, tasks
from similearn._catalog import catalog
from similearn.metrics.graphs.mixture import EditDensity, Gaussians
from similearn.metrics.strings.contexts import Contexts
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.search import ReferenceIndex


def known_classes() -> dict[str, type]:
    modules = metrics, tasks, tables, constraints, structures
    public = [getattr(module, name) for module in modules for name in module.__all__]
    # The first two hold code, the next two are only bases, and an alignment is no model.
    excluded: list[type] = [metrics.FunctionMetric, metrics.TorchMap]
    excluded += [metrics.Metric, constraints.Constraints, metrics.Alignment, metrics.Edit]
    excluded += [metrics.NodeMapping]
    classes = [cls for cls in public if inspect.isclass(cls) and cls not in excluded]
    classes += [record.cls for record in catalog()]
    classes += [Contexts, EditDensity, EditTable, Gaussians, Operations]
    classes += [ReferenceIndex, Pipeline, FrozenEstimator]
    return {cls.__name__: cls for cls in classes}
