"""What the learners on histograms share."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Items, Matrix
from similearn.learners._scaling import require_variation
from similearn.learners._vectors import VectorLearner
from similearn.metrics.earth_movers import check_ground
from similearn.metrics.histogram import as_shares, check_histograms
from similearn.metrics.matrices import to_dense

#: The cure for a job that is too large.
FEWER_BINS = "Merge bins, as Chi2LMNN(n_components=...) does"


class HistogramLearner(VectorLearner):
    """Learns from rows of counts or shares."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _check_histograms(self, X: Items, y: Any) -> tuple[Array, str]:
        """Dense rows that sum to 1, and the kind of supervision that y is."""
        X, kind = self._check_fit_input(X, y)
        n_rows, n_bins = X.shape
        require_two_bins(X)
        check_memory(
            40 * n_rows * n_bins, f"Fitting {n_rows} histograms of {n_bins} bins", "Use fewer rows"
        )
        shares = to_dense(as_shares(check_histograms(X)))
        require_variation(np.ptp(shares, axis=0).max() > 1e-14)
        return shares, kind


def require_two_bins(X: Matrix) -> None:
    if X.shape[1] < 2:
        raise ValueError("A histogram needs two bins at least, and X has 1 feature(s).")


def uniform_ground(n_bins: int) -> Array:
    """Under it, the earth mover's distance is half the L1 distance."""
    return 1 - np.eye(n_bins)


def given_ground(init: Any, n_bins: int) -> Array:
    """A user's starting costs, made symmetric and free on the diagonal."""
    ground = check_ground(init, "init")
    if len(ground) != n_bins:
        raise ValueError(f"init is for {len(ground)} bins, and X has {n_bins}.")
    ground = (ground + ground.T) / 2 * uniform_ground(n_bins)
    if not ground.any():
        raise ValueError("init has no cost above zero between two bins.")
    return ground
