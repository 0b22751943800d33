"""Neighbourhood component analysis for k nearest neighbours."""

from functools import partial
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items, Seed
from similearn.learners.base import Description
from similearn.optim.vote import MAX_VOTERS, vote_chances

from ._stochastic import StochasticNeighbourLearner


class KNCA(StochasticNeighbourLearner):
    """NCA for k neighbours: a distance under which a row's class wins their vote.

    Row i draws a set S of k other rows with probability pᵢ(S) ∝ Πⱼ exp(-‖Lxᵢ - Lxⱼ‖²), the product
    being over j in S. KNCA maximises the expected number of rows that are classified correctly,

        Σᵢ Σ_S pᵢ(S) wᵢ(S)  -  α ‖L - L₀‖² / s²

    where wᵢ(S) is 1 if i's class has more members in S than any other class has, and 0 if not: a
    tie is lost. The sum over S is exact to rounding, by dynamic programming; k = 1 is `NCA`.
    `alpha=0, scale=None` is the published problem. The penalty is not in it: it holds L near L₀,
    half its starting value, whose rows have a mean squared length of s². The problem is not
    convex; L-BFGS finds a local optimum.

    Parameters
    ----------
    n_neighbors : int, default=3
        k; less than the number of labelled rows, and at most 400.
    n_components : int or float, optional
        The dimension of the embedding; by default the lesser of n_samples and n_features, and at
        most 100 for a sparse X, which is never made dense. A float below 1 cuts that default
        down to this share of its spectrum, after the fit.
    alpha : float or "auto", default="auto"
        α. "auto" is 0.4 / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first; of a sparse X, those that are mostly filled.
        The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, of shape (n_components, n_features). "auto" is the identity if it fits,
        else "lda" (completed by principal axes), or "pca" for a sparse X. It is rescaled so that a
        row's neighbour k + 9 is about 1 farther, in d², than its k-th, or the draw is certain.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when five iterations together gain less than this for each row, and
        `residual_` is below 3√tol.
    warm_start : bool, default=False
        Continue from the last fit. L₀ in the penalty is still given by `init`.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Used only by `init="random"`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        The maximised objective.
    residual_ : float
        ‖gradient‖ ‖L‖ / n_samples, which is zero at a local optimum.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel, "Stochastic k-neighborhood selection for
    supervised and unsupervised learning", ICML 2013.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² (d + k) + n d² + n c k³), c classes",
        reference="Tarlow, Swersky, Charlin, Sutskever and Zemel (2013)",
        priority=2,
        settings=({"n_neighbors": 7},),
    )

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        X, _ = self._check_fit_input(X, y)
        labels, k = self._encode_labels(y), int(self.n_neighbors)
        self._check_vote(labels, k)
        rows = labels.order
        chances = partial(vote_chances, labels=labels.codes[rows], k=k)
        self._maximise(X, rows, labels.indicator()[rows], chances, k=k)
        return self

    def _check_vote(self, labels: Labels, k: int) -> None:
        """Refuse a vote that cannot be held or won, and warn of classes too small to win it."""
        n_others = len(labels.order) - 1
        if k > n_others:
            raise ValueError(
                f"n_neighbors={k}, but a row has only {n_others} other labelled rows to draw. "
                "Lower n_neighbors."
            )
        if k > MAX_VOTERS:
            raise ValueError(
                f"n_neighbors={k} would overflow the sum over sets of neighbours. "
                f"Set it to {MAX_VOTERS} at most."
            )
        needed = 1 + _fewest_winning_votes(labels.sizes, k)  # A row does not vote for itself.
        if labels.sizes.max() < needed:
            raise ValueError(
                f"No class can win a vote among n_neighbors={k}: that takes {needed} members, "
                f"and the largest class has {labels.sizes.max()}. Lower n_neighbors, or use NCA."
            )
        self._warn_of_small_classes(labels, needed)


def _fewest_winning_votes(sizes: Array, k: int) -> int:
    """The least m for which k votes can be spread so that one class has m and the rest fewer."""
    return next(m for m in range(1, k + 1) if 1 + np.minimum(sizes, m - 1).sum() >= k)
