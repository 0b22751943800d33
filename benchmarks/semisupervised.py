"""LRML and M-DML with few labels, with and without the unlabelled rows."""

from itertools import product
from pathlib import Path

import numpy as np
from sklearn.base import clone

import similearn as sl

from .datasets import Split
from .tuning import best_of, draw_by_class, print_paired

SETS = ("usps",)
LABELS_PER_CLASS = (2, 5, 20)
ALONE = "`LRML`, labelled rows alone"
_N_VALIDATION, _N_UNLABELLED = 20, 3000


def errors(split: Split, n_labels: int, seed: int) -> dict[str, float]:
    X, y, rng = split.X, split.y, np.random.default_rng(seed)
    known, validation, rest = draw_by_class(y, [n_labels, _N_VALIDATION], rng)
    rows = np.r_[known, rng.permutation(rest)[:_N_UNLABELLED]]
    alone, both = (X[known], y[known]), (X[rows], np.where(np.isin(rows, known), y[rows], np.nan))

    def error(metric, Z: np.ndarray, truth: np.ndarray) -> float:
        return 100 * (1 - sl.NeighborsClassifier(metric, n_neighbors=1).fit(*alone).score(Z, truth))

    def tuned(model, data, grid: dict):
        def fit(values):
            return (
                clone(model).set_params(**dict(zip(grid, values, strict=True))).fit(*data).metric_
            )

        return best_of(
            product(*grid.values()), fit, lambda m: error(m, X[validation], y[validation])
        )

    def with_graph(cls, data):
        """λ is in proportion to the weight of a row's similar pairs."""
        weights = (n_labels - 1) / 2 * np.array([0.003, 0.015, 0.075])
        return tuned(cls(scale=None), data, {"smoothness": weights, "n_components": (10, 20, None)})

    found = {
        "Euclidean": sl.metrics.Euclidean(),
        "`LMNN`, labelled rows alone": tuned(
            sl.LMNN(scale=None), alone, {"alpha": 3.0 ** np.arange(-3, 6)}
        ),
        ALONE: tuned(
            sl.LRML(scale=None),
            alone,
            {"smoothness": (0, "auto", 0.3), "n_components": (10, 20, None)},
        ),
        "`LRML`": with_graph(sl.LRML, both),
        "`MDML`": with_graph(sl.MDML, both),
        "`LRML`, untuned": tuned(sl.LRML(scale=None), both, {}),
    }
    return {label: error(metric, split.X_test, split.y_test) for label, metric in found.items()}


def report(names: list[str], folder: Path, n_splits: int) -> None:
    with np.load(folder / "vectors" / "usps.npz") as file:
        split = Split(*(file[key] for key in ("X_train", "y_train", "X_test", "y_test")))
    runs = {
        f"{count} labels a class": [errors(split, count, seed) for seed in range(n_splits)]
        for count in LABELS_PER_CLASS
    }
    print_paired(f"1-NN error on usps, % (gain over {ALONE})", runs, ALONE, lower_is_better=True)
