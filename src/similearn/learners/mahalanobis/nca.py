"""Neighbourhood component analysis."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from similearn._device import accelerator
from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Folder, Items, Seed
from similearn.learners.base import Description
from similearn.optim.softmax import softmax_agreement

from ._nca_groups import WithinGroups, count_groups, into_groups
from ._stochastic import StochasticNeighbourLearner


class NCA(StochasticNeighbourLearner):
    """Neighbourhood component analysis: a distance for nearest-neighbour classification.

    Row i picks row j ≠ i as its neighbour with probability pᵢⱼ ∝ exp(-‖Lxᵢ - Lxⱼ‖²). NCA maximises
    the expected number of rows that pick their own class,

        Σᵢⱼ pᵢⱼ aᵢⱼ  -  α ‖L - L₀‖² / s²

    where aᵢⱼ is 1 if the labels agree and 0 if not. `alpha=0, scale=None` is the book's (4.3). Two
    things are not in the published method. With a label-indicator matrix as y, aᵢⱼ is the Jaccard
    index of the two label sets. And the penalty holds L near L₀, half its starting value, whose
    rows have a mean squared length of s². The problem is not convex; L-BFGS finds a local
    optimum.

    Parameters
    ----------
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
        row's tenth neighbour is about 1 farther, in d², than its first, or the softmax saturates.
    group_size : int, "auto" or None, default="auto"
        About how many rows a row chooses among; None is all. Otherwise the rows are dealt into
        random groups, with small classes kept whole, and j runs over the group of i. "auto" is all
        up to 20,000 rows, and beyond that 20,000² / n, but at least 4,000.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when five iterations together gain less than this for each row, and
        `residual_` is below 3√tol.
    warm_start : bool, default=False
        Continue from the last fit. L₀ in the penalty is still given by `init`.
    checkpoint : path, optional
        A folder in which the fit keeps its progress. If it is stopped, the same fit goes on from
        there.
    device : str, default="cpu"
        "cuda" computes the softmax on a GPU, through PyTorch.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For `init="random"`, and the groups, which without it are always the same.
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
    n_groups_ : int
    n_iter_ : int

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov, "Neighbourhood components analysis", NIPS 2004.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "multilabel"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² d + n d²); past 20,000 rows, O(n d²)",
        reference="Goldberger, Roweis, Hinton and Salakhutdinov (2004)",
        priority=3,
        settings=({"alpha": 10.0}, {"alpha": 0.1}),
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        group_size: int | str | None = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        checkpoint: Folder = None,
        device: Any = "cpu",
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.init = init
        self.group_size = group_size
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or label-indicator matrix, y."""
        X, kind = self._check_fit_input(X, y)
        rows, indicator = self._sort_by_label(y, kind)
        agreement, n_groups = self._agreement(), count_groups(self.group_size, len(rows))
        if n_groups == 1:
            self._maximise(X, rows, indicator, partial(agreement, indicator=indicator), k=1)
        else:
            order, starts = into_groups(indicator, n_groups, self.random_state)
            rows, indicator, n_groups = rows[order], indicator[order], len(starts) - 1
            scores = WithinGroups(agreement, indicator, starts)
            self._maximise(X, rows, indicator, scores, k=1, first_group=starts[1])
        self.n_groups_ = n_groups
        return self

    def _agreement(self) -> Callable[..., tuple[Array, Array]]:
        if (device := accelerator(self.device)) is None:
            return softmax_agreement
        from similearn._device import softmax

        return partial(softmax.softmax_agreement, device=device)
