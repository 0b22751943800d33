"""The default networks before training, and the rows as they take them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_count
from similearn.metrics import ColumnMap, NetworkMap
from similearn.metrics.network import Layer

from ._maps import distance_map
from ._scaling import span

#: The last layer starts this small, so that the shortcut leads.
_QUIET = 0.1
_CHANNELS, _CONVOLUTION_HIDDEN = (16, 32), 128


class Inputs:
    """`points` are the rows with entries of about 1, in the `basis` of their span if that is less.

    The span is that of the rows that `y` trains on, so that held-out rows lose what new ones will.
    """

    def __init__(self, X: Matrix, y: Any, scale: str | None, *, rotate: bool = True) -> None:
        known = y.order if isinstance(y, Labels) else np.unique(y.indices)
        columns, self.basis = distance_map(X[known], scale), None
        points = columns.transform(X)
        if rotate and not sparse.issparse(points):
            sizes = abs(X[known]).mean(axis=0, dtype=np.float64) * columns.scales
            self.basis = span(points[known], np.finfo(X.dtype).eps * sizes)
            points = points if self.basis is None else points @ self.basis
        # A sparse row has few entries to share its length.
        n_entries = points.nnz / X.shape[0] if sparse.issparse(points) else points.shape[1]
        self.length = float(np.sqrt(n_entries))
        gain = np.sqrt(2) * self.length
        self.columns = ColumnMap(gain * columns.scales, centre=columns.centre, reach=columns.reach)
        self.points, self._known = (gain * points).astype(np.float32), known

    def leading_axes(self, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` principal axes, as columns."""
        rows = self._known[:: 1 + len(self._known) // 5000]
        count, seed = min(count, len(rows), self.points.shape[1]), int(rng.integers(2**31))
        return randomized_svd(self.points[rows].astype(np.float64), count, random_state=seed)[2].T


@dataclass(frozen=True)
class Network:
    """`gain` · (the layers' output + x @ `shortcut`); see `NetworkMap`."""

    layers: list[Layer]
    shortcut: Array | None = None
    gain: float = 1.0

    def arrays(self) -> list[Array]:
        """Those that are trained, the shortcut last."""
        trained = [a for name, *arrays in self.layers if name != "image" for a in arrays]
        return trained if self.shortcut is None else [*trained, self.shortcut]

    def with_arrays(self, arrays: list[Any]) -> Self:
        rest = iter(arrays)
        layers = [
            (name, *(own if name == "image" else [next(rest) for _ in own]))
            for name, *own in self.layers
        ]
        return replace(self, layers=layers, shortcut=next(rest, None))

    def as_map(self, inputs: Inputs) -> NetworkMap:
        """On what `inputs.columns` gives."""
        layers, shortcut = list(self.layers), self.shortcut
        if shortcut is not None and not layers:
            layers, shortcut = [("linear", shortcut, np.zeros(shortcut.shape[1]))], None
        layers[-1] = ("linear", *(self.gain * array for array in layers[-1][1:]))
        shortcut = None if shortcut is None else self.gain * shortcut
        if inputs.basis is not None:
            layers[0] = "linear", inputs.basis @ layers[0][1], layers[0][2]
            shortcut = None if shortcut is None else inputs.basis @ shortcut
        return NetworkMap(len(inputs.columns.scales), layers, shortcut)


def check_sizes(hidden_layer_sizes: Any) -> list[int]:
    sizes = [hidden_layer_sizes] if np.ndim(hidden_layer_sizes) == 0 else hidden_layer_sizes
    return [check_count(size, "hidden_layer_sizes") for size in sizes]


def check_network_memory(widths: list[int]) -> None:
    n_weights = sum(a * b for a, b in pairwise(widths)) + widths[0] * widths[-1]
    check_memory(
        40 * n_weights,
        f"Training {n_weights} weights",
        "Use smaller layers, or reduce the features with PCA",
    )


def _weights(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Outputs of about `size` from inputs of about 1, and biases that spread out their kinks."""
    weights = rng.standard_normal(shape, np.float32) * np.float32(size / np.prod(shape[:-1]) ** 0.5)
    return weights, (0.3 * size * rng.standard_normal(shape[-1])).astype(np.float32)


def perceptron(widths: list[int], activation: str, rng: np.random.Generator) -> list[Layer]:
    """From `widths[0]` inputs to `widths[-1]` outputs; nothing if there is no hidden layer."""
    layers: list[Layer] = []
    for shape in pairwise(widths[:-1]):
        layers += [("linear", *_weights(shape, 1.4, rng)), (activation,)]
    return layers and [*layers, ("linear", *_weights(tuple(widths[-2:]), _QUIET, rng))]


def convolutional(
    shape: tuple[int, ...], n_outputs: int, activation: str, rng: np.random.Generator
) -> list[Layer]:
    """Two 3 x 3 convolutions, each pooled, and a hidden layer. Large images get more stages."""
    places = np.arange(np.prod(shape)).reshape(shape)
    if places.ndim == 2:
        places = places[..., None]
    elif shape[0] <= shape[-1]:
        places = np.moveaxis(places, 0, -1)
    (height, width, depth), layers = places.shape, list[Layer]([("image", places)])
    channels = list(_CHANNELS)
    while channels or height * width > 100:
        following = channels.pop(0) if channels else 64
        weights, bias = _weights((3, 3, depth, following), 1.4, rng)
        layers += [("convolution", weights, 0 * bias), ("pool",), _scale(following), (activation,)]
        height, width, depth = -(-height // 2), -(-width // 2), following
    widths = [height * width * depth, _CONVOLUTION_HIDDEN, n_outputs]
    hidden, *rest = perceptron(widths, activation, rng)
    return [*layers, ("flatten",), hidden, _scale(_CONVOLUTION_HIDDEN), *rest]


def _scale(width: int) -> Layer:
    """In training, this layer is a batch normalisation."""
    return "scale", np.ones(width, np.float32), np.zeros(width, np.float32)
