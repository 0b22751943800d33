"""A rectangular matrix W = ABᵀ of given rank, in scores xᵀWx'."""

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array

from .lbfgs import Objective
from .ridge_path import RidgeForm

_POWER_STEPS = 2


class Factored(RidgeForm):
    """A point is A above B, flattened. The arguments are the mean squares of x and x'."""

    def __init__(self, left_squares: Array, right_squares: Array, rank: int) -> None:
        self._squares, self.rank = (left_squares, right_squares), rank

    def split(self, point: Array) -> tuple[Array, Array]:
        table, n_left = point.reshape(-1, self.rank), len(self._squares[0])
        return table[:n_left], table[n_left:]

    def join(self, A: Array, B: Array) -> Array:
        return np.vstack([A, B], dtype=self._squares[0].dtype).ravel()

    def penalty(self, point: Array) -> tuple[float, Array]:
        A, B = self.split(point)
        half = A @ (B.T @ B)
        return float(np.vdot(A, half)), 2 * self.join(half, B @ (A.T @ A))

    def curvatures(self, point: Array) -> tuple[Array, Array]:
        of_loss, of_penalty = [], []
        for squares, other, its_squares in zip(
            self._squares, self.split(point)[::-1], self._squares[::-1], strict=True
        ):
            # A column that is idle in one factor must not allow huge steps in the other.
            spread, length = (
                sums + 0.01 * sums.mean() for sums in (its_squares @ other**2, (other**2).sum(0))
            )
            of_loss.append(np.outer(squares, spread))
            of_penalty.append(np.broadcast_to(2 * length, of_loss[-1].shape))
        return self.join(*of_loss), self.join(*of_penalty)

    def start(self, loss: Objective) -> Array:
        """W = 0, with B along the directions in which the loss falls fastest, in whitened units.

        With one factor zero, the gradient in it is the gradient in W times the other factor, so
        this is a power iteration that never forms that matrix.
        """
        roots = [np.sqrt(squares + 0.1 * squares.mean())[:, None] for squares in self._squares]
        zeros = [np.zeros((len(root), self.rank)) for root in roots]

        def spanning(vectors: Array, root: Array) -> Array:
            basis = np.zeros(vectors.shape)
            axes = linalg.svd(vectors / root, full_matrices=False)[0]
            basis[:, : axes.shape[1]] = axes
            return basis / root

        B = spanning(np.random.default_rng(0).normal(size=zeros[1].shape) * roots[1], roots[1])
        for _ in range(_POWER_STEPS):
            A = spanning(self.split(loss(self.join(zeros[0], B))[1])[0], roots[0])
            B = spanning(self.split(loss(self.join(A, zeros[1]))[1])[1], roots[1])
        return self.join(zeros[0], B)


def balanced(A: Array, B: Array) -> tuple[Array, Array]:
    """Factors of the same product with orthogonal columns, of equal and falling lengths."""
    (left, first), (right, second) = (linalg.qr(F, mode="economic") for F in (A, B))
    U, values, Vt = linalg.svd(first @ second.T, full_matrices=False)
    factors = np.zeros(A.shape), np.zeros(B.shape)
    for factor, axes in zip(factors, (left @ U, right @ Vt.T), strict=True):
        factor[:, : len(values)] = axes * np.sqrt(values)
    return factors
