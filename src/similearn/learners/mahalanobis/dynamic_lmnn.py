"""LMNN by mini-batches, in each of which the target neighbours are picked again."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_real, warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import warn_of_copies
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.metrics._vectors import squared_distances
from similearn.metrics.matrices import to_dense
from similearn.optim.descent import whitening
from similearn.search.sampling import make_generator

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory
from ._start import fitted_rows, starting_factor

#: The median d² from a query to a target at the start, in margins.
_TYPICAL = 3.0
#: A target this many times farther in d² than the batch's median would drown the others' steps.
_FAR = 1000
_SURVEYED_BATCHES = 16


class DynamicLMNN(MahalanobisLearner):
    """LMNN whose targets follow the metric, for many rows and for several labels to a row.

    Half of each mini-batch are queries, drawn from one label or a few, and half are any rows. A
    query's targets j are its k nearest rows of that label in the batch, under L as it is now. Its
    impostors l are the batch's rows that share no label with it. A step descends the mean over
    queries and targets of

        Σₗ [1 + ‖L(xᵢ - xⱼ)‖² - ‖L(xᵢ - xₗ)‖²]₊  +  (α / n) ‖L - L₀‖² / s²

    There is no pull, and the problem is not convex. The penalty stands in for the paper's early
    stopping: L₀ is the start, and s² the mean squared length of its rows. For a dense X, it and the
    steps are in coordinates that partly whiten the differences between queries and targets. Steps
    shrink linearly to zero.

    Parameters
    ----------
    n_neighbors : int, default=3
        k.
    n_components : int or float, optional
        The rows of L; by default the rank of X, and at most 100 for a sparse X. A float below 1
        cuts the default down to that share of its spectrum.
    alpha : float or "auto", default="auto"
        α. "auto" is 10 / √(1 + n / 100d).
    learning_rate : float, default=0.05
        The length of the first steps, as a share of the norm of L₀.
    batch_size : int, default=256
        Rows in a step.
    max_iter : int, default=300
        The number of steps. The cost of one does not depend on the number of rows.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    random_state : int, RandomState or None
        Draws the batches.
    verbose : bool, default=False
        Show a progress bar.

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
    Mensink, Verbeek, Perronnin and Csurka, "Metric learning for large scale image classification:
    generalizing to new classes at near-zero cost", ECCV 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "multilabel"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(b d r + b² (r + k)) for a mini-batch of b and rank r",
        reference="Mensink, Verbeek, Perronnin and Csurka (2012)",
        exemptions={
            "row order": "the rows of each step are drawn at random",
            "same digits": "one target that rounding swaps changes all later steps",
        },
        priority=1,
    )

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        n_components: float | None = None,
        alpha: float | str = "auto",
        learning_rate: float = 0.05,
        batch_size: int = 256,
        max_iter: int = 300,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or label-indicator matrix, y."""
        check_count(self.batch_size, "batch_size", minimum=4)
        check_real(self.learning_rate, "learning_rate", closed="neither")
        X, kind = self._check_fit_input(X, y)
        rows, tags = self._sort_by_label(y, kind)
        with (
            Workers(1),
            progress_bar("DynamicLMNN", self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X[rows], standardise=self.scale == "auto")
            rank = min(fitted_rows(self.n_components, "auto", X[: len(rows)]), space.rank)
            check_solver_memory(rank, space.rank)
            self.alpha_ = resolve_alpha(self.alpha, 10, len(rows), space.rank)
            batches = draw_batches(tags, self.batch_size, make_generator(self.random_state))
            start = starting_factor("auto", space, tags, rank, None)
            start, whitener, inverse = self._survey(space.points, start, batches)
            points = space.points @ whitener.T

            factor = start = start @ inverse
            size, mean_square, losses = np.linalg.norm(start), 0.0, []
            weight = self.alpha_ * rank / (len(rows) * size**2)
            for step, batch in enumerate(islice(batches, self.max_iter)):
                loss, gradient = batch_loss(points[batch.rows], batch, factor, self.n_neighbors)
                losses.append(loss + weight * np.sum((factor - start) ** 2))
                mean_square += (np.vdot(gradient, gradient) - mean_square) / min(step + 1, 20)
                rate = self.learning_rate * size * (1 - step / self.max_iter)
                rate /= np.sqrt(mean_square) or 1.0
                # The penalty's step is implicit, so that no α makes it overshoot.
                factor = start + (factor - rate * gradient - start) / (1 + 2 * rate * weight)
                report("loss", losses[-1])
            self.metric_ = Mahalanobis(
                factor=space.components(factor @ whitener, self.n_components)
            )

        if not any(losses):
            warn("DynamicLMNN kept its starting metric, under which no row has an impostor.")
        self.objective_ = float(np.mean(losses[-1 - self.max_iter // 10 :]))
        self.n_iter_ = self.max_iter
        return self

    def _survey(
        self, points: Matrix, start: Array, batches: Iterator["Batch"]
    ) -> tuple[Array, Matrix, Matrix]:
        """From the targets of a few batches: the start at its scale, a whitener and its inverse."""
        ends = []
        for batch in islice(batches, _SURVEYED_BATCHES):
            embedding = points[batch.rows] @ start.T
            _, queries, targets = _pick_targets(embedding, batch, self.n_neighbors)
            ends.append(batch.rows[[queries, targets]])
        queries, targets = np.hstack(ends)
        offsets = points[queries] - points[targets]
        squares = np.sum((offsets @ start.T) ** 2, axis=1)
        if np.mean(is_apart := squares > 1e-24) < 0.5:
            warn_of_copies("DynamicLMNN")
        start = start * np.sqrt(_TYPICAL / (np.median(squares[is_apart]) if is_apart.any() else 1))
        width = points.shape[1]
        if sparse.issparse(points):
            return start, *[sparse.eye_array(width, format="csr")] * 2
        scatter = offsets.T @ offsets / (np.vdot(offsets, offsets) or 1.0)
        floor = (0.1 + 10 * width / points.shape[0]) / width
        return start, *whitening(scatter + floor * np.eye(width))


class Batch(NamedTuple):
    """The queries are the first `rows`. The masks have a row for each, and a column for all."""

    rows: Array
    is_mate: Array
    is_impostor: Array


def draw_batches(tags: Matrix, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """A label's chance of giving queries is in proportion to its rows."""
    uses, n_rows = tags.tocsc(), tags.shape[0]
    counts = np.diff(uses.indptr)
    usable = np.flatnonzero((counts > 1) & (counts < n_rows))
    if not len(usable):
        raise ValueError("y needs a label that two rows share, and that some other row lacks.")
    lots, n_queries = usable.repeat(counts[usable]), min(size, n_rows) // 2 + 1
    while True:
        queries, labels = np.empty(0, np.intp), np.empty(0, np.intp)
        for label in rng.choice(lots, n_queries):
            members = uses.indices[uses.indptr[label] : uses.indptr[label + 1]]
            count = min(len(members), max(2, n_queries - len(queries)))
            fresh = np.setdiff1d(rng.choice(members, count, replace=False), queries)
            queries, labels = np.r_[queries, fresh], np.r_[labels, np.full(len(fresh), label)]
            if len(queries) >= n_queries:
                break
        others = rng.choice(n_rows, min(size, n_rows), replace=False)
        rows = np.r_[queries, others[~np.isin(others, queries)]][: max(size, len(queries))]
        present, places = np.unique((own := tags[rows]).indices, return_inverse=True)
        table = to_dense(sparse.csr_array((own.data, places, own.indptr)))
        is_mate = table[:, np.searchsorted(present, labels)].T > 0
        np.fill_diagonal(is_mate, False)
        yield Batch(rows, is_mate, table[: len(queries)] @ table.T == 0)


