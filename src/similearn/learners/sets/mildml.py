"""Multiple-instance logistic discriminant metric learning."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn.learners._reduction import check_n_components, is_share
from similearn.learners._supervision import squared_lengths, still_of_both_signs, usable_pairs
from similearn.learners.base import Description
from similearn.learners.mahalanobis._penalties import Load, auto_alpha, given_alpha
from similearn.learners.mahalanobis._shapes import Full
from similearn.learners.mahalanobis._space import WorkingSpace
from similearn.metrics import ClosestPair, Mahalanobis
from similearn.optim.bag_forms import ClosestPairForm
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.descent import whitening
from similearn.optim.forms import FactorForm
from similearn.optim.lbfgs import descend
from similearn.optim.losses import logistic
from similearn.optim.penalties import LogDet, logdet_terms
from similearn.optim.problem import Problem
from similearn.search.resolve import resolve_metric
from similearn.structures.bags import check_bags, packed

from ._base import SetLearner

#: The median d² of the pairs under the prior, as in LDML.
_TYPICAL = 10.0


class MildML(SetLearner):
    """`LDML` for bags: a distance between faces, from photographs and the names in their captions.

    An item is a bag, an array of shape (n_vectors, n_features). Two bags are similar if they share
    a label, and no label says which vector it is about. With d the distance between their closest
    vectors, they are similar with probability p = sigmoid(b - d²). MildML minimises

        - Σ w log(p if similar, else 1 - p)  +  α D_ld(M, M₀)

    over M = LᵀL and b. The penalty is that of `LDML`, and is not in the paper. The problem is not
    convex, since the closest vectors change with L. On bags of one it is LDML's.

    Parameters
    ----------
    n_components : int or float, optional
        The rows of L; by default the rank of the vectors. A float below 1 cuts a full fit down to
        that share of its spectrum.
    alpha : float or "auto", default="auto"
        α. "auto" is as in `LDML`.
    n_constraints : int or "auto", default="auto"
        How many pairs of bags to draw from labels, half of them similar.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-5
        The fit ends when five iterations together gain less than this much for each pair.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : ClosestPair
        Between bags. A lone vector is a bag of one, and `metric_.local` is the `Mahalanobis`
        distance between vectors.
    threshold_ : float
        b.
    objective_ : float
        Before any cut to a share of the spectrum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Guillaumin, Verbeek and Schmid, "Multiple instance metric learning from automatically labeled
    bags of faces", ECCV 2010. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> ann, bob, cid = [0.0, 0.0], [4.0, 0.0], [8.0, 0.0]
    >>> noise = np.random.default_rng(0).normal(size=(30, 2, 2)) * [0.1, 5]
    >>> photographs = np.array([[ann, bob], [bob, bob], [cid, cid]] * 10) + noise
    >>> names = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]] * 10)
    >>> faces = MildML(random_state=0).fit(photographs, names).metric_.local
    >>> faces(bob, [4.0, 5.0]) < faces(bob, cid)
    True
    """

    description = Description(
        family="sets",
        input_kind="bag",
        supervision=("labels", "multilabel", "pairs"),
        form="bags",
        global_optimum=False,
        cost="O(n s d² + m s² d + d³) for m pairs of bags of s vectors",
        reference="Guillaumin, Verbeek and Schmid (2010)",
        exemptions={"one sign": "the likelihood of one outcome is greatest at an infinite b"},
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from bags, and their labels, label-indicator matrix or `Pairs`."""
        self._check_shared_parameters()
        bags = packed(check_bags(X))
        rows, pairs = self._rows_and_pairs(bags, y, most=200_000)
        bags = bags[rows]
        check_n_components(self.n_components, bags.entries.shape[1])
        space = WorkingSpace(bags.entries, standardise=self.scale == "auto")

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("MildML", self.max_iter, show=self.verbose) as report,
        ):
            squares = _closest_squares(space, bags.starts, pairs.indices, workers)
            pairs = usable_pairs(pairs, squares == 0, keep=(True, False))
            compared = Comparisons(still_of_both_signs(pairs, "MildML"))
            ends = compared.left, compared.right
            squares = _closest_squares(space, bags.starts, np.column_stack(ends), workers)
            typical = np.median(squares[squares > 0])
            space.magnify(np.sqrt(_TYPICAL / typical))
            automatic = auto_alpha("logdet", Load.of(pairs), space.rank)
            alpha, weight = given_alpha(self.alpha, automatic, 1.0)[0], pairs.weights.sum()

            rank = None if is_share(self.n_components) else self.n_components
            shape = Full(space, workers, None if rank is None else int(rank))
            form = ClosestPairForm(FactorForm(space.points, space.rank, workers), bags.starts)
            loss = MarginLoss(form, compared, logistic, 0.0)
            signed = loss.tangent(np.eye(space.rank)).slope
            # A pair that is very far already no longer bends the loss.
            bends = abs(compared.to_pairs(compared.weights)) / np.maximum(squares / typical / 10, 1)
            scatter = form.scatter(*ends, bends)
            start = shape.start(shape.near_identity(scatter / (_TYPICAL * weight)), signed)
            ridge = LogDet.stiffness * alpha + 1e-9 * weight
            whitener, inverse = whitening(scatter + ridge * np.eye(space.rank))
            problem = Problem([loss, *logdet_terms(alpha)], weight)

            def objective(variable: Array) -> tuple[float, Array]:
                value, gradient = problem(variable @ whitener)
                return value, gradient @ whitener.T

            best, self.n_iter_, converged = descend(
                objective, start @ inverse, self.max_iter, self.tol * weight, report
            )
            factor = space.components(best.point @ whitener, self.n_components)
            loss.excess(space.from_features(factor))  # Moves the threshold, after any cut.

        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        self.metric_ = ClosestPair(Mahalanobis(factor=factor))
        self.objective_, self.threshold_, self.alpha_ = best.value, loss.threshold, alpha
        return self

    def match_probability(self, A: Items, B: Items) -> Array:
        """For each i, the probability that the bags `A[i]` and `B[i]` share a label.

        It assumes the share of similar pairs that `fit` saw, which with labels is one half.
        """
        metric, A, B = resolve_metric(self, A, B)
        return expit(self.threshold_ - metric.paired(A, B) ** 2)


def _closest_squares(space: WorkingSpace, starts: Array, pairs: Array, workers: Workers) -> Array:
    """Under the Euclidean distance; zero where two bags share a vector, up to rounding."""
    form = ClosestPairForm(FactorForm(space.points, space.rank, workers), starts)
    form.embed(np.eye(space.rank))
    form.values(*np.array(pairs.T, np.int32, order="C"))
    return squared_lengths(space.points, form.closest.T)
