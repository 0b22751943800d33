"""JSL beside the plain way to solve it: two primal linear programs in turn, each given to HiGHS."""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

import similearn as sl

from . import datasets
from .tables import print_header, print_row

SETS = ("letter", "fashion")
N_ROWS, N_LANDMARKS = 10_000, 100


def primal_program(
    rows: NDArray, targets: NDArray, penalty: float, budget: float | None, limit: float | None
) -> NDArray:
    """Minimise mean [targets - rows @ x]₊ + penalty ‖x‖₁, in x⁺, x⁻ and a slack for each row."""
    n, width = rows.shape
    table = sparse.csr_array(rows)
    left, right = sparse.hstack([-table, table, -sparse.eye_array(n)]), -targets
    if budget is not None:
        left = sparse.vstack([left, np.r_[np.ones(2 * width), np.zeros(n)][None]])
        right = np.r_[right, budget]
    costs = np.r_[np.full(2 * width, penalty), np.full(n, 1 / n)]
    x = linprog(costs, left, right, bounds=[(0, limit)] * (2 * width) + [(0, None)] * n).x
    return x[:width] - x[width : 2 * width]


def plain_alternation(X: NDArray, signs: NDArray, U: NDArray, model: sl.JSL) -> tuple[float, int]:
    """The objective and the rounds, for the model's problem, start and stopping rule."""
    is_bilinear, y = model.similarity == "bilinear", signs[:, None]
    a, last = np.ones(X.shape[1]), np.inf
    for n_rounds in range(model.max_iter + 1):
        K = (X * a) @ U.T
        K = K if is_bilinear else 1 - (X**2 @ a)[:, None] + 2 * K - U**2 @ a
        coef = primal_program(y * K, np.ones(len(X)), 1e-7, 1 / model.margin_, None)
        objective = np.maximum(1 - signs * (K @ coef), 0).mean() + model.alpha_ * abs(a).sum()
        if last - objective <= model.tol * objective or n_rounds == model.max_iter:
            break
        last, slopes, offset = objective, X * (coef @ U), 0 if is_bilinear else coef.sum()
        slopes = slopes if is_bilinear else 2 * slopes - offset * X**2 - coef @ U**2
        a = primal_program(y * slopes, 1 - signs * offset, model.alpha_, None, 1)
    return objective, n_rounds


def compare(X: NDArray, y: NDArray, similarity: str, n_landmarks: int) -> list[float]:
    """Seconds, objective and rounds: JSL's, then the plain alternation's on the same rows."""
    began = time.perf_counter()
    model = sl.JSL(similarity=similarity, landmarks=n_landmarks, random_state=0).fit(X, y)
    ours = [time.perf_counter() - began, model.objective_, model.n_iter_]
    rows, landmarks = model.metric_.features(X), model.metric_.features(model.landmarks_)
    began = time.perf_counter()
    found = plain_alternation(rows, np.where(y == model.classes_[1], 1.0, -1.0), landmarks, model)
    return [*ours, time.perf_counter() - began, *found]


def report(names: list[str], folder: Path) -> None:
    columns = "seconds", "objective", "rounds"
    plain = [f"plain: {column}" for column in columns]
    print_header("JSL", "data", "similarity", *columns, *plain, "ratio", n_text=2)
    for name in names:
        X, y = (part[:N_ROWS] for part in datasets.load(name, folder)[:2])
        for similarity in ("bilinear", "mahalanobis"):
            figures = compare(X, y <= y.max() // 2, similarity, N_LANDMARKS)
            cells = map(format, figures, [".3g", ".5f", "d"] * 2)
            print_row(name, similarity, *cells, f"{figures[3] / figures[0]:.1f}")
