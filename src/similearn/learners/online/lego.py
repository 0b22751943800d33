"""LogDet exact gradient online."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from similearn._kernels.definite_steps import lego
from similearn._kernels.rows import padded, padded_square
from similearn._kernels.simd import aligned_zeros
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_option
from similearn.constraints import Pairs
from similearn.learners._supervision import check_bounds
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import State, Update
from ._forms import (
    DENSE_DIFFERENCES,
    FAR_ROWS,
    WIDE,
    OnlineDistance,
)
from ._stream import Stream, Tuples


class LEGO(OnlineDistance):
    """A Mahalanobis distance, by the least LogDet change that serves each pair.

    M starts at the identity. A pair with the difference z and the weight w has a target t for its
    d², and the loss (d² - t)² / 2. Each step is the exact minimiser of

        w (d² - t)² / 2  +  α D_ld(M, the last M),

    which adds a multiple of MzzᵀM, and keeps M positive definite with no eigenvalues to compute.
    As in ITML, t is u for a similar pair and v for a dissimilar one, and a pair that is on the
    right side of its target has no loss. Or else the targets are measured distances.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, the inverse of the paper's η. "auto" is 10 v².
    bounds : "auto", (float, float) or "values", default="auto"
        (u, v), which are *squared* distances. "auto" takes the 5th and 95th percentiles of the d²
        between rows of the first batch. "values" fits the distances, not squared, in
        `Pairs.values`. Unless X is taken as it is, given bounds or values scale the start too.
    n_constraints : int or "auto", default="auto"
        How many pairs a pass draws when y is labels. "auto" is ten for each row.
    scale : "auto" or None, default="auto"
        "auto" standardises the columns, and puts two typical rows at distance 1. None with an
        explicit `alpha` does neither. The metric takes X as it is.
    max_iter : int, default=10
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
    bounds_ : array of shape (2,)
        (u, v). For measured distances, the 5th and 95th percentiles of their squares.
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Jain, Kulis, Dhillon and Grauman, "Online metric learning and fast similarity search",
    NIPS 2008.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(d²) a pair",
        reference="Jain, Kulis, Dhillon and Grauman (2008)",
        exemptions={"far rows": FAR_ROWS, "sparse": DENSE_DIFFERENCES, "wide": WIDE},
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        bounds: Any = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.bounds = bounds
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        if isinstance(self.bounds, str):
            check_option(self.bounds, "bounds", ("auto", "values"))
        else:
            check_bounds(self.bounds)

    @property
    def _is_regression(self) -> bool:
        return isinstance(self.bounds, str) and self.bounds == "values"

    def _auto_alpha(self, points: Matrix) -> float:
        return float(10 * self.bounds_[1] ** 2)

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        return {"matrix": self._identity(points)}

    def _stream(self, points: Matrix, y: Any, *, whole: bool) -> Stream:
        squares = _squared_values(y) if self._is_regression else None
        if not isinstance(self.bounds, str):
            self.bounds_: Array = np.array(self.bounds, dtype=np.float64)
        elif not self.n_steps_:
            sample = pdist(_spread_rows(points), "sqeuclidean") if squares is None else squares
            if not sample.any():
                raise ValueError(
                    "Every distance that would set LEGO's bounds is zero. Give bounds."
                )
            self.bounds_ = np.percentile(sample[sample > 0], [5, 95])
        is_auto = isinstance(self.bounds, str) and self.bounds == "auto"
        if self.maps_ and not (self.n_steps_ or is_auto):
            self.state_ = {"matrix": self.state_["matrix"] * self.bounds_.mean()}
        return super()._stream(points, y, whole=whole)

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        matrix, width = padded_square(state["matrix"]), points.shape[1]
        arrays = padded(points), aligned_zeros(2, width, np.float64), matrix

        def update(tuples: Tuples, losses: Array) -> int:
            if self._is_regression:
                targets = np.square(tuples.values, dtype=np.float64)
            else:
                targets = np.where(tuples.signs > 0, *self.bounds_)
            return lego(*tuples[:3], targets, losses, not self._is_regression, self.alpha_, *arrays)

        yield update
        state["matrix"] = matrix[:width, :width]

    def _metric(self, state: State) -> Mahalanobis:
        return self._distance_of(state["matrix"])


def _squared_values(y: Any) -> Array:
    values = y.values if isinstance(y, Pairs) else None
    if values is None or values.ndim != 1 or values.dtype.kind not in "iuf" or values.min() < 0:
        raise ValueError(
            "bounds='values' needs Pairs(..., values=), with a measured distance for each pair "
            "that is a number and not negative."
        )
    return np.square(values[y.weights > 0], dtype=np.float64)


def _spread_rows(points: Array, count: int = 200) -> Array:
    """Rows from the centre outwards, so that their order in X does not matter."""
    centred = points - points.mean(axis=0)
    rows = np.argsort(np.einsum("ij,ij->i", centred, centred))
    return points[rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.intp)]]
