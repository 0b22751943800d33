"""Large margin nearest neighbours under the χ² distance."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, class_means, encode_labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_real, warn
from similearn.learners._early_stopping import EarlyStopping, HeldOut, hold_out
from similearn.learners._embedding import Coordinates
from similearn.learners._supervision import warn_of_copies
from similearn.learners.base import Description
from similearn.metrics import ChiSquared, Mapped, SimplexMap
from similearn.search.sampling import make_generator

from ._base import HistogramLearner
from ._chi2_problem import ChiSquaredProblem

#: The share of its mass that a bin keeps at the start. A softmax near 1 would hardly move.
_KEPT = 0.8
_STEPS_BETWEEN_SCANS = 3


class Chi2LMNN(Coordinates, HistogramLearner):
    """χ²-LMNN: a linear map of histograms, under which the χ² distance suits k-NN.

    With d(x, x') = χ²(Lx, Lx'), it lowers the book's (6.7),

        (1 - μ) Σᵢⱼ d(xᵢ, xⱼ)  +  μ Σᵢⱼₗ [γ + d(xᵢ, xⱼ) - d(xᵢ, xₗ)]₊

    where j runs over the k *targets* of i, its closest rows of the same class under the plain χ²,
    and l over the rows of other classes. Each column of L is the softmax of a column of free
    logits, so Lx is a histogram again. The problem is not convex.

    The paper descends by plain subgradient steps; this takes Adam's, and counts only each row's
    `n_impostors` closest impostors, which it finds again every third step. There is no penalty:
    held-out rows choose how many steps to take, and then that many are taken on all the rows.

    Parameters
    ----------
    n_components : int, optional
        The number of bins after the map; by default that of X. A smaller map starts from a
        clustering of the bins by the classes that fill them.
    n_neighbors : int, default=3
        k.
    n_impostors : int, default=50
    push_weight : float in (0, 1], default=0.5
        μ.
    margin : float, default=0.1
        γ, as a share of the median distance of a target at the start.
    learning_rate : float, default=0.15
        About how far a logit moves in a step.
    validation_fraction : float or None, default=0.2
        The share of the rows to hold out. With None, the objective alone ends the fit.
    n_iter_no_change : int, default=25
        Stop after this many steps without a better held-out score, or a lower objective.
    max_iter : int, default=500
        The most steps.
    tol : float, default=1e-3
        The least change that counts as better: in the score, or as a share of the first objective.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Chooses the held-out rows.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        `ChiSquared` after a `SimplexMap`.
    components_ : array of shape (n_components, n_features)
        L.
    margin_ : float
        γ.
    objective_ : float
    validation_scores_ : array or None
        At the start and after each step: k-NN accuracy, with part marks for close votes.
    n_steps_ : int
        The steps that gave L.
    n_iter_ : int
        The steps that were tried.

    References
    ----------
    Kedem, Tyree, Weinberger, Sha and Lanckriet, "Non-linear metric learning", NIPS 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.4.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> histograms = Chi2LMNN(n_components=5, random_state=0).fit_transform(X, y)
    >>> histograms.shape, bool(np.allclose(histograms.sum(axis=1), 1))
    ((537, 5), True)
    """

    description = Description(
        family="histogram",
        input_kind="histogram",
        supervision=("labels",),
        form="chi_squared",
        global_optimum=False,
        cost="O(n d r + n² r) for r new bins",
        reference="Kedem, Tyree, Weinberger, Sha and Lanckriet (2012)",
        exemptions={"row order": "the rows that choose the number of steps are drawn at random"},
        priority=3,
    )

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_neighbors: int = 3,
        n_impostors: int = 50,
        push_weight: float = 0.5,
        margin: float = 0.1,
        learning_rate: float = 0.15,
        validation_fraction: float | None = 0.2,
        n_iter_no_change: int = 25,
        max_iter: int = 500,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.push_weight = push_weight
        self.margin = margin
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def components_(self) -> Array:
        return self.metric_.maps[0].matrix  # type: ignore[attr-defined]

    def transform(self, X: Items) -> Array:
        """The new histograms, between which the learned distance is `ChiSquared`."""
        return super().transform(X)

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from histograms, the rows of X, and their class labels y."""
        check_real(self.push_weight, "push_weight", 0, 1, closed="right")
        check_real(self.margin, "margin", closed="neither")
        check_real(self.learning_rate, "learning_rate", closed="neither")
        shares, _ = self._check_histograms(X, y)
        n_bins = shares.shape[1]
        n_new = n_bins if self.n_components is None else self.n_components
        check_count(n_new, "n_components", minimum=2)
        check_memory(
            48 * n_bins * n_new + 8 * n_bins**2 * (n_new < n_bins),
            f"Learning a {n_new} x {n_bins} map",
            "Lower n_components, or drop the rarest bins",
        )
        shares, labels = self._labelled_rows(shares, y, needed=self.n_neighbors + 1)
        training, held_out = hold_out(
            labels, self.validation_fraction, make_generator(self.random_state)
        )
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("Chi2LMNN", 2 * self.max_iter, show=self.verbose) as report,
        ):
            problem, best = self._search(shares, training, held_out, n_new, workers, report)
            if held_out is not None:
                steps = self._steps(shares, labels, n_new, workers, report)
                problem, _, best = next(islice(steps, self.n_steps_, None))
            problem.move_to(best)
            problem.find_impostors()
            self.objective_, self.margin_ = problem.evaluate()[0], problem.margin

        matrix = problem.map / problem.map.sum(axis=0, dtype=np.float64)
        self.metric_ = Mapped([SimplexMap(matrix)], ChiSquared())
        if problem.share_of_copies > 0.5:
            warn_of_copies("Chi2LMNN")
        if not self.n_steps_:
            warn("Chi2LMNN kept its untrained start, on which no step improved.")
        return self

    def _search(
        self,
        shares: Array,
        training: Labels,
        held_out: HeldOut | None,
        n_new: int,
        workers: Workers,
        report: Report,
    ) -> tuple[ChiSquaredProblem, Array]:
        """Step until nothing improves. Sets `n_steps_`, and returns the logits after so many."""
        stopping, first = EarlyStopping(self.n_iter_no_change, self.tol), 0.0
        labels = encode_labels(training.codes[training.order])
        steps = self._steps(shares[training.order], labels, n_new, workers, report)
        for n_iter, (problem, objective, logits) in enumerate(islice(steps, self.max_iter + 1)):
            if held_out is None:
                first = first or objective or 1.0
                score = -objective / first
            else:
                images = shares[held_out.rows].astype(np.float32) @ problem.map.T
                score = held_out.score(ChiSquared(), images, self.n_jobs)
            if stopping.is_best(score):
                self.n_steps_, best = n_iter, logits
            if stopping.is_done:
                break
        self.n_iter_ = n_iter
        self.validation_scores_ = None if held_out is None else np.array(stopping.scores)
        self._warn_if_short(stopping.is_done, n_iter, self.max_iter)
        return problem, best

    def _steps(
        self, shares: Array, labels: Labels, n_new: int, workers: Workers, report: Report
    ) -> Iterator[tuple[ChiSquaredProblem, float, Array]]:
        """The problem, its objective and the logits: at the start, and after each step of Adam."""
        logits = _starting_logits(shares, labels, n_new)
        problem = ChiSquaredProblem(
            shares.astype(np.float32), labels, logits, self.n_neighbors, self.n_impostors,
            self.push_weight, self.margin, workers,
        )  # fmt: skip
        mean, square = np.zeros_like(logits), np.zeros_like(logits)
        for step in count(1):
            objective, gradient = problem.evaluate()
            yield problem, objective, logits
            report("objective", objective)
            mean += 0.2 * (gradient - mean)
            square += 0.05 * (gradient**2 - square)
            rate = float(self.learning_rate * (1 - 0.95**step) ** 0.5 / (1 - 0.8**step))
            logits = logits - rate * mean / (np.sqrt(square) + np.float32(1e-12))
            problem.move_to(logits)
            if step % _STEPS_BETWEEN_SCANS == 0:
                problem.find_impostors()


def _starting_logits(shares: Array, labels: Labels, n_new: int) -> Array:
    """Each bin goes mostly to one new bin. Equal rows of L would stay equal for ever."""
    n_bins = shares.shape[1]
    homes = np.arange(n_bins)
    if n_new < n_bins:
        by_class = class_means(shares, labels.codes) + 1e-3 / n_bins
        profiles = np.sqrt(by_class / by_class.sum(axis=0)).T
        homes = cut_tree(ward(profiles), n_clusters=n_new).ravel()
    lead = np.log(_KEPT / (1 - _KEPT) * (n_new - 1))
    return (lead * (homes == np.arange(n_new)[:, None])).astype(np.float32)
