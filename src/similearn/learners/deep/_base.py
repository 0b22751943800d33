"""What the deep learners share: the network, its input, and the fit."""

from math import isqrt, prod
from typing import Any, Self

import numpy as np

from similearn._device import check_device
from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_count, check_features, check_option
from similearn.constraints import TwoSided
from similearn.learners._alpha import resolve_alpha
from similearn.learners._batches import Batch
from similearn.learners._early_stopping import hold_out
from similearn.learners._embedding import Coordinates
from similearn.learners._maps import Maps, distance_map, require_different_rows
from similearn.learners._networks import (
    Inputs,
    Network,
    check_network_memory,
    check_sizes,
    convolutional,
    perceptron,
)
from similearn.learners._supervision import usable_of_both_signs
from similearn.learners._training import MiniBatchLearner
from similearn.metrics import Euclidean, FlatMap, Mapped, TorchMap
from similearn.search.sampling import make_generator

#: For the descriptions.
EXEMPTIONS = {
    "row order": "its batches and held-out rows are drawn at random",
    "same digits": "training in float32 turns a rounding error into another path of descent",
}
#: For the docstrings.
PARAMETERS = """network : "mlp", "conv" or torch.nn.Module, default="mlp"
        "mlp" is a perceptron beside a linear shortcut, which starts as PCA. "conv" is two 3 x 3
        convolutions of 16 and 32 channels, each pooled, and a hidden layer of 128, all with batch
        normalisation. A module must map a batch of items to a row each; a copy is trained, and a
        model file cannot hold it. Its parts whose weights are all frozen stay in evaluation mode.
    n_components : int, default=64
        The dimension of a default network's embedding. It may exceed n_features.
    hidden_layer_sizes : tuple of int, default=(256, 256)
        Of the perceptron. With (), the map is linear.
    activation : {"relu", "tanh"}
        Of a default network.
    image_shape : tuple of int, optional
        For "conv" or a module, the shape of the item that a row of X holds. X may instead have that
        shape after its first axis. "conv" takes (height, width), by default a square; of three
        axes, the shorter of the first and the last is the channels.
    alpha : float or "auto", default="auto"
        α, in a penalty α ‖weights‖² / 2n beside the mean loss, for n rows. "auto" is about 0.5,
        and up to 5.5 with few rows for their width. Biases are free, and the shortcut is drawn
        towards its start.
    learning_rate : float or "auto", default="auto"
        Adam's first rate. It is halved for every three epochs without a better held-out score.
    batch_size : int, default=256
        Rows, all of whose pairs count; or given pairs.
    validation_fraction : float or None, default=0.1
        The share of the rows to hold out; of few rows, up to a quarter. With None, all `max_iter`
        epochs are made, at a falling rate.
    n_iter_no_change : int, default=10
        Stop after this many epochs that do not raise the held-out score by `tol`.
    max_iter : int, default=300
        The most epochs. An epoch has at least eight batches.
    tol : float, default=1e-4
    scale : "auto" or None, default="auto"
        "auto" standardises the columns, or for images centres them and scales them alike. With
        None, a default network still gets the latter, and your own module gets X as it is.
    device : str, default="cpu"
        Where to train, such as "cuda". A default network then runs on the CPU, without PyTorch.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mapped
        The Euclidean distance after a `NetworkMap`, or after a `TorchMap` with the trained module.
    validation_scores_ : array or None
        Before the first epoch and after each.
    best_epoch_ : int
        The epoch whose weights were kept; 0 for the start.
    loss_curve_ : array
        Each epoch's mean loss, without the penalty.
    objective_ : float
        That of the epoch kept.
    alpha_ : float
    n_iter_ : int"""


def with_shared_documentation(cls: Any) -> Any:
    cls.__doc__ = (cls.__doc__ or "").replace("{shared}", PARAMETERS)
    return cls


