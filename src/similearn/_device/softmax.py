"""NCA's softmax, by matrix products."""

from typing import Any

import numpy as np
import torch

from similearn._utils.typing import Array, Matrix

from .tensors import blocks, precise_enough, to_device, to_host


def softmax_agreement(
    embedding: Array, n_components: int, indicator: Matrix, workers: Any, device: Any
) -> tuple[Array, Array]:
    """What `optim.softmax.softmax_agreement` returns."""
    centred = embedding[:, :n_components] - embedding[:, :n_components].mean(axis=0)
    points = to_device(centred, device, precise_enough(centred, device, 1e-3))
    norms, agreement = points.square().sum(dim=1), _Agreement(indicator, device)
    scores, pulls = torch.empty_like(norms), torch.zeros_like(points)
    for rows in blocks(len(points), len(points), device):
        closeness = torch.addmm(-norms, points[rows], points.T, alpha=2)
        closeness[:, rows].fill_diagonal_(-torch.inf)
        chances, agrees = closeness.softmax(dim=1), agreement.of(rows).to(points.dtype)
        scores[rows] = (chances * agrees).sum(dim=1)
        slopes = chances.mul_(scores[rows, None] - agrees)
        # An anchor's slopes add up to zero, so its own point drops out of its pull.
        pulls[rows] -= slopes @ points
        pulls += slopes.sum(dim=0)[:, None] * points - slopes.T @ points[rows]
    padded = np.zeros_like(embedding)
    padded[:, :n_components] = to_host(pulls)
    return to_host(scores).astype(np.float64), padded


class _Agreement:
    """The Jaccard index of some rows' labels with those of every row."""

    def __init__(self, indicator: Matrix, device: Any) -> None:
        self._indicator, self._device = indicator, device
        self._labels = to_device(indicator.indices, device)
        self._counts = to_device(np.diff(indicator.indptr), device, np.float64)

    def of(self, rows: slice) -> Any:
        if len(self._labels) == len(self._counts):
            return self._labels[rows, None] == self._labels
        used = self._indicator[:, np.unique(self._indicator[rows].indices)]
        marks = to_device(used.toarray(), self._device, np.float64)
        shared = marks[rows] @ marks.T
        return shared / (self._counts[rows, None] + self._counts - shared)
