"""Adaptive regularisation of weight matrices."""

import numpy as np

from similearn._kernels.bilinear_steps import aroma_dense, aroma_sparse
from similearn._utils.typing import Matrix, Seed
from similearn._utils.validation import check_option
from similearn.learners._supervision import ONE_SIGN
from similearn.learners.base import Description

from ._base import State
from ._bilinear import DenseBilinearLearner
from ._forms import FAR_ROWS, WIDE


class AROMA(DenseBilinearLearner):
    """A bilinear similarity xᵀMx', with a step size for each entry that falls as it is used.

    This is the paper's diagonal variant, which is AROW on the entries of M. Each has a variance,
    in Σ, which starts at 1. For a triplet (x, near, far) of weight w, with V = x (near - far)ᵀ,
    a loss ℓ = [margin - ⟨M, V⟩]₊ above zero, and s = sum(V ∘ Σ ∘ V) + α / w,

        M ← M + ℓ Σ ∘ V / s,   Σ ← Σ - (Σ ∘ V)² / s.

    Rare features keep their long steps, which suits text. The paper starts at M = 0, and the
    default here is the identity, so that features never seen in training still match themselves.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, the paper's r, above zero. "auto" is 1.
    margin : float or "auto", default="auto"
        How far the near row should lead the far one. "auto" is the paper's 1 if X is taken as it
        is, and 0.3 otherwise.
    prior : {"identity", "zero"}, default="identity"
        The M at which learning starts.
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
    Crammer and Chechik, "Adaptive regularization for weight matrices", ICML 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="bilinear",
        global_optimum=False,
        cost="O(s²) a triplet, for s non-zeros in a row",
        reference="Crammer and Chechik (2012)",
        exemptions={"far rows": FAR_ROWS, "wide": WIDE, "one sign": ONE_SIGN},
    )
    _kernels = aroma_dense, aroma_sparse
    _matrices = ("matrix", "variances")

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        margin: float | str = "auto",
        prior: str = "identity",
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
        self.prior = prior
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option(self.prior, "prior", ("identity", "zero"))

    def _auto_alpha(self, points: Matrix) -> float:
        return 1.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        self._check_size(width := points.shape[1])
        matrix = np.eye(width) if self.prior == "identity" else np.zeros((width, width))
        return {"matrix": matrix, "variances": np.broadcast_to(1.0, matrix.shape)}
