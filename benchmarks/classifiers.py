"""JSL and the other classifiers at their defaults: accuracy, few labels, and sparsity."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import similearn as sl

from . import datasets
from .datasets import Split
from .tables import print_header, print_row

FEW_LABELS = ("balance", "ionosphere", "liver", "pima", "sonar", "australian", "svmguide1")
SETS = (*datasets.BUNDLED, *FEW_LABELS)
N_SPLITS = 5
ALPHAS = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)


def methods() -> dict[str, object]:
    return {
        "3-NN": make_pipeline(StandardScaler(), KNeighborsClassifier(3)),
        "`LMNN`, 3-NN": sl.NeighborsClassifier(sl.LMNN()),
        "linear SVM": make_pipeline(StandardScaler(), SVC(kernel="linear")),
        "`SLLC`": sl.SLLC(),
        "`SLLC`, rbf": sl.SLLC(kernel="rbf"),
        "`GuoYing`": sl.GuoYing(),
        "`SimilarityClassifier`": make_pipeline(StandardScaler(), sl.SimilarityClassifier()),
        "`JSL`": sl.JSL(),
        "`JSL`, A = I": sl.JSL(learn_weights=False),
        "`JSL`, mahalanobis": sl.JSL(similarity="mahalanobis"),
        "`JSL`, rbf": sl.JSL(similarity="rbf"),
    }


def splits(name: str, folder: Path) -> Iterator[tuple[int, Split]]:
    X, y = datasets.read(name, folder)
    for seed in range(N_SPLITS):
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, test_size=0.3, stratify=y, random_state=seed
        )
        yield seed, Split(X_train, y_train, X_test, y_test)


def fit(model, split: Split, per_class: int | None, seed: int):
    """On the first rows of each class. Those that take landmarks get the others without labels."""
    model, known = clone(model), np.zeros(len(split.y), bool)
    model.set_params(**{key: seed for key in model.get_params() if key.endswith("random_state")})
    for label in np.unique(split.y):
        known[np.flatnonzero(split.y == label)[:per_class]] = True
    with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
        if any(key.endswith("unlabeled_label") for key in model.get_params()):
            return model.fit(split.X, np.where(known, split.y, np.nan))
        return model.fit(split.X[known], split.y[known])


def accuracies(model, name: str, folder: Path, per_class: int | None) -> list[float]:
    return [
        100 * fit(model, split, per_class, seed).score(split.X_test, split.y_test)
        for seed, split in splits(name, folder)
    ]


def print_accuracies(names: list[str], folder: Path, per_class: int | None) -> None:
    title = f"Accuracy, %, with {per_class or 'all the'} labels{' a class' if per_class else ''}"
    print_header(title, "", *names, "mean", "over `JSL` ± s.e.", n_text=1)
    tables = {
        label: np.array([accuracies(model, name, folder, per_class) for name in names])
        for label, model in methods().items()
    }
    for label, table in tables.items():
        gains = (table - tables["`JSL`"]).mean(axis=0)
        gain = f"{gains.mean():.1f} ± {gains.std(ddof=1) / np.sqrt(N_SPLITS):.1f}"
        means = [f"{mean:.1f}" for mean in (*table.mean(axis=1), table.mean())]
        print_row(label, *means, "" if label == "`JSL`" else gain)


def print_sparsity(names: list[str], folder: Path) -> None:
    print_header("Accuracy, %, and the features that JSL keeps", "alpha", *names, n_text=1)
    for alpha in (None, *ALPHAS):
        model, cells = sl.JSL(alpha=alpha) if alpha else sl.JSL(learn_weights=False), []
        for name in names:
            runs = []
            for seed, split in splits(name, folder):
                fitted = fit(model, split, None, seed)
                score = 100 * fitted.score(split.X_test, split.y_test)
                runs.append((score, np.count_nonzero(fitted.feature_weights_)))
            cells.append("{:.1f} with {:.1f}".format(*np.mean(runs, axis=0)))
        print_row(f"{alpha:g}" if alpha else "A = I", *cells)


def report(names: list[str], folder: Path) -> None:
    if bundled := [name for name in names if name in datasets.BUNDLED]:
        print_accuracies(bundled, folder, None)
    if others := [name for name in names if name in FEW_LABELS]:
        for per_class in (5, 10, None):
            print_accuracies(others, folder, per_class)
    if wide := [name for name in names if name in ("wine", "breast_cancer", "ionosphere", "sonar")]:
        print_sparsity(wide, folder)
