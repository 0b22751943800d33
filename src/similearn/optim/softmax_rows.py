"""Transition matrices that are log-linear in the features of a context."""

from itertools import islice

import numpy as np
from scipy.special import softmax

from similearn._utils.typing import Array, Matrix

from .lbfgs import LBFGS

_STEPS = 5
# What the prior allows must stay possible.
_FLOOR = 1e-30


class SoftmaxRows:
    """A factor for `em`: T[c, q, ·] ∝ prior[q, ·] exp Σ features[c, f] (θ[f, q, ·] + θ[f, -1, ·]).

    The last row of each θ[f] is shared by the states. θ is the `state`, and its penalty is
    `ridge` ‖θ‖² / 2. `places` says which of the model's `n_weights` are T.
    """

    def __init__(
        self, n_weights: int, places: Array, features: Matrix, prior: Array, ridge: float
    ) -> None:
        self._n_weights, self._places, self._features = n_weights, places, features
        self._log_prior, self._ridge = np.full(prior.shape, -np.inf), ridge
        np.log(prior, out=self._log_prior, where=prior > 0)
        self.state: Array = np.zeros((features.shape[1], len(prior) + 1, len(prior)))

    def current(self) -> tuple[Array, float]:
        return self.final(), self._penalty(self.state)

    def final(self) -> Array:
        weights = np.ones(self._n_weights)
        weights[self._places] = self._matrices(self.state) * np.isfinite(self._log_prior)
        return weights

    def update(self, uses: Array) -> None:
        counts, start = uses[self._places], self.state
        totals = counts.sum(axis=2, keepdims=True)
        spread = self._pulled(self._features.power(2), counts * (1 - self._matrices(start)))
        scales = 1 / np.sqrt(spread + self._ridge + 1e-3 * totals.mean())

        def objective(step: Array) -> tuple[float, Array]:
            theta = start + scales * step
            matrices = self._matrices(theta)
            gradient = self._pulled(self._features, totals * matrices - counts)
            value = self._penalty(theta) - float(np.vdot(counts, np.log(matrices)))
            return value, scales * (gradient + self._ridge * theta)

        *_, best = islice(LBFGS().steps(objective, np.zeros_like(start)), _STEPS + 1)
        self.state = start + scales * best.point

    def _matrices(self, theta: Array) -> Array:
        logits = self._features @ (theta[:, :-1] + theta[:, -1:]).reshape(len(theta), -1)
        matrices = softmax(logits.reshape(self._places.shape) + self._log_prior, axis=2)
        return np.maximum(matrices, _FLOOR)

    def _pulled(self, features: Matrix, slopes: Array) -> Array:
        """From a value for each logit to one for each coefficient."""
        own = (features.T @ slopes.reshape(len(slopes), -1)).reshape(-1, *slopes.shape[1:])
        return np.concatenate([own, own.sum(axis=1, keepdims=True)], axis=1)

    def _penalty(self, theta: Array) -> float:
        return self._ridge / 2 * float(np.vdot(theta, theta))
