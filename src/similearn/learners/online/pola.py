"""The pseudo-metric online learning algorithm."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from similearn._kernels.projected_steps import lanczos_scratch, pola
from similearn._kernels.rows import padded, padded_square
from similearn._utils.typing import Matrix, Seed
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import State, Update
from ._forms import (
    DENSE_DIFFERENCES,
    FAR_ROWS,
    WIDE,
    OnlineDistance,
)


class POLA(OnlineDistance):
    """A Mahalanobis distance and a threshold b, by two projections on each pair.

    It starts at M = 0 and b = 1. A pair with the difference z, the sign y and the weight w has the
    loss ℓ = [y (d² - b) + 1]₊. The first projection is

        M ← M - y τ zzᵀ,   b ← b + y τ,   τ = ℓ / (1 + ‖z‖⁴ + α / w),

    and the second raises b to 1 and removes the one negative eigenvalue that M may have. α is the
    paper's relaxation for pairs that no metric separates; the book's version is α = 0.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, which shortens the steps. "auto" is 3.
    n_constraints : int or "auto", default="auto"
        How many pairs a pass draws when y is labels. "auto" is ten for each row.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns, and puts two typical rows at distance 1. None with an
        explicit `alpha` does neither. The metric takes X as it is.
    max_iter : int, default=3
        The passes that `fit` makes, unless one changes nothing.
    shuffle : bool, default=True
        Whether `fit` takes given pairs in a random order.
    warm_start : bool, default=False
        Whether `fit` goes on from where learning stopped.
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_features, n_features)
        L.
    threshold_ : float
        b: a pair is similar if its *squared* distance is below it.
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Shalev-Shwartz, Singer and Ng, "Online and batch learning of pseudo-metrics", ICML 2004.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(k d²) a pair, for k ≤ d Lanczos steps",
        reference="Shalev-Shwartz, Singer and Ng (2004)",
        exemptions={
            "far rows": FAR_ROWS,
            "sparse": DENSE_DIFFERENCES,
            "wide": WIDE,
            "one sign": "similar pairs leave M at zero, and dissimilar ones only enlarge it",
        },
    )
    _allows_zero_alpha = True

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 3,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        """It has none of its own."""

    def _auto_alpha(self, points: Matrix) -> float:
        return 3.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        return {"matrix": 0 * self._identity(points), "threshold": 1.0}

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        matrix, width = padded_square(state["matrix"]), points.shape[1]
        threshold = np.array([state["threshold"]])
        arrays = padded(points), *lanczos_scratch(len(matrix)), matrix, threshold
        yield lambda tuples, losses: pola(*tuples[:3], losses, self.alpha_, *arrays)
        state["matrix"], state["threshold"] = matrix[:width, :width], float(threshold[0])

    def _metric(self, state: State) -> Mahalanobis:
        self.threshold_ = state["threshold"]
        return self._distance_of(state["matrix"])
