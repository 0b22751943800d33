"""The online updates as plain NumPy loops: the tests' oracles, and the benchmark's peers.

Each returns its matrix and the loss at every step.
"""

import numpy as np


def clip_to_cone(M):
    values, axes = np.linalg.eigh(M)
    return (axes * np.maximum(values, 0)) @ axes.T


def oasis(X, triplets, weights, *, alpha, margin=1.0):
    M, losses = np.eye(X.shape[1]), []
    for (i, j, k), w in zip(triplets, weights, strict=True):
        x, v = X[i], X[j] - X[k]
        losses.append(max(margin - x @ M @ v, 0))
        if losses[-1] > 0 and (size := (x @ x) * (v @ v)) > 0:
            M += np.outer(min(w / alpha, losses[-1] / size) * x, v)
    return M, losses


def aroma(X, triplets, weights, *, alpha, margin=1.0, prior="identity"):
    M, losses = np.eye(X.shape[1]) * (prior == "identity"), []
    variances = np.ones_like(M)
    for (i, j, k), w in zip(triplets, weights, strict=True):
        x, v = X[i], X[j] - X[k]
        losses.append(max(margin - x @ M @ v, 0))
        if losses[-1] > 0:
            V = np.outer(x, v)
            step = variances * V
            s = np.vdot(V, step) + alpha / w
            M += losses[-1] / s * step
            variances -= step**2 / s
    return M, losses


def loreta(X, triplets, weights, *, alpha, start, margin=1.0):
    A, B, losses = start.copy(), start.copy(), []
    for (i, j, k), w in zip(triplets, weights, strict=True):
        p, q = w / alpha * X[i], X[j] - X[k]
        losses.append(max(margin - (X[i] @ A) @ (q @ B), 0))
        if losses[-1] > 0:
            a, b = np.linalg.solve(A.T @ A, p @ A), np.linalg.solve(B.T @ B, q @ B)
            s = a @ b
            A += np.outer((3 * s / 8 - 1 / 2) * (A @ a) + (1 - s / 2) * p, b)
            B += np.outer((3 * s / 8 - 1 / 2) * (B @ b) + (1 - s / 2) * q, a)
    return A @ B.T, losses


def sila(X, labels, *, alpha, n_neighbors=3, form):
    X = X / np.linalg.norm(X, axis=1, keepdims=True)
    M, total, losses = alpha * np.eye(X.shape[1]), 0, []
    for i, x in enumerate(X):
        same = np.flatnonzero((labels == labels[i]) & (np.arange(len(X)) != i))
        others = np.flatnonzero(labels != labels[i])
        targets = same[np.argsort(-(X @ x)[same], kind="stable")[:n_neighbors]]
        values = X @ (x @ M)
        impostors = others[np.argsort(-values[others], kind="stable")[: len(targets)]]
        excess = values[impostors].sum() - values[targets].sum()
        losses.append(max(excess, 0))
        if excess >= 0:
            f = np.outer(x, X[targets].sum(axis=0) - X[impostors].sum(axis=0))
            M += {"full": f, "symmetric": (f + f.T) / 2, "diagonal": np.diag(np.diag(f))}[form]
        total = total + M
    return total / len(X), losses


def gcosla(X, pairs, signs, weights, *, alpha, threshold, margin):
    M, losses = np.eye(X.shape[1]), []
    for (i, j), y, w in zip(pairs, signs, weights, strict=True):
        a, b = X[i], X[j]
        norms = np.sqrt((a @ M @ a) * (b @ M @ b))
        losses.append(max(margin - y * (a @ M @ b / norms - threshold), 0))
        if losses[-1] > 0:
            V = (np.outer(a, b) + np.outer(b, a)) / (2 * norms)
            M = clip_to_cone(M + y * losses[-1] * V / (np.vdot(V, V) + alpha / w))
    return M, losses


def pola(X, pairs, signs, weights, *, alpha):
    M, b, losses = np.zeros((X.shape[1],) * 2), 1.0, []
    for (i, j), y, w in zip(pairs, signs, weights, strict=True):
        z = X[i] - X[j]
        losses.append(max(y * (z @ M @ z - b) + 1, 0))
        if losses[-1] > 0:
            step = losses[-1] / (1 + (z @ z) ** 2 + alpha / w)
            M, b = M - np.outer(y * step * z, z), max(b + y * step, 1)
            M = clip_to_cone(M) if y > 0 else M
    return M, losses


def lego(X, pairs, signs, weights, *, alpha, bounds=None, targets=None):
    M, losses = np.eye(X.shape[1]), []
    targets = np.where(signs > 0, *bounds) if targets is None else targets
    for (i, j), y, w, t in zip(pairs, signs, weights, targets, strict=True):
        z, eta = X[i] - X[j], w / alpha
        image = M @ z
        p = z @ image
        losses.append((p - t) ** 2 / 2 if bounds is None or y * (p - t) > 0 else 0)
        if losses[-1] > 0:
            q = (eta * t * p - 1 + ((eta * t * p - 1) ** 2 + 4 * eta * p**2) ** 0.5) / (2 * eta * p)
            M -= np.outer(eta * (q - t) / (1 + eta * (q - t) * p) * image, image)
    return M, losses


def rdml(X, pairs, signs, weights, *, alpha, threshold, margin, step):
    M, losses = np.eye(X.shape[1]), []
    for (i, j), y, w in zip(pairs, signs, weights, strict=True):
        z, rate = X[i] - X[j], w / alpha
        losses.append(max(margin - y * (threshold - z @ M @ z), 0))
        if losses[-1] > 0:
            if y > 0 and step == "shortened":
                values, axes = np.linalg.eigh(M)
                rate = min(rate, 1 / np.sum((z @ axes) ** 2 / np.maximum(values, 1e-30)))
            M = M - np.outer(rate * y * z, z)
            M = clip_to_cone(M) if y > 0 and step == "projected" else M
    return M, losses
