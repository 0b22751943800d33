"""HDML's bound on the loss of a triplet of codes, and a network trained on it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from similearn._utils.typing import Array, Matrix
from similearn.learners._batches import Batch
from similearn.learners._networks import Network
from similearn.metrics import Metric, PackedHamming, SignMap

#: From f for each triplet's three rows, to the triplets' losses and their gradients.
TripletLoss = Callable[[Array], tuple[Array, Array]]
#: The weight of the term that keeps each bit on for about half the rows.
BALANCE = 0.1
_MOMENTUM, _MEMORY = 0.9, 0.999
#: The model is a running average of the weights, in which the last step has this share or more.
_LEAST_SHARE = 0.01


def signs(values: Array) -> Array:
    return np.where(values > 0, 1, -1).astype(values.dtype)


def loss_augmented_codes(outputs: Array) -> tuple[Array, Array]:
    """For f of shape (3, n_triplets, n_bits): the codes g that maximise ℓ(g) + g·f, and the bounds.

    The hinge is the larger of two sums over the bits, 0 and 1 + Σ g₀(g₂ - g₁)/2, and each can be
    maximised a bit at a time. The bound is that maximum less Σ|f|.
    """
    anchor, near, far = outputs
    up, down = anchor + abs(near - 0.5) + abs(far + 0.5), abs(near + 0.5) + abs(far - 0.5) - anchor
    bounds = np.maximum(1 + np.sum(np.maximum(up, down) - abs(outputs).sum(axis=0), axis=1), 0)
    own = signs(up - down)
    violating = np.array([own, signs(near - own / 2), signs(far + own / 2)])
    return np.where(bounds[:, None] > 0, violating, signs(outputs)), bounds


def bounded_loss(outputs: Array) -> tuple[Array, Array]:
    """Each triplet's bound, and its gradient in f."""
    codes, bounds = loss_augmented_codes(outputs)
    return bounds, codes - signs(outputs)


def relaxed_loss(outputs: Array) -> tuple[Array, Array]:
    """The same for the loss with tanh f for the codes, and a margin of a sixteenth of the bits.

    The bound only moves a bit away from the flip that would do harm. This also flips a wrong one.
    """
    anchor, near, far = soft = np.tanh(outputs)
    excess = outputs.shape[2] / 16 + np.sum(anchor * (far - near), axis=1) / 2
    slopes = np.array([far - near, -anchor, anchor]) * (1 - soft**2) / 2
    return np.maximum(excess, 0), slopes * (excess > 0)[:, None]


def triplets_within(codes: Array, bits: Array, rng: np.random.Generator) -> Array:
    """Each row with a random row of its class, and one of the closest rows of another.

    Always the very closest would train on the mislabelled rows above all.
    """
    is_same = codes[:, None] == codes
    noise = rng.random(is_same.shape, np.float32)
    far = np.where(is_same, -np.inf, bits @ bits.T + bits.shape[1] / 2 * noise).argmax(axis=1)
    np.fill_diagonal(is_same, False)
    near = (is_same * noise).argmax(axis=1)
    anchors = np.arange(len(codes))
    return np.c_[anchors, near, far][is_same[anchors, near] & (codes[far] != codes)]


class HashTrainee:
    """Adam on the objective in `HDML`, for tanh layers and a shortcut; `decay` is α / n."""

    def __init__(
        self,
        network: Network,
        points: Matrix,
        loss: TripletLoss,
        decay: float,
        rng: np.random.Generator,
    ) -> None:
        self._network, self._points, self._decay, self._rng = network, points, decay, rng
        self.arrays = [np.array(array, np.float32) for array in network.arrays()]
        self._loss = loss
        self._moments = [np.zeros((2, *array.shape), np.float32) for array in self.arrays]
        self._averages, self._n_steps = [array.copy() for array in self.arrays], 0

    def _forward(self, arrays: list[Array], rows: Array) -> tuple[list[Matrix], Array]:
        """The input of each linear layer, and f."""
        *layers, shortcut = arrays
        inputs = [self._points[rows]]
        for weights, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
            inputs.append(np.tanh(inputs[-1] @ weights + bias))
        return inputs, inputs[0] @ shortcut + inputs[-1] @ layers[-2] + layers[-1]

    def loss(self, batch: Batch) -> tuple[float, list[Array]]:
        """Without the decay; and its gradient in each array."""
        inputs, outputs = self._forward(self.arrays, batch.rows)
        triplets, shares = batch.tuples, batch.weights
        if triplets is None or shares is None:
            triplets = triplets_within(np.asarray(batch.codes), signs(outputs), self._rng)
            shares = np.ones(len(triplets))
        shares = (shares / max(1, len(triplets))).astype(outputs.dtype)
        (losses, slopes), mean = self._loss(outputs[triplets.T]), outputs.mean(axis=0)
        entries = np.tile(shares, 3), triplets.T.ravel(), np.arange(triplets.size + 1)
        to_rows = sparse.csc_array(entries, shape=(len(outputs), triplets.size))
        slopes = to_rows @ slopes.reshape(-1, len(mean)) + BALANCE * mean / len(outputs)

        gradients = [inputs[0].T @ slopes]
        for depth in reversed(range(len(self.arrays) // 2)):
            gradients += [slopes.sum(axis=0), inputs[depth].T @ slopes]
            if depth:
                slopes = slopes @ self.arrays[2 * depth].T * (1 - inputs[depth] ** 2)
        return float(shares @ losses + BALANCE * mean @ mean / 2), gradients[::-1]

    def step(self, batch: Batch, rate: float) -> float:
        loss, gradients = self.loss(batch)
        self._n_steps += 1
        rate *= np.sqrt(1 - _MEMORY**self._n_steps) / (1 - _MOMENTUM**self._n_steps)
        for array, gradient, (mean, square) in zip(
            self.arrays, gradients, self._moments, strict=True
        ):
            if array.ndim > 1:
                gradient += self._decay * array
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 - square)
            array -= float(rate) * mean / (np.sqrt(square) + 1e-8)
        share = max(_LEAST_SHARE, 4 / (3 + self._n_steps))
        for average, array in zip(self._averages, self.arrays, strict=True):
            average += share * (array - average)
        return loss

    def encode(self, rows: Array) -> tuple[Metric, Array]:
        return PackedHamming(), SignMap().transform(self._forward(self._averages, rows)[1])

    def snapshot(self) -> Network:
        return self._network.with_arrays([array.copy() for array in self._averages])
