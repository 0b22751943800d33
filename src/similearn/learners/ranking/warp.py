"""Metric learning to rank with the weighted approximate-rank pairwise loss."""

from typing import Any, Self

import numpy as np
from scipy.special import digamma

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_real
from similearn.learners._alpha import resolve_alpha
from similearn.learners._reduction import is_share
from similearn.learners.base import Description
from similearn.learners.mahalanobis._shapes import without_zero_rows
from similearn.learners.mahalanobis._space import (
    WorkingSpace,
    check_solver_memory,
    principal_axes,
)
from similearn.metrics import Mahalanobis
from similearn.optim.descent import whitening
from similearn.optim.forms import FactorForm
from similearn.search.sampling import make_generator

from ._base import EXEMPTIONS, RankingLearner, relevant_square
from ._fixed_rank import FixedRank
from ._lists import Lists

#: The d² of a relevant item at the start, in margins.
_TYPICAL = 3.0
_FIRST_DRAWS = 4


class WARPMetric(RankingLearner):
    """A distance of fixed rank for the top of a ranking, by stochastic gradient descent.

    Over the queries q and their relevant items x⁺, it lowers the mean of

        H(r) · mean over the violators x⁻ of [1 + d²(q, x⁺) - d²(q, x⁻)]₊  +  α d²(q, x⁺)

    where the violators are the r irrelevant items that make that hinge positive, and H(r) is
    1 + 1/2 + ... + 1/r, so that a mistake near the top counts most. A step does not count them:
    it draws from the N irrelevant items until one violates, and if that takes T draws, takes
    ⌊N/T⌋ for r. Supervision is read as in `MLR`. The problem is not convex.

    M stays positive semi-definite and of rank at most m. The paper's step is a second-order
    approximation of the nearest such matrix, which fails as an eigenvalue nears zero; this takes
    the nearest itself. Steps are in mini-batches, in coordinates that partly whiten the
    differences between queries and relevant items, and shrink linearly to zero.

    Parameters
    ----------
    n_components : int or float, optional
        m; by default the rank of X. A float below 1 cuts a full fit down to that share of its
        spectrum.
    alpha : float or "auto", default="auto"
        α. "auto" is 0.1 / √(1 + n / 100d).
    max_draws : int, default=64
        The most irrelevant items to draw for one relevant item.
    n_candidates : int or None, default=1000
        The most items of a query to draw from, beside those that it is paired with.
    learning_rate : float, default=0.1
        The length of the first steps, as a share of the norm of M at the start.
    batch_size : int, default=256
        Relevant items in a step.
    max_iter : int, default=200
        The number of steps. The cost of one does not depend on the number of rows.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        As the last tenth of the steps estimated it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Lim and Lanckriet, "Efficient learning of Mahalanobis metrics for ranking", ICML 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.2.
    """

    description = Description(
        family="ranking",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(b t d m + d m²) for a mini-batch of b with t draws each, and rank m",
        reference="Lim and Lanckriet (2014)",
        exemptions=EXEMPTIONS
        | {
            "row order": "the queries and items of each step are drawn at random",
            "same digits": "one draw that rounding turns into a violator changes all later steps",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        max_draws: int = 64,
        n_candidates: int | None = 1000,
        learning_rate: float = 0.1,
        batch_size: int = 256,
        max_iter: int = 200,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.max_draws = max_draws
        self.n_candidates = n_candidates
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels or `Pairs` of a query and a reference."""
        check_count(self.max_draws, "max_draws")
        check_count(self.batch_size, "batch_size")
        check_real(self.learning_rate, "learning_rate", closed="neither")
        X, y, sides = self._rows_and_supervision(X, y)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        check_solver_memory(space.rank, space.rank, "Use StochasticMetric")
        lists = self._lists(space.points, y, sides, self.n_candidates)
        space.magnify(1 / np.sqrt(relevant_square(space.points, lists)))
        self.alpha_ = resolve_alpha(self.alpha, 0.1, len(lists.queries), space.rank)

        with (
            Workers(1) as workers,
            progress_bar("WARPMetric", self.max_iter, show=self.verbose) as report,
        ):
            whitener = _partial_whitener(space.points, lists, workers)
            points, rng = space.points @ whitener.T, make_generator(self.random_state)
            is_cut = self.n_components is None or is_share(self.n_components)
            axes = principal_axes(points)[:, : None if is_cut else int(self.n_components or 0)]
            level = _TYPICAL / relevant_square(points @ axes, lists)
            matrix = FixedRank(axes, np.full(axes.shape[1], level))
            reach, mean_square, losses = self.learning_rate * level * axes.shape[1] ** 0.5, 0.0, []
            for step in range(self.max_iter):
                loss, vectors, slopes = self._sample(points, lists, matrix.factor, rng)
                images = (vectors.T * slopes) @ (vectors @ matrix.axes)
                mean_square += (np.vdot(images, images) - mean_square) / min(step + 1, 20)
                rate = reach * (1 - step / self.max_iter) / (np.sqrt(mean_square) or 1.0)
                matrix = matrix.moved(vectors, -rate * slopes)
                losses.append(loss)
                report("loss", loss)
            factor = without_zero_rows(matrix.factor) @ whitener
            self.metric_ = Mahalanobis(factor=space.components(factor, self.n_components))

        if not factor.any():
            self._warn_of_collapse()
        self.objective_ = float(np.mean(losses[-1 - self.max_iter // 10 :]))
        self.n_iter_ = self.max_iter
        return self

    def _sample(
        self, points: Array, lists: Lists, factor: Array, rng: np.random.Generator
    ) -> tuple[float, Array, Array]:
        """A mini-batch's mean loss, and the v and slopes of its gradient in M, Σ slope · vvᵀ."""
        size = self.batch_size
        queries = rng.integers(len(lists.queries), size=size)
        weights = lists.weights[queries] / (size * lists.weights.mean())
        anchors, splits, stops = (
            lists.queries[queries],
            lists.splits[queries],
            lists.offsets[queries + 1],
        )
        near = points[anchors] - points[lists.items[rng.integers(lists.offsets[queries], splits)]]
        near_values = np.sum((near @ factor.T) ** 2, axis=1)
        values_of = _squared_distances(points, factor, anchors)

        far_rows, excess, ranks = anchors.copy(), np.zeros(size), np.zeros(size)
        pending, n_drawn = np.arange(size), 0
        while len(pending) and n_drawn < self.max_draws:
            count = min(max(3 * n_drawn, _FIRST_DRAWS), self.max_draws - n_drawn)
            places = rng.integers(
                splits[pending, None], stops[pending, None], (len(pending), count)
            )
            hinges = 1 + near_values[pending, None] - values_of(pending, lists.items[places])
            first = (hinges > 0).argmax(axis=1)
            rows = np.flatnonzero(hinges[np.arange(len(pending)), first] > 0)
            done, first = pending[rows], first[rows]
            far_rows[done], excess[done] = lists.items[places[rows, first]], hinges[rows, first]
            ranks[done] = (stops - splits)[done] // (n_drawn + first + 1)
            pending, n_drawn = np.delete(pending, rows), n_drawn + count

        pushes = weights * (digamma(ranks + 1) + np.euler_gamma) * (ranks > 0)
        loss = pushes @ excess + self.alpha_ * weights @ near_values
        far = (points[anchors] - points[far_rows])[ranks > 0]
        return (
            float(loss),
            np.r_[near, far],
            np.r_[pushes + self.alpha_ * weights, -pushes[ranks > 0]],
        )


def _squared_distances(points: Array, factor: Array, anchors: Array) -> Any:
    """A function from some of the anchors, and a row of items for each, to their values."""
    ours = points[anchors] @ factor.T
    embedding = points @ factor.T if len(points) <= 8 * len(anchors) else None

    def values(some: Array, items: Array) -> Array:
        theirs = points[items] @ factor.T if embedding is None else embedding[items]
        theirs -= ours[some, None]
        return np.einsum("ijk,ijk->ij", theirs, theirs)

    return values


def _partial_whitener(points: Array, lists: Lists, workers: Workers) -> Array:
    """It shrinks the directions in which relevant items differ more than is typical."""
    is_relevant, width = lists.grades > 0, points.shape[1]
    form = FactorForm(points, 1, workers)
    scatter = form.scatter(lists.anchors, lists.items, is_relevant / is_relevant.sum())
    floor = (0.01 + 10 * width / len(lists.queries)) / width
    return whitening(scatter + floor * np.eye(width))[0]