class DeepLearner(Coordinates, MiniBatchLearner):
    """A subclass gives the loss of a batch, and how far apart rows should start."""

    network: Any
    n_components: int
    hidden_layer_sizes: Any
    activation: str
    image_shape: Any
    alpha: Any
    validation_fraction: float | None
    device: Any
    random_state: Seed

    def _loss(self, embedding: Any, batch: Batch) -> Any:
        raise NotImplementedError

    def _starting_distance(self) -> float:
        """Between two typical rows. It also checks the loss's parameters."""
        raise NotImplementedError

    @property
    def _input_kind(self) -> str:
        return "vector" if self.network == "mlp" else "array"

    def _prepare(self, trainee: Any, width: int, rng: np.random.Generator) -> None:
        """Anything more that the loss needs."""

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from rows or images X, and the supervision y."""
        from . import _torch

        distance, device = self._starting_distance(), check_device(self.device)
        X, y, shape, flatten = self._rows(X, y)
        rng, is_default = make_generator(self.random_state), isinstance(self.network, str)
        y, held_out = hold_out(y, self.validation_fraction, rng)
        maps, points, is_image = flatten, X, len(shape) > 1
        if is_default or self.scale == "auto":
            scale = None if is_image else self.scale
            inputs = Inputs(X, y, scale, rotate=is_default and not is_image)
            maps, points = (*flatten, inputs.columns), inputs.points
        if is_default:
            module = _torch.DefaultModule(self._default_network(inputs, shape, distance, rng))
            shape = points.shape[1:]
        else:
            module = _torch.own_module(self.network)

        n_rows, width = points.shape
        self.alpha_ = resolve_alpha(self.alpha, 0.5 + 5 * min(width / n_rows, 1), n_rows, width)
        with _torch.seeded(device, rng):
            decay = self.alpha_ / n_rows
            trainee = _torch.TorchTrainee(module, points, shape, self._loss, decay, device)
            self._prepare(trainee, points.shape[1], rng)
            rate = 0.003 if is_default else 0.001
            best, has_settled = self._train(trainee, y, held_out, rng, most_rate=rate)
        self._warn_of_outcome(has_settled=has_settled, kept_start=not self.best_epoch_)
        network = best.as_map(inputs) if is_default else TorchMap(best, shape)
        self.metric_ = Mapped([*maps, network], Euclidean())
        return self

    def _rows(self, X: Items, y: Any) -> tuple[Matrix, Any, tuple[int, ...], Maps]:
        """The rows that count and their supervision, an item's shape, and any map to its row."""
        self._check_shared_parameters()
        if isinstance(self.network, str):
            check_option(self.network, "network", ("mlp", "conv"))
        flatten: Maps = ()
        X = X.stacked() if isinstance(X, TwoSided) else X
        shape = (
            None if self.image_shape is None else tuple(np.atleast_1d(self.image_shape).tolist())
        )
        if len(given := X.shape[1:] if hasattr(X, "shape") else np.asarray(X).shape[1:]) > 1:
            if self.network == "mlp" or shape not in (None, given):
                raise ValueError(
                    f"X holds items of shape {tuple(given)}. Use network='conv' and no other "
                    "image_shape, or reshape them to rows."
                )
            flatten, shape = (FlatMap(given),), shape or given
            X = flatten[0].transform(self._record_columns(X, is_vectors=False))
        else:
            X = check_features(self, X, reset=True)
        if self._check_supervision(X, y) == "labels":
            X, y = self._labelled_rows(X, y)
        else:
            y = usable_of_both_signs(y, distance_map(X, None).transform(X), type(self).__name__)
        require_different_rows(X)
        return X, y, self._item_shape(shape, X.shape[1]), flatten

    def _item_shape(self, shape: tuple[int, ...] | None, width: int) -> tuple[int, ...]:
        if self.network == "mlp" and shape is not None:
            raise ValueError("image_shape is for network='conv', or a module of your own.")
        if shape is None:
            shape = (isqrt(width),) * 2 if self.network == "conv" else (width,)
        for size in shape:
            check_count(size, "image_shape")
        if prod(shape) != width or (self.network == "conv" and len(shape) not in (2, 3)):
            raise ValueError(
                f"Rows of {width} features are not images of shape {shape}. Set image_shape to "
                "(height, width), or (channels, height, width)."
            )
        return shape

    def _default_network(
        self, inputs: Inputs, shape: tuple[int, ...], distance: float, rng: np.random.Generator
    ) -> Network:
        check_option(self.activation, "activation", ("relu", "tanh"))
        n_outputs, width = check_count(self.n_components, "n_components"), inputs.points.shape[1]
        widths = [width, *check_sizes(self.hidden_layer_sizes), n_outputs]
        # Outputs of about 1 each, which is what Adam's rate is measured against.
        gain = distance / np.sqrt(2 * n_outputs)
        if self.network == "conv":
            return Network(convolutional(shape, n_outputs, self.activation, rng), None, gain)
        check_network_memory(widths)
        axes: Array = inputs.leading_axes(n_outputs, rng)
        spread = np.linalg.qr(rng.standard_normal((n_outputs, axes.shape[1])))[0].T
        shortcut = axes @ spread * np.sqrt(n_outputs) / inputs.length
        return Network(perceptron(widths, self.activation, rng), shortcut, gain)
