"""The estimator side of a learner whose metric is a linear map."""

from similearn._utils.validation import (
    warn,
)
from similearn.learners._embedding import Embedding
from similearn.learners._vectors import VectorLearner
from similearn.metrics import Mahalanobis
from similearn.optim.convex import Optimum


class MahalanobisLearner(Embedding, VectorLearner):
    """Learns L, and with it the distance ‖Lx - Lx'‖."""

    metric_: Mahalanobis
    n_components: float | None
    tol: float

    def _record(self, optimum: Optimum) -> None:
        """Keep what the solver reports, and warn if it fell short or found nothing to learn."""
        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        if not optimum.point.any():
            warn(
                f"{type(self).__name__}'s metric has collapsed to zero: no direction meets the "
                "constraints well enough. Lower any alpha above 0, or use other features."
            )
        self.objective_, self.residual_ = optimum.objective, optimum.residual
        self.n_iter_ = optimum.n_iter
