"""Objectives and test error of any library's L, in plain NumPy and SciPy."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from .datasets import Split


def knn_error(split: Split, factor: NDArray) -> float:
    """3-NN error on the test rows, in %. Three different votes go to the nearest."""
    search = NearestNeighbors(n_neighbors=3).fit(split.X @ factor.T)
    votes = split.y[search.kneighbors(split.X_test @ factor.T, return_distance=False)]
    predicted = np.where(votes[:, 1] == votes[:, 2], votes[:, 1], votes[:, 0])
    return float(100 * np.mean(predicted != split.y_test))


def lmnn_objective(X: NDArray, y: NDArray, factor: NDArray) -> float:
    """The book's (4.4) with k = 3 and μ = 0.5, summed over every impostor."""
    embedded, total = X @ factor.T, 0.0
    for label in np.unique(y):
        own, others = embedded[y == label], embedded[y != label]
        before = cdist(X[y == label], X[y == label], "sqeuclidean")
        np.fill_diagonal(before, np.inf)
        targets = np.argsort(before, axis=1, kind="stable")[:, :3]
        pulls = np.sum((own[:, None] - own[targets]) ** 2, axis=2)
        total += pulls.sum()
        for rows in gen_batches(len(own), 200):
            squares = euclidean_distances(own[rows], others, squared=True)
            i, j = np.nonzero(squares < 1 + pulls[rows].max(axis=1, keepdims=True))
            total += np.maximum(1 + pulls[rows][i] - squares[i, j, None], 0).sum()
    return float(total / 2)


def nca_objective(X: NDArray, y: NDArray, factor: NDArray) -> float:
    """The book's (4.3); higher is better."""
    embedded, total = X @ factor.T, 0.0
    for rows in gen_batches(len(X), 500):
        squares = euclidean_distances(embedded[rows], embedded, squared=True)
        np.fill_diagonal(squares[:, rows], np.inf)
        total += np.sum(softmax(-squares, axis=1) * (y[rows, None] == y))
    return float(total)


def itml_objective(
    X: NDArray, pairs: NDArray, similar: NDArray, bounds: list[float], factor: NDArray
) -> float:
    """The published problem at γ = 1 with the identity as prior, at its best slacks."""
    squares = np.sum(((X[pairs[:, 0]] - X[pairs[:, 1]]) @ factor.T) ** 2, axis=1)
    ratios = np.where(
        similar, np.maximum(squares / bounds[0], 1), np.minimum(squares / bounds[1], 1)
    )
    ratios = np.r_[ratios[squares > 0], np.linalg.eigvalsh(factor.T @ factor)]
    return float(np.sum(ratios - np.log(ratios) - 1))


def mmc_objective(X: NDArray, pairs: NDArray, similar: NDArray, factor: NDArray) -> float:
    """The book's (4.1), once M is scaled to meet its constraint exactly; higher is better."""
    squares = np.sum(((X[pairs[:, 0]] - X[pairs[:, 1]]) @ factor.T) ** 2, axis=1)
    return float(np.sqrt(squares[~similar] / squares[similar].sum()).sum())
