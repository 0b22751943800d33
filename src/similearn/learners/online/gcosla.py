"""The generalised cosine learning algorithm."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from similearn._kernels.projected_steps import gcosla, lanczos_scratch
from similearn._kernels.rows import padded_square
from similearn._utils.typing import Matrix, Seed
from similearn._utils.validation import check_real
from similearn.learners._maps import behind
from similearn.learners.base import Description
from similearn.metrics import Cosine, Metric

from ._base import State, Update, check_dense_model
from ._forms import (
    FAR_ROWS,
    WIDE,
    OnlineSimilarity,
    compressed,
    symmetric_root,
)


class GCosLA(OnlineSimilarity):
    """A generalised cosine S = xᵀMx' / √(xᵀMx x'ᵀMx'), by two projections on each pair.

    M starts at the identity. Similar pairs (y = +1) should have S ≥ b + margin, and dissimilar ones
    (y = -1) S ≤ b - margin. The problem is not convex, though the book calls it so. This is a
    reconstruction of the online method: with the denominator N held at the present M, S is linear
    in M. For V = sym(xx'ᵀ) / N, a weight w, and the loss ℓ = [margin - y (S - b)]₊,

        M ← Π(M + y ℓ V / (‖V‖² + α / w)),

    where Π is the projection on the positive semi-definite matrices. The threshold b is fixed.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, which shortens the steps. At 0 each pair is met exactly, which suits only pairs that
        some M separates. "auto" is 20.
    threshold : float, default=0.5
        b.
    margin : float, default=0.2
        How far from b a cosine should be.
    n_constraints : int or "auto", default="auto"
        How many pairs a pass draws when y is labels. "auto" is ten for each row.
    scale : "auto" or None, default="auto"
        "auto" standardises dense columns and brings every row to length 1, as part of `metric_`.
        None with an explicit `alpha` takes X as it is.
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
    metric_ : Cosine, or Mapped around one
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Qamar and Gaussier, "Online and batch learning of generalized cosine similarities", ICDM 2009.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.2.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="cosine",
        global_optimum=False,
        cost="O(k d²) a pair, for k ≤ d Lanczos steps",
        reference="Qamar and Gaussier (2009)",
        exemptions={
            "far rows": FAR_ROWS,
            "wide": WIDE,
            "one sign": "M of rank one makes every pair alike",
        },
    )
    _kind = "pairs"
    _allows_zero_alpha = True

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        threshold: float = 0.5,
        margin: float = 0.2,
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 3,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.margin = margin
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_real(self.threshold, "threshold", -1, 1, "neither")
        check_real(self.margin, "margin")

    def _auto_alpha(self, points: Matrix) -> float:
        return 20.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        check_dense_model("GCosLA", points.shape[1], 8, "Use S2Net or CSML")
        return {"matrix": np.eye(points.shape[1])}

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        matrix, width = padded_square(state["matrix"]), points.shape[1]
        settings = float(self.threshold), float(self.margin), self.alpha_
        arrays = *compressed(points), *lanczos_scratch(len(matrix)), matrix
        yield lambda tuples, losses: gcosla(*tuples[:3], losses, *settings, *arrays)
        state["matrix"] = matrix[:width, :width]

    def _metric(self, state: State) -> Metric:
        return behind(self.maps_, Cosine(factor=symmetric_root(state["matrix"])))
