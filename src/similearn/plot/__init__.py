"""Pictures of a metric, on Matplotlib (the `plot` extra).

Each function draws on the axes that it is given, or on new ones, and returns them. A `model` is a
metric object, a fitted learner or task, or a fitted pipeline that ends in one.
"""

from .curves import bound, convergence
from .features import feature_weights, matrix
from .items import embedding, local_ellipses
from .pairs import scores
from .strings import alignment, edit_costs

__all__ = [
    "alignment",
    "bound",
    "convergence",
    "edit_costs",
    "embedding",
    "feature_weights",
    "local_ellipses",
    "matrix",
    "scores",
]
