"""The random forest distance."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import check_random_state

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory, row_blocks, slices
from similearn._utils.parallel import thread_count
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_flag, warn
from similearn.constraints import Pairs
from similearn.learners._maps import standardiser
from similearn.learners._supervision import count_to_draw, random_pairs, usable_of_both_signs
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.metrics import ForestDistance, Mapped
from similearn.search.listed import closeness

_MOST_DRAWN, _MOST_SCORED, _MOST_FEATURES = 100_000, 10_000, 10_000
_MOST_UNBINNED, _N_BINS = 10_000, 256


class RFD(VectorLearner):
    """The random forest distance: the share of trees that call a pair dissimilar.

    A pair becomes the features (|x - x'|, (x + x') / 2), and scikit-learn's random forest learns to
    tell similar pairs from dissimilar ones. The second half says where the pair lies, so the trees
    can judge differences in their own way in each region. The distance lies between 0 and 1. It is
    symmetric, but an item's distance from itself need not be 0, and equal values are common.

    A tree votes with the share of dissimilar pairs in its leaf, which is the book's 0 or 1 when the
    trees are grown in full. Past 10,000 pairs, a feature is split only at 256 of its quantiles,
    which saves up to half the time on continuous columns.

    Parameters
    ----------
    n_estimators : int, default=100
    max_depth : int, optional
    min_samples_leaf : int, default=1
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
        These four are `RandomForestClassifier`'s.
    position : bool, default=True
        Whether the trees see (x + x') / 2.
    n_constraints : int or "auto", default="auto"
        How many random pairs to draw from labels. "auto" is ten a row, within 2,000 and 100,000.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        A `ForestDistance` on standardised columns, which only keeps float32 from losing digits.
    feature_importances_ : array of shape (2, n_features)
        The forest's, for the differences and for the position.
    objective_ : float
        The mean squared error of the distance on up to 10,000 training pairs.
    n_iter_ : int
        The number of trees.

    References
    ----------
    Xiong, Johnson, Xu and Corso, "Random forests for metric learning with implicit pairwise
    position dependence", KDD 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.2.
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="forest",
        global_optimum=False,
        cost="O(m log² m √d) a tree, for m pairs",
        reference="Xiong, Johnson, Xu and Corso (2012)",
        exemptions={
            "sparse": "the position of a pair is taken among centred rows, which are dense",
            "one sign": "a classifier of pairs needs both of its classes",
            "oblique signal": "a split reads one feature, so it cannot cancel noise between two",
            "dense signal": "a split reads one feature, and few rows support few splits",
            "wide": "it would hold 2d features of every pair, and learn nothing from them",
        },
    )

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        max_features: float | str | None = "sqrt",
        position: bool = True,
        n_constraints: int | str = "auto",
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.position = position
        self.n_constraints = n_constraints
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels or `Pairs`."""
        check_count(self.n_estimators, "n_estimators")
        check_flag(self.position, "position")
        X, kind = self._check_fit_input(X, y)
        self._check_width(*X.shape)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            n_pairs = count_to_draw(len(labels.order), self.n_constraints, most=_MOST_DRAWN)
            y = random_pairs(labels, n_pairs, self.random_state)
        columns = standardiser(X)
        points = columns.transform(X)
        # A pair of equal rows still tells the trees about its place.
        pairs = usable_of_both_signs(y, points, "RFD", keep=(True,))
        features = self._features(points, pairs)
        edges = _bin(features) if len(features) > _MOST_UNBINNED else None
        forest = self._grow(features, pairs)

        distance = _flattened(forest, X.shape[1], edges)
        self.metric_, self.n_iter_ = Mapped([columns], distance), self.n_estimators
        self.feature_importances_ = np.zeros((2, X.shape[1]))
        self.feature_importances_.flat[: forest.n_features_in_] = forest.feature_importances_
        scored = slice(None, None, -(-pairs.n_constraints // _MOST_SCORED))
        errors = closeness(distance, points, pairs.indices[scored]) + ~pairs.similar[scored]
        self.objective_ = float(np.average(errors**2, weights=pairs.weights[scored]))
        return self

    def _check_width(self, n_rows: int, width: int) -> None:
        cure = "Use PCA or a linear learner before it, in a Pipeline."
        if width > _MOST_FEATURES:
            raise MemoryError(f"RFD takes at most {_MOST_FEATURES} features. {cure}")
        if width > n_rows > 1:
            warn(f"RFD learns little from {n_rows} rows of {width} features. {cure}")

    def _features(self, points: Array, pairs: Pairs) -> Array:
        n_pairs, width = pairs.n_constraints, points.shape[1]
        check_memory(
            n_pairs * (8 * width + 30 * self.n_estimators),
            f"A forest on {n_pairs} pairs of {width} features",
            "Use fewer pairs or trees, or reduce the features with PCA",
        )
        features = np.empty((n_pairs, width * (1 + self.position)), np.float32, order="F")
        for part in row_blocks(n_pairs, width):
            ours, theirs = points[pairs.indices[part].T]
            features[part, :width] = abs(ours - theirs)
            if self.position:
                features[part, width:] = (ours + theirs) * 0.5
        return features

    def _grow(self, features: Array, pairs: Pairs) -> RandomForestClassifier:
        """A few trees at a time, which shows progress and lets Ctrl-C in."""
        n_threads = thread_count(self.n_jobs)
        forest = RandomForestClassifier(
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            n_jobs=n_threads,
            random_state=check_random_state(self.random_state).randint(2**31 - 1),
            warm_start=True,
        )
        batches = list(slices(self.n_estimators, n_threads * max(1, 200_000 // len(features))))
        with progress_bar("RFD", len(batches), show=self.verbose) as report:
            for batch in batches:
                forest.set_params(n_estimators=batch.stop)
                forest.fit(features, ~pairs.similar, sample_weight=pairs.weights)
                report(f"{batch.stop} trees")
        return forest


def _bin(features: Array) -> Array:
    """Put the number of its bin in each value's place. Returns each feature's upper edges."""
    edges = np.empty((features.shape[1], _N_BINS), np.float32)
    for column, own in zip(features.T, edges, strict=True):
        values = np.sort(column)
        tops = values[np.arange(1, _N_BINS + 1) * len(values) // _N_BINS - 1]
        following = values[values.searchsorted(tops, "right").clip(max=len(values) - 1)]
        own[:] = tops / 2 + following / 2
        column[:] = own.searchsorted(column)
    return edges


def _flattened(forest: RandomForestClassifier, width: int, edges: Array | None) -> ForestDistance:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    is_leaf = children[:, 0] < 0
    children = np.where(is_leaf[:, None], -1, children + np.repeat(roots, sizes)[:, None])
    features = np.concatenate([tree.feature for tree in trees]).clip(0)
    exact = np.concatenate([tree.threshold for tree in trees])
    if edges is not None:
        exact = edges[features, exact.astype(np.intp).clip(0)]
    # Rounded down, a threshold still splits float32 values in the same way.
    nearest = exact.astype(np.float32)
    thresholds = np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    votes = np.concatenate([tree.value[:, 0, 1] for tree in trees]) * is_leaf
    return ForestDistance(width, roots, features, thresholds, children, votes)
