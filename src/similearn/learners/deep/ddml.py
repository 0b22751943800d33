"""Discriminative deep metric learning."""

from typing import Any

import numpy as np

from similearn._utils.typing import Seed
from similearn._utils.validation import check_real
from similearn.learners._batches import Batch
from similearn.learners.base import Description

from ._base import EXEMPTIONS, DeepLearner, with_shared_documentation
from ._losses import weighted_pairs


@with_shared_documentation
class DDML(DeepLearner):
    """Discriminative deep metric learning: a network that puts pairs on their side of a threshold.

    With d the Euclidean distance between two items' images, and y = +1 for a similar pair and -1
    for a dissimilar one, a pair's loss is a smooth hinge,

        g(1 - y (τ - d²)) / 2,    where g(t) = log(1 + exp(βt)) / β.

    So d² should be below τ - 1, or above τ + 1. As in the paper the hidden layers are tanh, by
    default. Unlike it, the last layer is linear, the perceptron has a shortcut, and the steps are
    Adam's.

    Parameters
    ----------
    threshold : float, default=3.0
        τ, above 1.
    sharpness : float, default=1.0
        β.
    {shared}

    References
    ----------
    Hu, Lu and Tan, "Discriminative deep metric learning for face verification in the wild", CVPR
    2014. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.1.2.
    """

    description = Description(
        family="deep",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="embedding",
        global_optimum=False,
        cost="O(n w) an epoch, for w weights",
        reference="Hu, Lu and Tan (2014)",
        exemptions=EXEMPTIONS
        | {"one sign": "with one sign, the loss is least when all the rows coincide or fly apart"},
    )

    def __init__(
        self,
        *,
        threshold: float = 3.0,
        sharpness: float = 1.0,
        network: Any = "mlp",
        n_components: int = 64,
        hidden_layer_sizes: Any = (256, 256),
        activation: str = "tanh",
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
        self.threshold = threshold
        self.sharpness = sharpness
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
        check_real(self.sharpness, "sharpness", closed="neither")
        return float(np.sqrt(1 + check_real(self.threshold, "threshold", 1, closed="neither")))

    def _loss(self, embedding: Any, batch: Batch) -> Any:
        squares, similar, shares = weighted_pairs(embedding, batch)
        excess = self.sharpness * (
            1 + (squares - self.threshold).where(similar, self.threshold - squares)
        )
        return (shares * excess.logaddexp(excess.new_zeros(1))).sum() / (2 * self.sharpness)
