"""The learners that rank: MAP, with and without columns of noise."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.base import clone

import similearn as sl

from . import datasets
from .tuning import best_of, print_paired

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

_TUNED, _SHARES_OF_AUTO = ("`MLR`", "R-MLR"), (1, 3, 0.3, 0.1)


def precision(metric, split: datasets.Split) -> float:
    """Each test row ranks the training rows."""
    items, labels = sl.TwoSided(split.X_test, split.X), np.r_[split.y_test, split.y]
    return 100 * sl.evaluation.mean_average_precision(metric, items, labels)


def tuned(fitted, split: datasets.Split, seed: int):
    """With the alpha that does best on a part of the training rows."""
    inner = datasets.random_split(split.X, split.y, seed)
    best = best_of(
        _SHARES_OF_AUTO,
        lambda share: clone(fitted).set_params(alpha=share * fitted.alpha_).fit(inner.X, inner.y),
        lambda model: -precision(model.metric_, inner),
    )
    return best.fit(split.X, split.y)


def precisions(X: np.ndarray, y: np.ndarray, n_noise: int, seed: int) -> dict[str, float]:
    noise = np.random.default_rng(seed).normal(size=(len(X), n_noise))
    split = datasets.random_split(np.c_[X, noise], y, seed)
    with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
        models = {label: clone(model).fit(split.X, split.y) for label, model in MODELS.items()}
        models |= {f"{label}, tuned": tuned(models[label], split, seed) for label in _TUNED}
    return {label: precision(model.metric_, split) for label, model in models.items()}


def report(names: list[str], folder: Path, n_splits: int) -> None:
    sets = {name: datasets.read(name, folder) for name in names}
    for n_noise in (0, N_NOISE):
        runs = {
            name: [precisions(X, y, n_noise, seed) for seed in range(n_splits)]
            for name, (X, y) in sets.items()
        }
        title = f"MAP, %, with {n_noise} columns of noise (gain over Euclidean)"
        print_paired(title, runs, "Euclidean", lower_is_better=False)
