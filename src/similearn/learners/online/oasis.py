"""The online algorithm for scalable image similarity."""

import numpy as np

from similearn._kernels.bilinear_steps import oasis_dense, oasis_sparse
from similearn._utils.typing import Matrix, Seed
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description

from ._base import State
from ._bilinear import DenseBilinearLearner
from ._forms import FAR_ROWS, WIDE


class OASIS(DenseBilinearLearner):
    """A bilinear similarity xᵀMx', by a passive-aggressive step on each triplet.

    M starts at the identity, and need not be symmetric. For a triplet (x, near, far) of weight w,
    with V = x (near - far)ᵀ and the loss ℓ = [margin - ⟨M, V⟩]₊, the solution of (4.13) is

        M ← M + min(C, ℓ / ‖V‖²) V,   C = w / α.

    A step on sparse rows touches only the entries at which V is not zero.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α = 1/C, above zero. "auto" is 20; the paper has 10.
    margin : float or "auto", default="auto"
        How far the near row should lead the far one. "auto" is the paper's 1 if X is taken as it
        is, and 0.3 otherwise.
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
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Chechik, Sharma, Shalit and Bengio, "Large scale online learning of image similarity through
    ranking", JMLR 11, 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="bilinear",
        global_optimum=False,
        cost="O(s²) a triplet, for s non-zeros in a row",
        reference="Chechik, Sharma, Shalit and Bengio (2010)",
        exemptions={"far rows": FAR_ROWS, "wide": WIDE, "one sign": ONE_SIGN},
    )
    _kernels = oasis_dense, oasis_sparse
    _matrices = ("matrix",)

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        margin: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 10,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.margin = margin
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _auto_alpha(self, points: Matrix) -> float:
        return 20.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        self._check_size(points.shape[1])
        return {"matrix": np.eye(points.shape[1])}
