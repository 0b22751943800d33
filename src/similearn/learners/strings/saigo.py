"""Substitution scores and gap costs that tell similar strings from decoys."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_flag, check_real
from similearn.constraints import Constraints, Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners.base import Description
from similearn.metrics import LocalAlignmentKernel
from similearn.metrics.strings.affine import AffineAlignment
from similearn.metrics.strings.alphabet import String
from similearn.metrics.strings.lane_tasks import LaneTasks
from similearn.metrics.strings.local_sums import BYTES_PER_CELL, LocalSums
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.optim.lbfgs import minimize
from similearn.search.sampling import make_generator

from ._base import StringLearner
from ._decoys import Panels, cut_to_windows, draw_panels, with_decoys
from ._start_scores import start_of, widened

#: Added to the variance of the decoys' log k, which is zero if they all score alike.
LEAST_VARIANCE = 0.01
#: A good length penalty is this many times the size of a score.
_LENGTH_UNIT = 10.0


class SaigoAlignment(StringLearner):
    """The scores and gap costs of the local alignment kernel (7.1), for finding remote homologues.

    Let μ and σ be the mean and the deviation of a query's log k against its decoys. For a string
    that is similar to the query,

        z = (log k - μ) / σ,    E = D (1 - exp(-exp(-πz/√6 - γ)))

    is how many of D decoys would score higher, by the extreme value law; γ is Euler's constant.
    With θ the scores and the two gap costs, L-BFGS minimises, through μ and σ as well,

        Σ over similar pairs of weight · E / (1 + E)  +  α/2 ‖t (θ - θ₀)‖².

    The first term is the paper's confidence 1 / (1 + E), as a loss; the book leaves it out, and it
    is reconstructed here. The paper stops early, where this has the penalty, and has a far larger
    D. The variance has 0.01 added. Substitutions move by the same amount in both directions.

    A query's decoys are the strings that it has a dissimilar pair with, or those of other classes.
    Shuffles of its similar strings, of weight 1, make up their number, so similar pairs suffice.

    A local score ignores what it leaves unaligned. For words and short records, use `OncinaSebban`
    or `BilenkoMooney`.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, the pull towards `init`. "auto" is 2.5, or 0.1 for "identity", which says
        little; it fades as the pairs grow in number.
    init : "auto", "identity", scores or an alignment metric, default="auto"
        θ₀. "identity" is 5 for a match and -4 otherwise. "auto" is that, or "BLOSUM62" if the
        strings are proteins in capitals, which needs the `bio` extra. Scores are as for
        `NeedlemanWunsch`. Gaps start at 11 and 1, unless a metric brings its own.
    t : float, default=0.5
        The kernel's parameter, which stays fixed.
    correct_length : bool, default=True
        Whether θ also has a tenth of the kernel's `length_penalty`, which the paper lacks. Without
        it, long references outrank related ones.
    database_size : float, default=1
        D. The default suits the AUC. A larger one cares more about the very top of a ranking, and
        gives up on hard pairs.
    max_samples : int, default=2000
        With labels, the most rows that are drawn as queries.
    n_neighbors : int, default=8
        With labels, how many members of its class are drawn at random for a query.
    n_impostors : int, default=16
        The decoys of a query. With labels they are drawn at random.
    window : int, default=400
        Training cuts longer strings to this length, around a similar pair's best alignment under
        `init`. The learned metric reads whole strings.
    max_iter : int, default=200
    tol : float, default=1e-3
        Stop when five iterations gain less than this for each similar pair.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit. The penalty still pulls towards `init`.
    n_jobs : int, default=-1
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : LocalAlignmentKernel
        It gives log(k) / t, and need not be positive semi-definite.
    objective_, alpha_ : float
    n_iter_ : int

    References
    ----------
    Saigo, Vert and Akutsu, "Optimizing amino acid substitution matrices with a local alignment
    kernel", BMC Bioinformatics 7, 2006.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.2 and 9.2.
    """

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="local alignment",
        global_optimum=False,
        cost="O(l²) a pair or decoy, for strings of length l",
        reference="Saigo, Vert and Akutsu (2006)",
        exemptions={
            "only dissimilar pairs": "the loss is a sum over similar pairs; the others are decoys"
        },
        priority=1,
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        init: Any = "auto",
        t: float = 0.5,
        correct_length: bool = True,
        database_size: float = 1.0,
        max_samples: int = 2000,
        n_neighbors: int = 8,
        n_impostors: int = 16,
        window: int = 400,
        max_iter: int = 200,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.init = init
        self.t = t
        self.correct_length = correct_length
        self.database_size = database_size
        self.max_samples = max_samples
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.window = window
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from class labels, or from pairs of which some are similar."""
        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            loss = self._loss(X, y, workers)
            resumes = self.warm_start and hasattr(self, "metric_")
            start = loss.point_of(self.metric_) if resumes else loss.start
            start = np.r_[start[:-2], np.maximum(start[-2:], 0.1)]  # A root of zero has no slope.
            size = loss.panels.weights[loss.panels.similar].sum()
            found, n_iter, converged = minimize(loss, start, self.max_iter, self.tol, size, report)
        self._warn_if_short(converged, n_iter, self.max_iter)
        self.metric_, self.alpha_ = loss.metric_of(found.point), loss.alpha
        self.objective_, self.n_iter_ = found.value, n_iter
        return self

    def score_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """The learned substitution scores, as a data frame. `metric_` has the gap costs."""
        check_is_fitted(self)
        return self.metric_.score_table(symbols)

    def _pairs_of_labels(self, items: list[String], labels: Labels) -> Pairs:
        rng = make_generator(self.random_state)
        return draw_panels(items, labels, self.max_samples, self.n_neighbors, self.n_impostors, rng)

    def _loss(self, X: Items, y: Any, workers: Workers) -> "_Loss":
        t = check_real(self.t, "t", closed="neither")
        database_size = check_real(self.database_size, "database_size", closed="neither")
        check_count(self.max_samples, "max_samples")
        check_count(self.n_impostors, "n_impostors", minimum=2)
        check_count(self.window, "window")
        correct_length = check_flag(self.correct_length, "correct_length")
        data = self._training_pairs(X, y, (True,))
        start = start_of(self.init, data)
        data, operations = widened(data, start._table)
        rng, given = make_generator(self.random_state), isinstance(y, Constraints)
        panels = with_decoys(data.strings, data.pairs, self.n_impostors, rng, both_ways=given)
        if panels.references.lengths.max() > self.window:
            panels = cut_to_windows(panels, self.window, start, operations.symbols)
        n_similar = int(panels.similar.sum())
        strength = 0.1 if start.scores is None else 2.5
        alpha = resolve_alpha(self.alpha, strength, n_similar, len(operations.symbols))
        return _Loss(panels, operations, start, t, correct_length, database_size, alpha, workers)


