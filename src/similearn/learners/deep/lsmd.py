"""Learning a similarity metric discriminatively."""

from typing import Any

from similearn._utils.typing import Seed
from similearn._utils.validation import check_real
from similearn.learners._batches import Batch
from similearn.learners.base import Description

from ._base import EXEMPTIONS, DeepLearner, with_shared_documentation
from ._losses import weighted_pairs


@with_shared_documentation
class LSMD(DeepLearner):
    """A siamese network, trained on the contrastive loss of Chopra, Hadsell and LeCun.

    With E the Euclidean distance between two items' images under the network, a pair's loss is

        2E² / Q  if it is similar,        2Q exp(-2.77 E / Q)  if it is not.

    The paper's E is the L1 distance, and its Q is a bound on E. Here E is the book's, and Q only
    sets the scale. The networks are the library's own, and are trained by Adam.

    Parameters
    ----------
    margin : float, default=4.0
        Q: about how far apart dissimilar items end up.
    {shared}

    References
    ----------
    Chopra, Hadsell and LeCun, "Learning a similarity metric discriminatively, with application to
    face verification", CVPR 2005. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.1.2.
    """

    description = Description(
        family="deep",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="embedding",
        global_optimum=False,
        cost="O(n w) an epoch, for w weights",
        reference="Chopra, Hadsell and LeCun (2005)",
        exemptions=EXEMPTIONS
        | {
            "one sign": "with one sign, the loss is least when all the rows coincide or fly apart",
            "piling": "its loss is least with each class at one point",
        },
    )

    def __init__(
        self,
        *,
        margin: float = 4.0,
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
        self.margin = margin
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
        return check_real(self.margin, "margin", closed="neither") / 2

    def _loss(self, embedding: Any, batch: Batch) -> Any:
        squares, similar, shares = weighted_pairs(embedding, batch)
        # The root has no slope at zero.
        distances = squares.clamp(min=1e-12 * self.margin**2).sqrt()
        repulsion = 2 * self.margin * (-2.77 / self.margin * distances).exp()
        return (shares * (2 / self.margin * squares).where(similar, repulsion)).sum()
