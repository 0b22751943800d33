"""The book's formulas, written plainly and with none of the library's code."""

import numpy as np


def squared_distances(X, M):
    differences = X[:, None] - X[None]
    return np.sum(differences @ M * differences, axis=2)


def target_pairs(X, y, k):
    squares = squared_distances(X, np.eye(X.shape[1]))
    pairs = []
    for i in range(len(X)):
        mates = [j for j in np.argsort(squares[i]) if y[j] == y[i] and j != i]
        pairs += [(i, j) for j in mates[:k]]
    return pairs


def lmnn_objective(X, y, M, targets, mu=0.5):
    squares = squared_distances(X, M)
    return sum(
        (1 - mu) * squares[i, j]
        + mu * np.maximum(1 + squares[i, j] - squares[i, y != y[i]], 0).sum()
        for i, j in targets
    )


def nca_objective(X, agreement, L):
    squares = squared_distances(X, L.T @ L)
    np.fill_diagonal(squares, np.inf)
    weights = np.exp(squares.min(axis=1, keepdims=True) - squares)
    return (weights / weights.sum(axis=1, keepdims=True) * agreement).sum()


def numeric_gradient(function, point, step=1e-6):
    gradient = np.zeros_like(point)
    for place in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[place] = step
        gradient[place] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return gradient


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, start=1):
        above, row = row, [i]
        for j, z in enumerate(b, start=1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != z)))
    return row[-1]
