"""Regularised distance metric learning, online."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from similearn._kernels.definite_steps import rdml_shortened
from similearn._kernels.projected_steps import lanczos_scratch, rdml_projected
from similearn._kernels.rows import padded, padded_square
from similearn._kernels.simd import aligned_zeros
from similearn._utils.typing import Matrix, Seed
from similearn._utils.validation import check_option, check_real, warn
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.metrics.matrices import gram

from ._base import State, Update
from ._forms import (
    DENSE_DIFFERENCES,
    FAR_ROWS,
    WIDE,
    OnlineDistance,
)


class RDML(OnlineDistance):
    """A Mahalanobis distance, by a gradient step on each pair that breaks its margin.

    M starts at the identity. A pair with the difference z, the sign y and the weight w has the loss
    [margin + y (d² - b)]₊. Where that is above zero,

        M ← Π(M - λ y zzᵀ),   λ = w / α.

    The book steps on every pair, which never settles. Π keeps M positive semi-definite, in one of
    two ways that do not agree. The book's is the projection. The paper's shortens a similar pair's
    step to min(λ, 1 / zᵀM⁻¹z), and takes none when z is outside the range of M.
    `RegularizedPairMetric` solves the paper's batch problem.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, the inverse of the step size. "auto" is 5.
    threshold : float, default=1.0
        b, which is a *squared* distance.
    margin : float, default=0.5
        How far from b a squared distance should be.
    step : {"projected", "shortened"}, default="projected"
        The book's Π, or the paper's. That is far faster on many features, but once M is singular
        it refuses most similar pairs, and warns.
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
    cumulative_loss_, loss_steps_ : arrays
        The sum of the losses suffered up to each of these steps.
    objective_ : float
        The mean loss in the last pass.
    n_steps_, n_updates_, n_iter_ : int
    alpha_ : float

    References
    ----------
    Jin, Wang and Zhou, "Regularized distance metric learning: theory and algorithm", NIPS 2009.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """

    description = Description(
        family="online",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(k d²) a pair, for k ≤ d Lanczos steps; shortened, O(d²)",
        reference="Jin, Wang and Zhou (2009)",
        exemptions={
            "far rows": FAR_ROWS,
            "sparse": DENSE_DIFFERENCES,
            "wide": WIDE,
        },
    )
    _structure = ("scale", "step")

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        threshold: float = 1.0,
        margin: float = 0.5,
        step: str = "projected",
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
        self.step = step
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_real(self.threshold, "threshold", closed="neither")
        check_real(self.margin, "margin")
        check_option(self.step, "step", ("projected", "shortened"))

    def _auto_alpha(self, points: Matrix) -> float:
        return 5.0

    def _start(self, points: Matrix, rng: np.random.Generator) -> State:
        return {"matrix" if self.step == "projected" else "factor": self._identity(points)}

    @contextmanager
    def _updater(self, state: State, points: Matrix) -> Iterator[Update]:
        ((name, start),), width = state.items(), points.shape[1]
        kernel: Callable[..., int]
        if self.step == "projected":
            kernel, held = rdml_projected, padded_square(start)
            arrays = [padded(points), *lanczos_scratch(len(held)), held]
        else:
            kernel, held = rdml_shortened, padded(start)
            arrays = [padded(points), aligned_zeros(2, width, np.float64), held]
        settings = float(self.threshold), float(self.margin), self.alpha_
        yield lambda tuples, losses: kernel(*tuples[:3], losses, *settings, *arrays)
        state[name] = held[:width, :width]

    def _metric(self, state: State) -> Mahalanobis:
        if self.step == "projected":
            return self._distance_of(state["matrix"])
        if np.linalg.cond(factor := state["factor"]) > 1e5:
            warn(
                "RDML's matrix has become singular, so its shortened steps now refuse most similar "
                "pairs. Raise alpha, or use step='projected'."
            )
        return self._distance_of(gram(factor))
