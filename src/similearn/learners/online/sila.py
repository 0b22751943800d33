"""The similarity learning algorithm of Qamar and others."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from similearn._kernels.perceptron import FORMS, sila
from similearn._kernels.rows import padded
from similearn._kernels.simd import aligned_zeros
from similearn._utils.labels import Labels
from similearn._utils.typing import Matrix, Seed
from similearn._utils.validation import check_option
from similearn.learners._maps import Maps, behind
from similearn.learners._supervision import warn_of_copies
from similearn.learners.base import Description
from similearn.metrics import (
    Bilinear,
    LinearKernel,
    Metric,
    SphereMap,
)
from similearn.search.mining import closest_of_own_class

from ._base import State, Update, check_dense_model
from ._forms import (
    FAR_ROWS,
    WIDE,
    OnlineSimilarity,
    compressed,
)
from ._stream import Listed, Tuples


class SiLA(OnlineSimilarity):
    """A similarity xᵀMx' / (‖x‖ ‖x'‖) for k-NN, by an averaged perceptron.

    A row's targets T are the k rows of its class with the highest cosine. Its impostors B are the
    k rows of other classes that are most similar under the present M. If Σ_T S ≤ Σ_B S,

        M ← M + Σ_T f(x, x') - Σ_B f(x, x'),

    where f is xx'ᵀ / (‖x‖ ‖x'‖), or its symmetric part, or its diagonal. The loss is the shortfall.
    The metric holds the mean of M over all the steps. The paper starts at M = 0, which is α = 0.

    Each step searches all the rows, and in `partial_fit` all those of the batch. So batches do not
    add up to one `fit`, as they do for the other online learners.

    Parameters
    ----------
    n_neighbors : int, default=3
        k.
    form : {"symmetric", "full", "diagonal"}, default="symmetric"
        The form of M. The diagonal builds no d x d array.
    alpha : float or "auto", default="auto"
        M starts at α times the identity, which is the cosine. "auto" is 1.
    scale : "auto" or None, default="auto"
        Whether to standardise dense columns first, as part of `metric_`.
    max_iter : int, default=10
        The passes that `fit` makes, unless one changes nothing.
    shuffle : bool, default=True
        Whether `fit` takes the rows in a random order.
    warm_start : bool, default=False
        Whether `fit` goes on from where learning stopped.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mapped around a Bilinear
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Qamar, Gaussier, Chevallet and Lim, "Similarity learning for nearest neighbor classification",
    ICDM 2008.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.2 and 9.3.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels",),
        form="bilinear",
        global_optimum=False,
        cost="O(n s + s d) a row, for s non-zeros in a row",
        reference="Qamar, Gaussier, Chevallet and Lim (2008)",
        exemptions={
            "far rows": FAR_ROWS,
            "wide": WIDE,
            "row order": "a perceptron's steps are the rows, in their order",
        },
        priority=1,
    )
    _kind = "rows"
    _structure = ("scale", "form", "alpha")
    _allows_zero_alpha = True

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        form: str = "symmetric",
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.form = form
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_option(self.form, "form", FORMS)

    def _fit_maps(self, X: Matrix, *, as_given: bool) -> Maps:
        return super()._fit_maps(X, as_given=as_given) if self.scale else (SphereMap(),)

    def _auto_alpha(self, points: Matrix) -> float:
        return 1.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        width = points.shape[1]
        if self.form != "diagonal":
            check_dense_model("SiLA", width, 5, "Use form='diagonal'")
        start = np.ones((1, width)) if self.form == "diagonal" else np.eye(width)
        start *= self._resolve_alpha(points)
        return {"matrix": start, "lagged": np.broadcast_to(0.0, start.shape), "n_seen": np.zeros(1)}

    def _stream(self, points: Matrix, y: Labels, *, whole: bool) -> Listed:
        k = int(min(self.n_neighbors, y.sizes.max() - 1))
        cosines, targets = closest_of_own_class(LinearKernel(), points, y, k, self.n_jobs)
        if np.mean(cosines[targets >= 0] > 1 - 1e-14) > 0.5:
            warn_of_copies("SiLA")
        rows = np.column_stack([np.arange(len(targets)), targets])[targets[:, 0] >= 0]
        ones = np.ones(len(rows))
        return Listed(Tuples(rows, ones, ones, codes=y.codes), shuffle=whole and self.shuffle)

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        n_rows, width = points.shape
        # Of the two forms of the columns, the kernel reads the one that is not empty.
        is_sparse = sparse.issparse(points)
        columns = compressed(points.T if is_sparse else np.zeros((0, 0)))
        dense_columns = padded(np.zeros((0, 0)) if is_sparse else points.T)
        scratch = np.empty(width), aligned_zeros(1, n_rows, np.float64), np.empty(n_rows, np.intp)
        arrays = compressed(points), columns, dense_columns, *scratch
        state.update({name: np.array(value, order="C") for name, value in state.items()})
        yield lambda tuples, losses: sila(
            tuples.rows, tuples.weights, losses, FORMS.index(self.form), tuples.codes, *arrays,
            state["matrix"], state["lagged"], state["n_seen"],
        )  # fmt: skip

    def _metric(self, state: State) -> Metric:
        mean = state["matrix"] - state["lagged"] / state["n_seen"]
        if self.form == "symmetric":  # The two halves were summed in different orders.
            mean = (mean + mean.T) / 2
        return behind(self.maps_, Bilinear(mean[0] if self.form == "diagonal" else mean))
