"""Neighbourhood component analysis of a network's output."""

from typing import Any

import numpy as np

from similearn._utils.typing import Seed
from similearn._utils.validation import check_real
from similearn.learners._networks import Network, perceptron
from similearn.learners.base import Description

from ._base import EXEMPTIONS, DeepLearner, with_shared_documentation
from ._losses import all_squares


@with_shared_documentation
class DeepNCA(DeepLearner):
    """`NCA` on the output of a network, all of whose layers are trained.

    In a mini-batch, row i picks j ≠ i with probability pᵢⱼ ∝ exp(-‖f(xᵢ) - f(xⱼ)‖²). The loss is

        (1 - ρ) · mean [1 - Σⱼ pᵢⱼ over the j of i's class]  +  ρ · reconstruction error

    where the error is the mean squared one of a decoder, with one hidden layer, that is trained
    alongside and then dropped. With `hidden_layer_sizes=()` and one batch, this is `NCA`'s problem.
    The paper pretrains its layers as restricted Boltzmann machines and uses conjugate gradients;
    here they start at random, and the steps are Adam's.

    Parameters
    ----------
    reconstruction : float in [0, 1), default=0.0
        ρ, which is the paper's 1 - λ.
    {shared}

    References
    ----------
    Salakhutdinov and Hinton, "Learning a nonlinear embedding by preserving class neighbourhood
    structure", AISTATS 2007. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.1.2.
    """

    description = Description(
        family="deep",
        input_kind="vector",
        supervision=("labels",),
        form="embedding",
        global_optimum=False,
        cost="O(n w) an epoch, for w weights",
        reference="Salakhutdinov and Hinton (2007)",
        exemptions=EXEMPTIONS,
        priority=2,
    )

    def __init__(
        self,
        *,
        reconstruction: float = 0.0,
        network: Any = "mlp",
        n_components: int = 64,
        hidden_layer_sizes: Any = (256, 256),
        activation: str = "relu",
        image_shape: Any = None,
        alpha: float | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int = 256,
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        scale: str | None = "auto",
        device: Any = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.reconstruction = reconstruction
        self.network = network
        self.n_components = n_components
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.image_shape = image_shape
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _starting_distance(self) -> float:
        check_real(self.reconstruction, "reconstruction", 0, 1)
        return 2.0

    def _prepare(self, trainee: Any, width: int, rng: np.random.Generator) -> None:
        if self.reconstruction:
            layers = perceptron([trainee.n_outputs, 256, width], "relu", rng)
            trainee.add_decoder(Network(layers), self.reconstruction)

    def _loss(self, embedding: Any, batch: Any) -> Any:
        picks = (-all_squares(embedding)).fill_diagonal_(-np.inf).softmax(1)
        return 1 - (picks * (batch.codes[:, None] == batch.codes)).sum(1).mean()
