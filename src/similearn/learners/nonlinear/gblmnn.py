"""Gradient-boosted LMNN."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.memory import check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, inner_step, progress_bar
from similearn._utils.silence import ignoring_warnings
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_real
from similearn.learners._early_stopping import EarlyStopping, HeldOut, hold_out
from similearn.learners._embedding import Coordinates
from similearn.learners.base import Description
from similearn.learners.mahalanobis._impostors import ImpostorSet
from similearn.learners.mahalanobis._lmnn_passes import LargeMarginPasses
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.learners.mahalanobis._start import fitted_rows
from similearn.metrics import Euclidean, Mapped, TreeMap
from similearn.search.sampling import make_generator
from similearn.search.targets import find_targets

from ._boosting import Booster
from ._trees import Tree, TreeGrower

#: The trees between two scans for impostors, and between two held-out scores.
ROUND = 10
_MAX_DEPTH = 12


class GBLMNN(Coordinates, LargeMarginPasses):
    """Gradient-boosted LMNN: regression trees bend the embedding that `LMNN` learns.

    The distance is ‖φ(x) - φ(x')‖, with φ(x) = Lx + Σₜ ηₜ hₜ(x). L is LMNN's map. Each tree hₜ
    splits on the features of x, and is fitted by least squares to the negative gradient, in φ, of

        (1 - μ) Σᵢⱼ d²(xᵢ, xⱼ)  +  μ Σᵢⱼₗ [m + d²(xᵢ, xⱼ) - d²(xᵢ, xₗ)]₊

    over each row's targets j under L, and all rows l of other classes. Held-out rows choose the
    number of trees, which may be zero, and the model is then fitted again on all the rows.

    Departures from the published method: the step ηₜ is halved until the objective falls; the
    hinge's corner is rounded; splits are among up to 64 quantiles of each feature; a tree sees at
    most 512 features, drawn at random; and with more than 16 dimensions, splits are judged on a
    random projection of the gradient to 16.

    Parameters
    ----------
    n_estimators : int, default=1000
        The most trees. With 0, the metric is that of `LMNN` with the same settings.
    max_depth : int, default=6
        Of each tree; at most 12.
    min_samples_leaf : int, default=5
    learning_rate : float, default=0.03
        The longest step η.
    margin : float, default=0.1
        m. The published 1, which L is fitted to, makes the trees overfit sooner.
    validation_fraction : float or None, default=0.15
        The share of the rows to hold out; of few rows, up to a quarter. With None, all
        `n_estimators` trees are grown.
    n_iter_no_change : int, default=10
        Stop after this many rounds of ten trees without a better held-out score.
    n_neighbors : int, default=3
        The number of targets of each row.
    n_components : int or float, optional
        The dimension of the embedding, as in `LMNN`. The trees still see every feature.
    n_passes : int, default=3
        LMNN's passes. The trees do much better from targets that have been picked again.
    push_weight : float in (0, 1], default=0.5
        μ.
    alpha : float or "auto", default="auto"
        LMNN's penalty on L.
    scale : "auto" or None, default="auto"
        Whether LMNN standardises the columns. The trees do not depend on their units.
    max_iter : int, default=1000
        LMNN's most iterations.
    tol : float, default=1e-3
        LMNN's tolerance.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        The Euclidean distance after a `TreeMap`.
    n_estimators_ : int
    validation_scores_ : array or None
        Before the first round and after each: k-NN accuracy, with part marks for a close vote.
    objective_ : float
        With the exact hinge. It is an estimate if rows have over 256 impostors on average.
    alpha_ : float
    n_iter_ : int
        LMNN's iterations.

    References
    ----------
    Kedem, Tyree, Weinberger, Sha and Lanckriet, "Non-linear metric learning", NIPS 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.1.2.
    """

    description = Description(
        family="nonlinear",
        input_kind="vector",
        supervision=("labels",),
        form="embedding",
        global_optimum=False,
        cost="O(n d p) for a tree of depth p, and O(n² d) for a scan every ten trees",
        reference="Kedem, Tyree, Weinberger, Sha and Lanckriet (2012)",
        exemptions={
            "sparse": "it starts from LMNN, which whitens the data and makes every row dense",
            "row order": "the rows that it holds out are drawn at random",
            "same digits": "a greedy split turns a rounding error into another tree",
        },
        priority=3,
        settings=({"n_passes": 1},),
    )

    def __init__(
        self,
        *,
        n_estimators: int = 1000,
        max_depth: int = 6,
        min_samples_leaf: int = 5,
        learning_rate: float = 0.03,
        margin: float = 0.1,
        validation_fraction: float | None = 0.15,
        n_iter_no_change: int = 10,
        n_neighbors: int = 3,
        n_components: float | None = None,
        n_passes: int = 3,
        push_weight: float = 0.5,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.learning_rate = learning_rate
        self.margin = margin
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_passes = n_passes
        self.push_weight = push_weight
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        self._check_tree_parameters()
        stopping = EarlyStopping(self.n_iter_no_change, tol=0.0)
        X, _ = self._check_fit_input(X, y)
        X, labels = self._labelled_rows(X, y, needed=self.n_neighbors + 1)
        rng = make_generator(self.random_state)
        training, held_out = hold_out(labels, self.validation_fraction, rng)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("GBLMNN", 2 * self.n_estimators, show=self.verbose) as report,
        ):
            n_trees = self.n_estimators
            if held_out is not None and n_trees:
                n_trees = self._count_trees(X, training, held_out, stopping, workers, report)
            factor = self._fit_linear(X, labels, workers)
            booster = self._booster(X, factor, labels, workers)
            trees = [tree for batch in _rounds(booster, n_trees, report) for tree in batch]

        self.metric_ = Mapped([self._tree_map(factor, trees)], Euclidean())
        self.n_estimators_, self.objective_ = n_trees, booster.objective
        self.validation_scores_ = np.array(stopping.scores) if stopping.scores else None
        return self

    def _check_tree_parameters(self) -> None:
        check_count(self.n_estimators, "n_estimators", minimum=0)
        check_count(self.min_samples_leaf, "min_samples_leaf")
        check_real(self.learning_rate, "learning_rate", closed="neither")
        check_real(self.margin, "margin", closed="neither")
        if check_count(self.max_depth, "max_depth") > _MAX_DEPTH:
            raise ValueError(f"max_depth must be at most {_MAX_DEPTH}; got {self.max_depth}.")

    def _fit_linear(self, X: Array, labels: Labels, workers: Workers) -> Array:
        space = WorkingSpace(X, standardise=self.scale == "auto")
        n_rows = fitted_rows(self.n_components, "auto", X)
        check_solver_memory(min(n_rows, space.rank), space.rank)
        check_memory(
            12 * self.n_estimators * 2**self.max_depth * n_rows,
            f"Holding {self.n_estimators} trees of {n_rows} outputs",
            "Lower n_estimators, max_depth or n_components; or reduce the features with PCA",
        )
        self.alpha_ = self._resolve_alpha(space, labels)
        problem, solution = self._solve_passes(
            space, labels, self.alpha_, n_rows, None, workers, inner_step
        )
        self._warn_if_degenerate(space, problem, solution)
        self.n_iter_ = solution.n_iter
        return space.components(solution.factor, self.n_components or n_rows)

    def _booster(self, X: Array, factor: Array, labels: Labels, workers: Workers) -> Booster:
        start = (X - X[0].astype(np.float64)) @ factor.T
        start -= start.mean(axis=0)
        targets = find_targets(start, labels.starts, self._count_targets(labels), workers)
        pairs = ImpostorSet(labels.starts, targets, self.push_weight, workers)
        grower = TreeGrower(X, self.max_depth, self.min_samples_leaf, workers)
        rng = make_generator(self.random_state)
        return Booster(start, self.margin, pairs, grower, self.learning_rate, rng)

    def _count_trees(
        self,
        X: Array,
        training: Labels,
        held_out: HeldOut,
        stopping: EarlyStopping,
        workers: Workers,
        report: Report,
    ) -> int:
        """How many trees, after an LMNN of the training rows, serve the held-out rows best."""
        scored, X = X[held_out.rows], X[training.order]
        training = encode_labels(training.codes[training.order])
        with ignoring_warnings():  # The last fit gives its own.
            factor = self._fit_linear(X, training, workers)
        images, n_grown, best = self._tree_map(factor, []).transform(scored), 0, 0
        stopping.is_best(held_out.score(Euclidean(), images, self.n_jobs))
        for trees in _rounds(
            self._booster(X, factor, training, workers), self.n_estimators, report
        ):
            images += self._tree_map(0 * factor, trees).transform(scored)
            n_grown += len(trees)
            if stopping.is_best(held_out.score(Euclidean(), images, self.n_jobs)):
                best = n_grown
            if stopping.is_done:
                break
        return best

    def _tree_map(self, factor: Array, trees: list[Tree]) -> TreeMap:
        if trees:
            return TreeMap(factor, *map(np.array, zip(*trees, strict=True)))
        return TreeMap(factor, np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 1, len(factor))))


def _rounds(booster: Booster, n_trees: int, report: Report) -> Iterator[list[Tree]]:
    for part in slices(n_trees, ROUND):
        trees = []
        for _ in range(part.start, part.stop):
            trees.append(booster.add_tree())
            report("objective", booster.objective)
        booster.refresh()
        yield trees