def _pick_targets(embedding: Array, batch: Batch, k: int) -> tuple[Array, Array, Array]:
    """The queries' squared distances, and the places of each pair of a query and a target."""
    squares = squared_distances(embedding[: len(batch.is_mate)], embedding)
    k = min(k, len(embedding) - 1)
    nearest = np.argpartition(np.where(batch.is_mate, squares, np.inf), k - 1, axis=1)[:, :k]
    queries, turns = np.nonzero(np.take_along_axis(batch.is_mate, nearest, 1))
    targets = nearest[queries, turns]
    lengths = squares[queries, targets]
    is_near = lengths <= _FAR * (np.median(lengths[lengths > 0]) if lengths.any() else 0)
    return squares, queries[is_near], targets[is_near]


def batch_loss(points: Matrix, batch: Batch, factor: Array, k: int) -> tuple[float, Array]:
    """The mean over queries and targets of the sum of their hinges, and its gradient in L."""
    embedding = points @ factor.T
    squares, queries, targets = _pick_targets(embedding, batch, k)
    excess = (
        1 + squares[queries, targets, None] - np.where(batch.is_impostor, squares, np.inf)[queries]
    )
    is_active = excess > 0
    n_queries, n_pairs = len(squares), len(queries)
    of_query = sparse.csr_array(
        (np.ones(n_pairs), (queries, np.arange(n_pairs))), (n_queries, n_pairs)
    )
    weights = -(of_query @ is_active.astype(np.float64))
    weights[queries, targets] = is_active.sum(axis=1)
    pulls = weights.sum(axis=0)[:, None] * embedding - weights.T @ embedding[:n_queries]
    pulls[:n_queries] += weights.sum(axis=1)[:, None] * embedding[:n_queries] - weights @ embedding
    return float(excess[is_active].sum() / n_pairs), 2 * (points.T @ pulls).T / n_pairs
