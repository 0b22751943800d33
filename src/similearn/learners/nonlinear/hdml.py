"""Hamming distance metric learning."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_features, check_option
from similearn.learners._alpha import resolve_alpha
from similearn.learners._early_stopping import hold_out
from similearn.learners._maps import distance_map
from similearn.learners._networks import (
    Inputs,
    Network,
    check_network_memory,
    check_sizes,
    perceptron,
)
from similearn.learners._supervision import triplets_of_pairs, usable
from similearn.learners._training import MiniBatchLearner
from similearn.learners.base import Description
from similearn.metrics import Mapped, PackedHamming, SignMap
from similearn.search.sampling import make_generator

from ._hashing import HashTrainee, bounded_loss, relaxed_loss


class HDML(MiniBatchLearner):
    """Hamming distance metric learning: short binary codes, whose nearest neighbours agree with y.

    The code of x is h = sign f(x), where f is a linear map plus, optionally, a network of tanh
    layers. A triplet's loss is ℓ = [1 + d_H(hᵢ, hⱼ) - d_H(hᵢ, hₖ)]₊, as in the book's (5.2). That
    has no gradient, so the bound max_g [ℓ(g) + g·f] - ‖f‖₁ over all codes g is minimised instead:

        mean bound  +  ‖mean f‖² / 20  +  α ‖weights‖² / 2n

    for n rows. The second term keeps each bit balanced. From labels, a row's triplet takes a random
    row of its class and one of the closest rows of another, both from its mini-batch.

    The paper finds the maximising g by dynamic programming in O(q²) for q bits; here the same g is
    found in O(q). Also unlike the paper, the steps are Adam's and the weights are averaged over
    them; a network has the linear map beside it; and the start is trained (see `init`).

    Parameters
    ----------
    n_bits : int, default=128
        q, a multiple of 8.
    hidden_layer_sizes : tuple of int, default=(256,)
        With (), f is linear.
    init : {"relaxed", "random"}, default="relaxed"
        "random" is the paper's start. The bound's gradient never flips a wrong bit, so from there
        it often sticks. "relaxed" first trains in the same way on ℓ with tanh f for h and a margin
        of q / 16. That start is kept if the bound does not improve it on the held-out rows.
    alpha : float or "auto", default="auto"
        α. "auto" is 2 / √(1 + n / 100d), and up to 11 with under ten rows to a feature.
    learning_rate : float or "auto", default="auto"
        Adam's first rate. It is halved for every three epochs without a better held-out score.
    batch_size : int, default=128
        Rows, or triplets.
    validation_fraction : float or None, default=0.1
        The share of the rows to hold out; of few rows, up to a quarter. With None, all `max_iter`
        epochs are made, at a falling rate.
    n_iter_no_change : int, default=10
        Stop after this many epochs that do not raise the held-out score by `tol`.
    max_iter : int, default=300
        The most epochs, for the start and again for the bound. An epoch has at least eight batches.
    tol : float, default=1e-4
    scale : "auto" or None, default="auto"
        Whether to standardise the columns, or only centre them and scale them alike.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        `PackedHamming` between the codes.
    validation_scores_ : array or None
        Before the first epoch on the bound, and after each.
    best_epoch_ : int
        The epoch whose weights were kept; 0 for the start.
    loss_curve_ : array
        Each epoch's mean of the first two terms.
    objective_ : float
        That of the epoch kept.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Norouzi, Fleet and Salakhutdinov, "Hamming distance metric learning", NIPS 2012. Bellet, Habrard
    and Sebban, *Metric Learning*, 2015, 5.1.2.
    """

    description = Description(
        family="nonlinear",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="codes",
        global_optimum=False,
        cost="O(n w) an epoch, for w weights",
        reference="Norouzi, Fleet and Salakhutdinov (2012)",
        exemptions={
            "one sign": "a triplet is made of a similar and a dissimilar pair",
            "piling": "codes are discrete, and its loss is least with each class on one code",
            "row order": "its batches and held-out rows are drawn at random",
            "same digits": "a sign turns a rounding error into another path of descent",
        },
    )

    def __init__(
        self,
        *,
        n_bits: int = 128,
        hidden_layer_sizes: Any = (256,),
        init: str = "relaxed",
        alpha: float | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int = 128,
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_bits = n_bits
        self.hidden_layer_sizes = hidden_layer_sizes
        self.init = init
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels, `Pairs` or `Triplets`."""
        if check_count(self.n_bits, "n_bits") % 8:
            raise ValueError(f"n_bits must be a multiple of 8, to fill bytes; got {self.n_bits}.")
        check_option(self.init, "init", ("relaxed", "random"))
        hidden = check_sizes(self.hidden_layer_sizes)
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, y = self._labelled_rows(X, y)
        else:
            points = distance_map(X, self.scale).transform(X)
            y = triplets_of_pairs(y, points, "HDML", self.random_state) if kind == "pairs" else y
            y = usable(y, points)
        rng = make_generator(self.random_state)
        y, held_out = hold_out(y, self.validation_fraction, rng)
        with Workers(1):  # The products are small, and one thread makes them repeatable.
            inputs = Inputs(X, y, self.scale)
            n_rows, width = inputs.points.shape
            check_network_memory([width, *hidden, self.n_bits])
            network = self._start(inputs, hidden, rng)
            strength = 2 + 15 * np.clip(width / n_rows - 0.1, 0, 0.6)
            self.alpha_ = resolve_alpha(self.alpha, strength, n_rows, width)
            kept_start, has_settled = True, True
            for loss in (relaxed_loss, bounded_loss) if self.init == "relaxed" else (bounded_loss,):
                model = HashTrainee(network, inputs.points, loss, self.alpha_ / n_rows, rng)
                network, is_done = self._train(model, y, held_out, rng)
                kept_start, has_settled = (
                    kept_start and not self.best_epoch_,
                    has_settled and is_done,
                )
        self._warn_of_outcome(has_settled=has_settled, kept_start=kept_start)
        self.metric_ = Mapped([inputs.columns, network.as_map(inputs), SignMap()], PackedHamming())
        return self

    def _start(self, inputs: Inputs, hidden: list[int], rng: np.random.Generator) -> Network:
        """Random hyperplanes, scattered through the rows within their leading axes."""
        axes = inputs.leading_axes(self.n_bits, rng)
        planes = axes @ rng.standard_normal((axes.shape[1], self.n_bits)) / inputs.length
        layers = perceptron([len(axes), *hidden, self.n_bits], "tanh", rng)
        last = layers.pop()[1] if layers else np.zeros_like(planes)
        return Network([*layers, ("linear", last, 0.8 * rng.standard_normal(self.n_bits))], planes)

    def encode(self, X: Items) -> Array:
        """The codes, as uint8 of shape (n_samples, n_bits / 8), ready for a FAISS binary index."""
        check_is_fitted(self)
        return self.metric_.features(check_features(self, X, reset=False))  # type: ignore[attr-defined]
