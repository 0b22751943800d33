"""Weighted dynamic time warping."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners.base import Description
from similearn.metrics import DTW

from ._base import Sample, WarpingLearner

#: Values of g T. The last leaves almost no warping.
_GRID = np.r_[0, 2 ** np.arange(0, 8.5, 0.5)]
#: w(0) is about exp(-g T / 2), which must stay far from underflow.
_STEEPEST = 600


class WeightedDTW(WarpingLearner):
    """`DTW` in which matching two steps costs more, the further apart in time they are.

    The squared difference of steps i and j is multiplied by

        w(|i - j|) = 1 / (1 + exp(-g (|i - j| - T / 2)))

    where T is the median length of the training series. At g = 0 that is half of DTW's sum, and as
    g grows it nears a small multiple of the Euclidean distance. g is chosen by leave-one-out 1-NN
    error, and among equals by how much nearer the own class is than the others.

    Parameters
    ----------
    steepness : float, list of float or "auto", default="auto"
        g, or the values to choose from. "auto" is 18 values of g T, from 0 to 256.
    max_samples : int or None, default=300
        About the most series to choose g on. The time grows as its square.
    scale : "auto" or None, default="auto"
        Whether to standardise each channel, over all the series together. Use None if the channels
        share a unit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : DTW
    steepness_ : float
    objective_ : float
        The leave-one-out error at that g.
    n_iter_ : int
        The number of values tried.

    References
    ----------
    Jeong, Jeong and Omitaomu, "Weighted dynamic time warping for time series classification",
    Pattern Recognition 44, 2011.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.3.
    """

    description = Description(
        family="timeseries",
        input_kind="series",
        supervision=("labels",),
        form="warping",
        global_optimum=False,
        cost="O(n² l² d), for series of l steps",
        reference="Jeong, Jeong and Omitaomu (2011)",
        priority=3,
    )

    def __init__(
        self,
        *,
        steepness: Any = "auto",
        max_samples: int | None = 300,
        scale: str | None = "auto",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.steepness = steepness
        self.max_samples = max_samples
        self.scale = scale
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from series, and their class labels."""
        sample = Sample.of(self, self._check_fit_input(X, y), y, self.max_samples)
        length = sample.length
        given = _GRID / length if is_auto(self.steepness, "steepness") else self.steepness
        grid = [
            check_real(g, "steepness", 0, _STEEPEST / length, "both")
            for g in np.ravel(given).tolist() or [None]
        ]

        def metric(steepness: float) -> DTW:
            weights = expit(steepness * (np.arange(2 * length) - length / 2))
            return DTW(weights=weights, local=sample.local, n_jobs=self.n_jobs)

        with progress_bar("WeightedDTW", len(grid), show=self.verbose) as report:
            best, verdicts = sample.best_of(
                grid, lambda g: metric(g).pairwise(sample.series), report
            )
        self.metric_, self.steepness_ = metric(best), best
        self.objective_, self.n_iter_ = min(verdicts).error, len(grid)
        return self
