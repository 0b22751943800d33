"""The conditional random field over edit scripts."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_flag, check_real, is_auto
from similearn.constraints import Pairs
from similearn.learners._supervision import random_pairs
from similearn.learners.base import Description
from similearn.metrics import EditLogOdds, Levenshtein
from similearn.metrics.strings.affine_lattice import EDGE
from similearn.metrics.strings.alphabet import String
from similearn.metrics.strings.log_odds import ScriptField, mirrored
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.references import PairBatch, References
from similearn.optim.lbfgs import minimize
from similearn.search.mining import closest_of_other_classes, closest_of_own_class, listed_pairs

from ._base import StringLearner, StringPairs

#: θ₀ of a match, a substitution, an insertion and a deletion, in "no match" and in "match".
_START = np.array([[-1.0, -1.0, -2.0, -2.0], [-0.5, -2.0, -2.5, -2.5]])
#: The share of the penalty on the features that every pair has, and on the bias.
_GENERAL, _BIAS = 0.1, 0.001
_STRENGTH = 10.0
#: The mean p (1 - p) that the steps are scaled for. Most training pairs end up certain.
_DOUBT = 1e-4


class EditCRF(StringLearner):
    """The probability that two strings match, learned from pairs that do and pairs that do not.

    Each class z, "no match" or "match", scores an edit script by θ_z · f, where f counts the kinds
    of operation, the pairs of symbols, and each kind of step after each other; it also has a bias.
    With Z_z the sum of exp(θ_z · f) over all scripts, p(match) = Z₁ / (Z₀ + Z₁). L-BFGS minimises

        Σ weight · -log p(the pair's sign)  +  α/2 Σ λ (θ - θ₀)².

    λ is 1 for a pair of symbols, 0.1 for kinds and transitions, and 0.001 for the bias. The book
    only mentions the method. The paper has features of words too, and runs EM; here the gradient is
    exact, and the penalty draws towards a θ₀ that favours matches, which sets the classes apart.

    The log-odds add up along the strings, so a long pair gets a surer answer than a short one.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α. "auto" is 10.
    symmetric : bool, default=False
        Whether an operation and its opposite have one score.
    n_neighbors : int, default=3
        From labels, each string is paired with this many of its class, the nearest by Levenshtein.
    n_impostors : int, default=3
        And with this many of other classes, likewise.
    n_constraints : int or "auto", default="auto"
        From labels, this many random pairs are added, half of them similar. "auto" is four for each
        string, within 1,000 and 20,000.
    max_iter : int, default=300
    tol : float, default=1e-3
        Stop when five iterations gain less than this for each unit of the pairs' weight.
    warm_start : bool, default=False
    n_jobs : int, default=-1
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : EditLogOdds
    coef_ : array of shape (2, n_features)
        θ, where a warm start goes on from.
    objective_, alpha_ : float
    n_iter_ : int

    References
    ----------
    McCallum, Bellare and Pereira, "A conditional random field for discriminatively-trained
    finite-state string edit distance", UAI 2005.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.1.

    Examples
    --------
    >>> from similearn import stack_pairs
    >>> left, right = ["no. 1", "no. 2", "no. 1", "no. 2"], ["nr 1", "nr 2", "no. 2", "no. 1"]
    >>> crf = EditCRF(alpha=0.1).fit(*stack_pairs(left, right, [True, True, False, False]))
    >>> crf.match_probability(["no. 12", "no. 12"], ["nr 12", "no. 21"]) > 0.5
    array([ True, False])
    """

    coef_: Array

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="edit log-odds",
        global_optimum=False,
        cost="O(l²) a pair, for strings of length l",
        reference="McCallum, Bellare and Pereira (2005)",
        exemptions={"one sign": "it is a classifier of pairs, which needs both classes"},
        priority=1,
        settings=({"symmetric": True},),
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        symmetric: bool = False,
        n_neighbors: int = 3,
        n_impostors: int = 3,
        n_constraints: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.symmetric = symmetric
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_constraints = n_constraints
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from `Pairs` (query, reference) of both signs, or from labels."""
        symmetric = check_flag(self.symmetric, "symmetric")
        self.alpha_ = _STRENGTH if is_auto(self.alpha, "alpha") else check_real(self.alpha, "alpha")
        training = self._training_pairs(X, y, (True, False))
        is_warm = self.warm_start and hasattr(self, "metric_")
        operations = self._last_operations(training.alphabet) if is_warm else training.operations()
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with Workers(self.n_jobs) as workers, bar as report:
            loss = _Loss(training, operations, symmetric, self.alpha_, workers)
            if is_warm and self.coef_.shape != loss.prior.shape:
                raise ValueError("The model has changed since the last fit. Set warm_start=False.")
            start = loss.point_of(self.coef_ if is_warm else loss.prior)
            size = training.pairs.weights.sum()
            found, n_iter, converged = minimize(loss, start, self.max_iter, self.tol, size, report)
        self._warn_if_short(converged, n_iter, self.max_iter)
        self.coef_, self.objective_, self.n_iter_ = loss.theta_of(found.point), found.value, n_iter
        self.metric_ = EditLogOdds(operations, *loss.tables(self.coef_))
        return self

    def match_probability(self, A: Items, B: Items) -> Array:
        """For each i, the probability that `A[i]` and `B[i]` match.

        It assumes the training pairs' share of matches. `PairVerifier` calibrates on other pairs.
        """
        check_is_fitted(self)
        return expit(self.metric_.paired(A, B))

    def _pairs_of_labels(self, items: list[String], labels: Labels) -> Pairs:
        k = int(min(self.n_neighbors, labels.sizes.max() - 1))
        m = int(min(self.n_impostors, len(labels.order) - labels.sizes.min()))
        near = closest_of_own_class(Levenshtein(), items, labels, k, self.n_jobs)[1]
        far = closest_of_other_classes(Levenshtein(), items, labels, m, self.n_jobs)
        # From neighbours alone, it would never learn that very different strings do not match.
        count = self.n_constraints
        count = np.clip(4 * len(labels.order), 1000, 20_000) if count == "auto" else count
        parts = listed_pairs(near, far), random_pairs(labels, count, self.random_state)
        indices = np.unique(np.vstack([part.indices for part in parts]), axis=0)
        return Pairs(indices, np.equal(*labels.codes[indices.T]), n_samples=len(items))


def _features(operations: Operations, symmetric: bool) -> tuple[Matrix, Array, Array]:
    """Which features each slot and each transition has; then θ₀ and λ."""
    o, n_slots, turns = operations, len(operations), np.arange(16).reshape(4, 4)
    kinds = np.column_stack([o.is_match, o.is_substitution, o.is_insertion, o.is_deletion])
    ties, prior = np.arange(n_slots), _START
    if symmetric:
        kinds, prior = np.c_[kinds[:, :2], kinds[:, 2:].any(axis=1)], prior[:, :3]
        ties = np.where(o.query < 0, n_slots - 1, np.minimum(ties, o.mirror()))
        turns = np.minimum(turns, mirrored(turns))
    starts = np.arange(16)[:, None] // 4 == EDGE
    blocks = [[_indicators(ties), kinds, None, None], [None, None, _indicators(turns), starts]]
    features = sparse.block_array(blocks, format="csr", dtype=np.float64)
    sizes = len(np.unique(ties)), kinds.shape[1], len(np.unique(turns)), 1
    start = np.zeros((2, features.shape[1]))
    start[:, sizes[0] : sizes[0] + sizes[1]] = prior
    return features, start, np.repeat([1.0, _GENERAL, _GENERAL, _BIAS], sizes)


def _indicators(groups: Array) -> Matrix:
    columns = np.unique(groups.ravel(), return_inverse=True)[1]
    return sparse.csr_array((np.ones(groups.size), (np.arange(groups.size), columns)))


class _Loss:
    """Of a point, which is θ in units that make the curvature alike in every feature."""

    def __init__(
        self,
        training: StringPairs,
        operations: Operations,
        symmetric: bool,
        alpha: float,
        workers: Workers,
    ) -> None:
        strings, self._pairs = operations.alphabet.encode(training.items), training.pairs
        self._batch = PairBatch(strings, References(strings), self._pairs.indices)
        self._features, self.prior, shares = _features(operations, symmetric)
        self._operations, self._ridge, self._workers = operations, alpha * shares, workers
        weights = self._pairs.weights
        counts = self._gradient(self._fields(self.prior), self._batch, [weights, weights])
        curvatures = _DOUBT * counts * (1 + counts / weights.sum()) + self._ridge
        self._scales = 1 / np.sqrt(curvatures + 1e-9)
        # `minimize` takes a point's length for the size of a plausible step.
        self._origin = self.prior - self._scales * np.sqrt(weights.sum() / self.prior.size)

    def point_of(self, theta: Array) -> Array:
        return (theta - self._origin) / self._scales

    def theta_of(self, point: Array) -> Array:
        return self._origin + self._scales * point

    def tables(self, theta: Array) -> tuple[Array, Array]:
        logs = (self._features @ theta.T).T
        return logs[:, :-16], logs[:, -16:].reshape(2, 4, 4)

    def __call__(self, point: Array) -> tuple[float, Array]:
        theta, signs = self.theta_of(point), np.where(self._pairs.similar, 1, -1)
        fields, moved, weights = self._fields(theta), theta - self.prior, self._pairs.weights
        no, yes = (field.log_totals(self._batch, self._workers) for field in fields)
        margins = signs * (yes - no)
        active = margins < 20  # The others' slopes are below 1e-8.
        slopes = (weights * signs * expit(-margins))[active]
        gradient = self._gradient(fields, self._batch[active], [slopes, -slopes])
        value = weights @ np.logaddexp(0, -margins) + np.sum(self._ridge * moved**2) / 2
        return float(value), self._scales * (gradient + self._ridge * moved)

    def _fields(self, theta: Array) -> list[ScriptField]:
        return [
            ScriptField(self._operations, *own) for own in zip(*self.tables(theta), strict=True)
        ]

    def _gradient(self, fields: list[ScriptField], batch: PairBatch, shares: list[Array]) -> Array:
        both = zip(fields, shares, strict=True)
        return np.array([f.gradient(batch, own, self._workers) for f, own in both]) @ self._features