def doubt(log_k: Array, panels: Panels, database_size: float) -> tuple[float, Array]:
    """Σ weight · E / (1 + E), and its gradient in the log k of every pair."""
    query, similar = panels.query, panels.similar

    def sum_by_query(values: Array) -> Array:
        return np.bincount(query, values)[query]

    shares = np.where(similar, 0, panels.weights)
    shares /= sum_by_query(shares)
    deviation = log_k - sum_by_query(shares * log_k)
    sigma = np.sqrt(sum_by_query(shares * deviation**2) + LEAST_VARIANCE)
    z = deviation / sigma
    rate = np.exp(np.minimum(-np.pi * z / np.sqrt(6) - np.euler_gamma, 50))
    E = -database_size * np.expm1(-rate)
    weights = np.where(similar, panels.weights, 0)
    dz = -weights * database_size * np.exp(-rate) * rate * np.pi / np.sqrt(6) / (1 + E) ** 2
    through_decoys = shares * (sum_by_query(dz) + z * sum_by_query(dz * z))
    return float(weights @ (E / (1 + E))), (dz - through_decoys) / sigma


class _Loss:
    """A point has t times each free score and the length penalty, then √(t × each gap cost)."""

    def __init__(
        self,
        panels: Panels,
        operations: Operations,
        start: AffineAlignment,
        t: float,
        correct_length: bool,
        database_size: float,
        alpha: float,
        workers: Workers,
    ) -> None:
        self.panels, self.alpha, self._operations, self._t = panels, alpha, operations, t
        self._database_size, self._workers = database_size, workers
        # What no pair can bear on keeps its start, so an unseen symbol still matches itself best.
        sides = np.c_[operations.query, operations.reference]
        self._free = np.flatnonzero(
            ((sides > 0) & (sides < operations.alphabet.unseen)).all(axis=1)
        )
        twins = np.minimum(self._free, operations.mirror()[self._free])
        self._leaders, self._tied = np.unique(twins, return_inverse=True)
        self._scores = t * start._table.on(operations)
        self._length_unit = _LENGTH_UNIT * correct_length
        self._log_lengths = np.log1p(panels.references.lengths)[panels.reference]
        self.start = self.point_of(start)

        pairs = np.c_[panels.query, panels.reference]
        tasks, self._places = LaneTasks.of_pairs(panels.queries, panels.references, pairs)
        self._parts = [(part, tasks[part]) for part in tasks.parts()]
        self._shape, self._work = tasks.members.shape, 30.0 * tasks.cells.sum()
        check_memory(
            BYTES_PER_CELL * tasks.cells.max() * workers.threads_for(self._work),
            "The gradient of the longest pair",
            "Lower window",
        )

    def point_of(self, metric: AffineAlignment) -> Array:
        scores = metric._table.on(self._operations)[self._leaders]
        gaps = self._t * np.array([metric.gap_open, metric.gap_extend])
        penalty = getattr(metric, "length_penalty", 0.0) / _LENGTH_UNIT
        return np.r_[self._t * scores, self._t * penalty, np.sqrt(gaps)]

    def metric_of(self, point: Array) -> LocalAlignmentKernel:
        values = self._logs(point) / self._t
        table = EditTable(self._operations, values[:-2])
        gaps, penalty = -values[-2:], self._length_unit * point[-3] / self._t
        return LocalAlignmentKernel(
            table, gap_open=gaps[0], gap_extend=gaps[1], t=self._t, length_penalty=penalty
        )

    def _logs(self, point: Array) -> Array:
        logs = np.r_[self._scores, -(point[-2:] ** 2)]
        logs[self._free] += (point - self.start)[self._tied]
        return logs

    def __call__(self, point: Array) -> tuple[float, Array]:
        sums = LocalSums(self._operations.lookup, self._logs(point))
        parts, run = self._parts, self._workers.map
        log_k = np.vstack(list(run(lambda part: sums.log_sums(part[1]), parts, self._work)))
        slopes = np.zeros(self._shape)
        lengths = self._length_unit * self._log_lengths  # The query's own cancels in z.
        corrected = log_k.ravel()[self._places] - point[-3] * lengths
        value, by_pair = doubt(corrected, self.panels, self._database_size)
        slopes.ravel()[self._places] = by_pair
        counts: Any = sum(
            run(lambda p: sums.gradient(p[1], log_k[p[0]], slopes[p[0]]), parts, self._work)
        )
        moved = np.r_[point[:-2] - self.start[:-2], point[-2:] ** 2 - self.start[-2:] ** 2]
        gradient = np.r_[
            np.bincount(self._tied, counts[self._free]), -by_pair @ lengths, -counts[-2:]
        ]
        gradient += self.alpha * moved
        gradient[-2:] *= 2 * point[-2:]
        return value + self.alpha / 2 * float(moved @ moved), gradient
