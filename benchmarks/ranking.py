"""The learners that rank, at their defaults: MAP, with and without columns of noise."""

import warnings
from pathlib import Path

import numpy as np

import similearn as sl

from . import datasets
from .tuning import print_paired

SETS = ("wine", "ionosphere", "sonar", "vehicle", "segment")
N_NOISE = 100
MODELS = {
    "Euclidean": sl.PlainMetric(),
    "`LMNN`": sl.LMNN(),
    "`MLR`": sl.MLR(random_state=0),
    "`MLR(loss='auc')`": sl.MLR(loss="auc", random_state=0),
    "R-MLR": sl.MLR(penalty=("trace", "l21"), random_state=0),
    "`WARPMetric`": sl.WARPMetric(random_state=0),
    "`RankBasedMetric`": sl.RankBasedMetric(),
}


def precisions(X: np.ndarray, y: np.ndarray, n_noise: int, seed: int) -> dict[str, float]:
    """Each test row ranks the training rows."""
    noise = np.random.default_rng(seed).normal(size=(len(X), n_noise))
    split = datasets.random_split(np.c_[X, noise], y, seed)
    items, labels = sl.TwoSided(split.X_test, split.X), np.r_[split.y_test, split.y]
    with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
        metrics = {label: model.fit(split.X, split.y).metric_ for label, model in MODELS.items()}
    score = sl.evaluation.mean_average_precision
    return {label: 100 * score(metric, items, labels) for label, metric in metrics.items()}


def report(names: list[str], folder: Path, n_splits: int) -> None:
    sets = {name: datasets.read(name, folder) for name in names}
    for n_noise in (0, N_NOISE):
        runs = {
            name: [precisions(X, y, n_noise, seed) for seed in range(n_splits)]
            for name, (X, y) in sets.items()
        }
        title = f"MAP, %, with {n_noise} columns of noise (gain over Euclidean)"
        print_paired(title, runs, "Euclidean", lower_is_better=False)
