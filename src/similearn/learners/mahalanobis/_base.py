"""The estimator side of a learner whose metric is a linear map."""

from similearn.learners._embedding import Embedding
from similearn.learners._vectors import VectorLearner
from similearn.metrics import Mahalanobis


class MahalanobisLearner(Embedding, VectorLearner):
    """Learns L, and with it the distance ‖Lx - Lx'‖."""

    metric_: Mahalanobis
    n_components: float | None
    tol: float
