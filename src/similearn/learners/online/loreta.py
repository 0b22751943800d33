"""Online learning on the manifold of low-rank matrices."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import linalg

from similearn._kernels import retraction
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_option
from similearn.learners._lsa import check_rank, singular_axes
from similearn.learners._maps import behind
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank, Metric

from ._base import State, Update
from ._forms import (
    FAR_ROWS,
    TripletSimilarity,
    compressed,
)
from ._stream import Tuples

_DEFAULT_RANK = 32
_SIDES = ("left", "right")


class LORETA(TripletSimilarity):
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
        α, the inverse of the step size. "auto" is 15.
    margin : float or "auto", default="auto"
        How far the near row should lead the far one. "auto" is the paper's 1 if X is taken as it
        is, and 0.3 otherwise.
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
        exemptions={
            "far rows": FAR_ROWS,
            "one sign": ONE_SIGN,
            "same digits": "near a matrix of lower rank, the retraction amplifies rounding errors",
        },
        priority=1,
    )
    _structure = ("scale", "n_components")

    def __init__(
        self,
        *,
        n_components: int | None = None,
        alpha: float | str = "auto",
        margin: float | str = "auto",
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
        super()._check_parameters()
        check_option(self.init, "init", ("pca", "random"))
        check_rank(self.n_components, "LORETA")

    def _auto_alpha(self, points: Matrix) -> float:
        return 15.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        rank = self.n_components or min(_DEFAULT_RANK, points.shape[1])
        check_memory(
            100 * points.shape[1] * rank,
            f"Learning two {points.shape[1]} x {rank} factors",
            "Set a smaller n_components, reduce the features with PCA",
        )
        axes = rng.normal(size=(points.shape[1], rank))
        if self.init == "pca":  # Past the rank of the first batch, the axes stay random.
            leading = singular_axes(points, rank)[1]
            axes[:, : len(leading)] = leading.T
        axes = linalg.qr(axes, mode="economic")[0]
        return _fresh(axes, axes)

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        """Rounding errors grow, so the state keeps the factors just as the kernel holds them."""
        sides = [retraction.as_side(state[name]) for name in _SIDES]
        arrays, rank = compressed(points), len(state["left"][1])

        def store() -> None:
            state.update(zip(_SIDES, (retraction.as_parts(s, rank) for s in sides), strict=True))

        def update(tuples: Tuples, losses: Array) -> int:
            first = n_updates = 0
            while first < len(losses):
                taken, n_changes, reason, step = retraction.loreta(
                    tuples.rows[first:], tuples.weights[first:], losses[first:], self._margin,
                    self.alpha_, *arrays, sides[0], sides[1], state["budget"],
                )  # fmt: skip
                first, n_updates = first + taken, n_updates + n_changes
                state["budget"] -= n_changes
                if reason != retraction.FINISHED:
                    store()
                    state.update(_fresh(*_balanced(*_factors(state), floor=2 * step)))
                    sides[:] = [retraction.as_side(state[name]) for name in _SIDES]
            return n_updates

        yield update
        store()

    def _metric(self, state: State) -> Metric:
        return behind(self.maps_, Bilinear(DiagonalPlusLowRank(None, *_factors(state))))


def _fresh(left: Array, right: Array) -> State:
    """`budget` is how many updates may pass before the small matrices are computed anew."""
    budget = max(2000, len(left))
    return {"left": retraction.held(left), "right": retraction.held(right), "budget": budget}


def _factors(state: State) -> tuple[Array, Array]:
    left, right = (state[name][0] @ state[name][1] for name in _SIDES)
    return left, right


def _balanced(left: Array, right: Array, *, floor: float) -> tuple[Array, Array]:
    """Equally well conditioned factors of ABᵀ, with its singular values raised to `floor`."""
    (left_axes, a), (right_axes, b) = np.linalg.qr(left), np.linalg.qr(right)
    u, values, v = np.linalg.svd(a @ b.T)
    roots = np.sqrt(np.maximum(values, max(floor, 1e-12 * values[0])))
    return left_axes @ (u * roots), right_axes @ (v.T * roots)
