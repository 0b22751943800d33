"""A trained network as plain arrays, run by NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from similearn._utils.frozen import read_only_copy
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .maps import FeatureMap
from .matrices import to_dense

#: A name from `NetworkMap`'s table, and then its arrays.
Layer = tuple[Any, ...]


def _convolve(images: Array, weights: Array, bias: Array) -> Array:
    size = len(weights)
    padded = np.pad(images, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    patches = sliding_window_view(padded, (size, size), axis=(1, 2)).transpose(0, 1, 2, 4, 5, 3)
    return np.tensordot(patches, weights, 3) + bias


def _pool(images: Array) -> Array:
    odd = [(0, 0), (0, images.shape[1] % 2), (0, images.shape[2] % 2), (0, 0)]
    images = np.pad(images, odd, mode="edge") if np.any(odd) else images
    rows = np.maximum(images[:, ::2], images[:, 1::2])
    return np.maximum(rows[:, :, ::2], rows[:, :, 1::2])


_LAYERS: dict[str, Callable[..., Array]] = {
    "linear": lambda x, weights, bias: x @ weights + bias,
    "scale": lambda x, gains, shifts: x * gains + shifts,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "square": np.square,
    "image": lambda x, places: x[:, places],
    "convolution": _convolve,
    "pool": _pool,
    "flatten": lambda x: x.reshape(len(x), -1),
}


class NetworkMap(FeatureMap):
    """Layers in turn, plus a linear shortcut from the input. It needs no PyTorch.

    | layer | does |
    | --- | --- |
    | `("linear", W, b)` | xW + b |
    | `("scale", a, b)` | ax + b, for each entry or channel |
    | `("relu",)`, `("tanh",)`, `("square",)` | that function of each entry |
    | `("image", places)` | x[places], where places has shape (height, width, channels) |
    | `("convolution", W, b)` | W has shape (k, k, in, out), with k odd; zeros pad the image |
    | `("pool",)` | the largest of each 2 x 2 block |
    | `("flatten",)` | from an image to a row |

    Parameters
    ----------
    n_inputs : int
    layers : sequence of tuples
    shortcut : array of shape (n_inputs, n_outputs), optional

    Examples
    --------
    >>> layers = [("linear", [[1.0]], [-1.0]), ("relu",)]
    >>> NetworkMap(1, layers, shortcut=[[10.0]]).transform([[0.5], [3.0]])
    array([[ 5.],
           [32.]])
    """

    def __init__(self, n_inputs: int, layers: Sequence[Layer], shortcut: Any = None) -> None:
        self.n_inputs = int(n_inputs)
        self.layers = tuple((name, *map(read_only_copy, arrays)) for name, *arrays in layers)
        self.shortcut = None if shortcut is None else read_only_copy(shortcut)
        if unknown := {name for name, *_ in self.layers} - set(_LAYERS):
            raise ValueError(f"No layer is called {min(unknown)!r}. Use {', '.join(_LAYERS)}.")
        check_memory(8 * self.n_inputs, "One input of the network", "Use fewer inputs")
        row, widest = np.zeros((1, self.n_inputs)), self.n_inputs
        for name, *arrays in self.layers:
            row = _LAYERS[name](row, *arrays)
            widest = max(widest, row.size * (4 if row.ndim > 2 else 1))
        self._widest, self.n_outputs = widest, row.shape[-1]
        shape = self.n_inputs, self.n_outputs
        if row.ndim != 2 or (shortcut is not None and np.shape(shortcut) != shape):
            raise ValueError("The layers must end in a row, as wide as any shortcut.")

    def transform(self, items: Items) -> Array:
        X = check_vectors(items, allow_empty=True)
        if X.shape[1] != self.n_inputs:
            raise ValueError(
                f"The items have {X.shape[1]} features, but the network expects {self.n_inputs}."
            )
        outputs = np.zeros((X.shape[0], self.n_outputs))
        for rows in row_blocks(X.shape[0], self._widest):
            block = values = to_dense(X[rows]).astype(np.float64, copy=False)
            for name, *arrays in self.layers:
                values = _LAYERS[name](values, *arrays)
            outputs[rows] = values if self.shortcut is None else values + block @ self.shortcut
        return outputs
