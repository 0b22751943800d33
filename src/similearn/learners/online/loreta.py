"""Online learning on the manifold of low-rank matrices."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from similearn._kernels import retraction
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_option, check_real
from similearn.learners._maps import behind
from similearn.learners._reduction import is_share
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Metric

from ._base import State, Update
from ._forms import (
    OnlineSimilarity,
    compressed,
)
from ._stream import Tuples

_DEFAULT_RANK = 32


class LORETA(OnlineSimilarity):
    """A bilinear similarity xᵀABᵀx' of rank k, by a gradient step on each violated triplet.

    For a triplet (x, near, far) of weight w whose loss [margin - xᵀM(near - far)]₊ is above zero,
    the step is pqᵀ, with p = w x / α and q = near - far. A retraction of second order brings it
    back to the matrices of rank k. With a = A⁺p, b = B⁺q and s = aᵀb,

        A ← A + ((3s/8 - ½) Aa + (1 - s/2) p) bᵀ,   B ← B + ((3s/8 - ½) Bb + (1 - s/2) q) aᵀ.

    That holds for small s, and the paper's version diverges once a singular value of M is smaller
    than the step. Here, before a step at which |s| > 1, the singular values below 2‖pqᵀ‖ are raised
    to that. The factors are kept in a form that makes a step's cost independent of d, and no
    d x d array is built.

    Parameters
    ----------
    n_components : int, optional
        The rank k. By default 32, or the number of features if that is less.
    alpha : float or "auto", default="auto"
        α, the inverse of the step size. "auto" is 10.
    margin : float, default=1.0
        How far the near row should lead the far one.
    init : {"pca", "random"}, default="pca"
        M starts as the projection on the k leading singular vectors of the first batch, or on k
        random directions.
    n_constraints : int or "auto", default="auto"
        How many triplets a pass draws when y is labels. "auto" is ten for each row.
    scale : "auto" or None, default="auto"
        "auto" standardises dense columns and brings every row to length 1, as part of `metric_`.
        None with an explicit `alpha` takes X as it is.
    max_iter : int, default=10
        The passes that `fit` makes, unless one changes nothing.
    shuffle : bool, default=True
        Whether `fit` takes given triplets in a random order.
    warm_start : bool, default=False
        Whether `fit` goes on from where learning stopped.
    random_state : int, RandomState or None
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Bilinear, or Mapped around one
        It holds A and B.
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Shalit, Weinshall and Chechik, "Online learning in the embedded manifold of low-rank matrices",
    JMLR 13, 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="bilinear",
        global_optimum=False,
        cost="O(s k + k²) a triplet, for s non-zeros in a row and rank k",
        reference="Shalit, Weinshall and Chechik (2012)",
        exemptions={"one sign": ONE_SIGN},
    )
    _kind = "triplets"
    _structure = ("scale", "n_components")

    def __init__(
        self,
        *,
        n_components: int | None = None,
        alpha: float | str = "auto",
        margin: float = 1.0,
        init: str = "pca",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.margin = margin
        self.init = init
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_real(self.margin, "margin", closed="neither")
        check_option(self.init, "init", ("pca", "random"))
        if is_share(self.n_components):
            raise ValueError(
                f"n_components is the rank of M, a whole number; got {self.n_components!r}."
            )

    def _auto_alpha(self, points: Matrix) -> float:
        return 10.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        rank = self.n_components or min(_DEFAULT_RANK, points.shape[1])
        check_memory(
            100 * points.shape[1] * rank,
            f"Learning two {points.shape[1]} x {rank} factors",
            "Set a smaller n_components, reduce the features with PCA",
        )
        axes = rng.normal(size=(points.shape[1], rank))
        if self.init == "pca":  # A first batch of too few rows leaves the last axes random.
            leading = randomized_svd(points, rank, random_state=rng.integers(2**31))[2]
            axes[:, : len(leading)] = leading.T
        axes = linalg.qr(axes, mode="economic")[0]
        return {"left": axes, "right": axes}

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        factors, arrays = _Factors(state["left"], state["right"]), compressed(points)

        def update(tuples: Tuples, losses: Array) -> int:
            first = n_updates = 0
            while first < len(losses):
                taken, n_changes, reason, step = retraction.loreta(
                    tuples.rows[first:], tuples.weights[first:], losses[first:],
                    float(self.margin), self.alpha_, *arrays, *factors.sides, factors.budget,
                )  # fmt: skip
                first, n_updates = first + taken, n_updates + n_changes
                factors.budget -= n_changes
                if reason != retraction.FINISHED:
                    factors.hold(*_balanced(*factors.current(), floor=2 * step))
            return n_updates

        yield update
        state["left"], state["right"] = _balanced(*factors.current(), floor=0)

    def _metric(self, state: State) -> Metric:
        matrix = DiagonalPlusLowRank(left=state["left"], right=state["right"])
        state["left"], state["right"] = matrix.left, matrix.right
        return behind(self.maps_, Bilinear(matrix))


class _Factors:
    """A and B as the kernel holds them, and how many updates they last before a refresh."""

    def __init__(self, left: Array, right: Array) -> None:
        self.hold(left, right)

    def hold(self, left: Array, right: Array) -> None:
        self.sides = retraction.held(left), retraction.held(right)
        self.rank, self.budget = left.shape[1], max(2000, len(left))

    def current(self) -> list[Array]:
        return [retraction.released(side, self.rank) for side in self.sides]


def _balanced(left: Array, right: Array, *, floor: float) -> tuple[Array, Array]:
    """Equally well conditioned factors of ABᵀ, with its singular values raised to `floor`."""
    (left_axes, a), (right_axes, b) = np.linalg.qr(left), np.linalg.qr(right)
    u, values, v = np.linalg.svd(a @ b.T)
    roots = np.sqrt(np.maximum(values, max(floor, 1e-12 * values[0])))
    return left_axes @ (u * roots), right_axes @ (v.T * roots)
