"""Ground metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.progress import inner_step, progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option, check_real, warn
from similearn.constraints import Pairs
from similearn.learners._supervision import usable, warn_of_copies
from similearn.learners.base import Description
from similearn.metrics import EarthMovers
from similearn.search.mining import closest_of_other_classes, closest_of_own_class, listed_pairs

from ._base import HistogramLearner, given_ground, uniform_ground
from ._metric_cone import MetricProjection

#: Rounds in a row that may fail to lower the objective, each with half the step of the last.
_PATIENCE = 2


class GML(HistogramLearner):
    """Ground metric learning: the costs between bins in the earth mover's distance.

    It lowers the book's (6.8), with the normalisation of the paper,

        Σᵢ (Σ over j in N⁺ᵢ of wᵢⱼ EMD_D(xᵢ, xⱼ)  -  Σ over j in N⁻ᵢ of wᵢⱼ EMD_D(xᵢ, xⱼ)) / nk

    where N⁺ᵢ and N⁻ᵢ are the k closest similar and dissimilar histograms under D itself, and w is
    the weight of a pair. As printed it has no minimum: D must be a metric on the bins, and its
    entries sum to 1. So the learned distance is a metric too.

    The distance is concave in D, with the cheapest flow as its slope. Each round picks the
    neighbours and fixes the flows of the similar ones, which leaves a convex problem, and takes
    projected subgradient steps on that. The paper picks the dissimilar neighbours again at every
    step; here that is done once a round, and a round that raises the objective is undone.

    Memory grows as the cube of the number of bins, 70 MB for 256.

    Parameters
    ----------
    n_neighbors : int, default=3
        k. With `Pairs`, a row's candidates are the references that it is paired with.
    init : {"auto", "uniform"} or array of shape (n_features, n_features), default="auto"
        The starting D, which is projected on the metrics. "auto" is the uniform one, less a
        multiple of Σ ±wᵢⱼ xᵢxⱼᵀ over the neighbours under it.
    learning_rate : float, default=0.05
        The length of a round's first step, as a share of the norm of D. Step t is 1/√t of it.
    n_steps : int, default=5
        Steps in a round.
    max_iter : int, default=50
        The most rounds.
    tol : float, default=1e-2
        The fit ends when two rounds in a row gain less than this share of the mean distance
        between neighbours at the start.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : EarthMovers
    ground_ : array of shape (n_features, n_features)
        D.
    objective_ : float
    n_iter_ : int

    References
    ----------
    Cuturi and Avis, "Ground metric learning", 2011; JMLR 15, 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.4.
    """

    description = Description(
        family="histogram",
        input_kind="histogram",
        supervision=("labels", "pairs"),
        form="earth_movers",
        global_optimum=False,
        cost="O(n k) transport problems and O(d³) for each step, and a search of all pairs",
        reference="Cuturi and Avis (2011)",
        exemptions={
            "row order": "the uniform ground has many cheapest flows, and ties in distance"
        },
    )

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        init: Any = "auto",
        learning_rate: float = 0.05,
        n_steps: int = 5,
        max_iter: int = 50,
        tol: float = 1e-2,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.init = init
        self.learning_rate = learning_rate
        self.n_steps = n_steps
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def ground_(self) -> Array:
        return self.metric_.ground  # type: ignore[attr-defined]

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from histograms, the rows of X, and their class labels or `Pairs` of them, y."""
        check_count(self.n_steps, "n_steps")
        rate = check_real(self.learning_rate, "learning_rate", closed="neither")
        shares, kind = self._check_histograms(X, y)
        if kind == "labels":
            shares, y = self._labelled_rows(shares, y, needed=self.n_neighbors + 1)
        else:
            y = usable(y, shares)
        project = MetricProjection(shares.shape[1])

        with progress_bar("GML", self.max_iter, show=self.verbose) as report:
            start = metric = self._start(shares, y, project)
            pairs, values = self._neighbours(metric, shares, y)
            if pairs.similar.any() and np.mean(values[pairs.similar] == 0) > 0.5:
                warn_of_copies("GML")
            objective, n_idle, n_iter = float(_signed_weights(pairs) @ values), 0, 0
            least_gain = self.tol * (pairs.weights @ values) / 2
            while n_iter < self.max_iter and n_idle < _PATIENCE:
                n_iter += 1
                trial = self._descend(metric, shares, pairs, rate, project)
                found, values = self._neighbours(trial, shares, y)
                gain = objective - float(_signed_weights(found) @ values)
                n_idle = 0 if gain > least_gain else n_idle + 1
                if gain > 0:
                    metric, pairs, objective = trial, found, objective - gain
                else:
                    rate /= 2
                report("objective", objective)

        self._warn_if_short(n_idle == _PATIENCE, n_iter, self.max_iter)
        if metric is start:
            warn("GML kept its untrained start, on which no round improved.")
        self.metric_, self.objective_, self.n_iter_ = metric, objective, n_iter
        return self

    def _start(self, shares: Array, y: Any, project: MetricProjection) -> EarthMovers:
        n_bins = shares.shape[1]
        if isinstance(self.init, str):
            check_option(self.init, "init", ("auto", "uniform"))
            ground = uniform_ground(n_bins)
        else:
            ground = given_ground(self.init, n_bins)
        if isinstance(self.init, str) and self.init == "auto":
            pairs, _ = self._neighbours(self._metric(ground), shares, y)
            left, right = shares[pairs.indices.T]
            ground = ground - 0.1 * _step(
                left.T @ (_signed_weights(pairs)[:, None] * right), ground
            )
        return self._metric(project(ground / ground.sum()))

    def _metric(self, ground: Array) -> EarthMovers:
        return EarthMovers(ground, n_jobs=self.n_jobs)

    def _neighbours(self, metric: EarthMovers, shares: Array, y: Any) -> tuple[Pairs, Array]:
        """The pairs of the objective under this metric, weighted by w / nk; and their values."""
        k = self.n_neighbors
        if isinstance(y, Labels):
            k = min(k, len(shares))
            near = closest_of_own_class(metric, shares, y, k, self.n_jobs)[1]
            y = listed_pairs(near, closest_of_other_classes(metric, shares, y, k, self.n_jobs))
        values = metric._paired(*shares[y.indices.T])
        lists = 2 * y.indices[:, 0] + y.similar
        order = np.lexsort((values, lists))
        kept = order[np.arange(len(order)) - np.searchsorted(lists[order], lists[order]) < k]
        pairs = y.select(kept)
        return pairs._replace(weights=pairs.weights / (len(shares) * k)), values[kept]

    def _descend(
        self,
        metric: EarthMovers,
        shares: Array,
        pairs: Pairs,
        rate: float,
        project: MetricProjection,
    ) -> EarthMovers:
        """Subgradient steps, with the flows of the similar pairs held as they are now."""

        def total_flow(some: Pairs) -> Array:
            if not some.n_constraints:
                return np.zeros(metric.ground.shape)
            flows = metric._flows(*shares[some.indices.T])
            return (some.weights @ flows).reshape(metric.ground.shape)

        pull, apart = total_flow(pairs.select(pairs.similar)), pairs.select(~pairs.similar)
        for t in range(1, self.n_steps + 1):
            inner_step()
            step = _step(pull - total_flow(apart), metric.ground)
            metric = self._metric(project(metric.ground - rate / np.sqrt(t) * step))
        return metric


def _signed_weights(pairs: Pairs) -> Array:
    return np.where(pairs.similar, pairs.weights, -pairs.weights)


def _step(slope: Array, ground: Array) -> Array:
    """The slope among symmetric matrices of the same sum, made as long as the ground matrix."""
    off_diagonal = uniform_ground(len(slope))
    slope = (slope + slope.T) * off_diagonal
    slope -= slope.sum() / off_diagonal.sum() * off_diagonal
    length = np.linalg.norm(slope)
    return slope * (np.linalg.norm(ground) / length if length > 1e-14 else 0)
