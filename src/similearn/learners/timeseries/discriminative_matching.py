"""Frambourg's discriminative matching of time series."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from similearn._kernels.series.links import reweight
from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_real, is_auto
from similearn.learners.base import Description
from similearn.metrics import LinkedDistance
from similearn.structures.series import resample

from ._base import Sample, SeriesLearner

_SHARES = (0.01, 0.03, 0.1, 0.25)


class DiscriminativeMatching(SeriesLearner):
    """For each training series, which steps of another series its own steps should be matched to.

    Each step i of a series x has links to the steps j of other series, whose weights m sum to 1 and
    start out equal. The variance is V = Σ ‖xᵢ - Σ m x'ⱼ‖², and a link's contribution is what V
    would lose without it. Among the series of x's class, the links that add to V are weakened. Then
    the result is carried over to the other classes, and those that take from V are weakened. Summed
    over the series, the links give the distance of `metrics.LinkedDistance`.

    Unlike a warping path, the links may cross, so an event can be matched wherever it falls.

    This is a reconstruction from the book's one paragraph. A step weakens each link in proportion
    to its contribution for each unit of its weight, and is kept only if V moves the right way. The
    steps are counted, since V between classes would rise until each step had a single link.

    Parameters
    ----------
    band : int, float, None or "auto", default="auto"
        The most that |i - j| may be: in steps, or as a share (below 1) of the length. None links
        all the steps. "auto" picks one of four shares up to 0.25 by leave-one-out 1-NN error.
    n_steps : int, default=10
        Steps within the class.
    n_contrast_steps : int, default=2
        Steps against the other classes.
    learning_rate : float in (0, 1), default=0.5
        The share of its weight that the worst link loses in a step.
    n_candidates : int or None, default=30
        The most series of its class, and of the others, that a series is linked to: the nearest.
    max_samples : int or None, default=1000
        About the most series to learn links for. Any other takes those of its nearest.
    scale : "auto" or None, default="auto"
        Whether to standardise each channel, over all the series together.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : LinkedDistance
        Its `prototypes` are training series, in class order and stretched to the median length.
        `matrix(p)` gives the links of one.
    band_ : int
    within_variance_, between_variance_ : float
        V at the end of each stage, for each step of a series.
    objective_ : float
        The leave-one-out error, which is optimistic.
    n_iter_ : int
        The number of bands tried.

    References
    ----------
    Frambourg, Douzal-Chouakria and Gaussier, "Learning multiple temporal matching for time series
    classification", IDA 2013.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.3.
    """

    description = Description(
        family="timeseries",
        input_kind="series",
        supervision=("labels",),
        form="links",
        global_optimum=False,
        cost="O(n c l r d) for c candidates, series of l steps and a band of r",
        reference="Frambourg, Douzal-Chouakria and Gaussier (2013)",
        priority=1,
    )

    def __init__(
        self,
        *,
        band: float | str | None = "auto",
        n_steps: int = 10,
        n_contrast_steps: int = 2,
        learning_rate: float = 0.5,
        n_candidates: int | None = 30,
        max_samples: int | None = 1000,
        scale: str | None = "auto",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.band = band
        self.n_steps = n_steps
        self.n_contrast_steps = n_contrast_steps
        self.learning_rate = learning_rate
        self.n_candidates = n_candidates
        self.max_samples = max_samples
        self.scale = scale
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from series, and their class labels."""
        check_count(self.n_steps, "n_steps", minimum=0)
        check_count(self.n_contrast_steps, "n_contrast_steps", minimum=0)
        check_real(self.learning_rate, "learning_rate", 0, 1, closed="neither")
        if self.n_candidates is not None:
            check_count(self.n_candidates, "n_candidates", minimum=2)
        sample = Sample.of(self, self._check_fit_input(X, y), y, self.max_samples)
        length, radii = sample.length, self._radii(sample.length)
        prototypes = np.array([resample(one, length) for one in sample.series])
        check_memory(
            32 * len(prototypes) * length * (2 * max(radii) + 1),
            f"Linking {len(prototypes)} series of {length} steps",
            "Lower band or max_samples",
        )
        points = (prototypes - prototypes.mean(axis=(0, 1))) * self._channel_scales(sample.series)
        partners, best = self._partners(points, sample.labels.codes), None
        bar = progress_bar(type(self).__name__, len(radii), show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:
            for radius in radii:
                links, variances = self._links(points, partners, radius, workers)
                metric = LinkedDistance(prototypes, links, local=sample.local)
                verdict = sample.judge(metric.pairwise(prototypes))
                if best is None or verdict < best:
                    best, self.metric_, self.band_ = verdict, metric, radius
                    self.within_variance_, self.between_variance_ = variances.tolist()
                    self.objective_ = verdict.error
                report("error", verdict.error)
        self.n_iter_ = len(radii)
        return self

    def _radii(self, length: int) -> list[int]:
        if self.band is None:
            return [length - 1]
        if is_auto(self.band, "band"):
            return sorted({min(int(np.ceil(share * length)), length - 1) for share in _SHARES})
        if isinstance(self.band, float) and 0 <= self.band < 1:
            return [int(self.band * length)]
        return [min(check_count(self.band, "band", minimum=0), length - 1)]

    def _partners(self, points: Array, codes: Array) -> list[list[Array]]:
        """For each series, the nearest of its own class, and of the others."""
        flat, found = points.reshape(len(points), -1), []
        for row, order in enumerate(np.argsort(cdist(flat, flat), kind="stable")):
            is_own = codes[order] == codes[row]
            sides = order[is_own & (order != row)], order[~is_own]
            found.append([side[: self.n_candidates] for side in sides])
        return found

    def _links(
        self, points: Array, partners: list[list[Array]], radius: int, workers: Workers
    ) -> tuple[Array, Array]:
        """The links, and the mean V of both stages."""
        n_series, length, n_channels = points.shape
        targets = np.arange(length)[:, None] + np.arange(-radius, radius + 1)
        inside = (targets >= 0) & (targets < length)
        links = np.tile(inside / inside.sum(axis=1, keepdims=True), (n_series, 1, 1))
        variances, stages = np.zeros((n_series, 2)), (self.n_steps, self.n_contrast_steps)

        def learn(row: int) -> None:
            for stage, others in enumerate(partners[row]):
                if size := len(others) * min(length, 2 * radius + 1):
                    variances[row, stage] = reweight(
                        points[row], points[others], links[row], 1.0 - 2 * stage, stages[stage],
                        float(self.learning_rate), np.empty((n_channels, size)),
                        np.empty((3, size)), np.empty(n_channels),
                    )  # fmt: skip

        workers.run(learn, range(n_series), 1000 * links.size * n_channels)
        return links, variances.mean(axis=0) / length
