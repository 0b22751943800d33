"""χ²-LMNN on bags of visual words, and learned ground metrics on small images."""

import time
import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import train_test_split

import similearn as sl
from similearn.metrics import ChiSquared, EarthMovers, Euclidean

from . import adaptation
from .tuning import draw_by_class, print_paired, print_seconds

#: The file, the side of an image, the side of a bin, and the value of a blank pixel.
_IMAGES = {"usps": ("usps.npz", 16, 2, -1), "fashion": ("fashion_mnist.npz", 28, 4, 0)}
SETS = (*adaptation.SETS, *_IMAGES)
_IMAGES_PER_CLASS, _TEST_IMAGES = 30, 1000


def errors(models: dict, split: tuple, seconds: dict[str, float]) -> dict[str, float]:
    """3-NN. `seconds` keeps each learner's longest fit."""
    (X, X_test, y, y_test), found = split, {}
    for label, model in models.items():
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
            classifier = sl.NeighborsClassifier(model).fit(X, y)
        if hasattr(model, "fit"):
            seconds[label] = max(seconds.get(label, 0), time.perf_counter() - start)
        found[label] = 100 * (1 - classifier.score(X_test, y_test))
    return found


def visual_words(name: str, folder: Path, n_splits: int, seconds: dict) -> list[dict]:
    X, y = adaptation.read_counts(name, folder)
    X /= X.sum(axis=1, keepdims=True)
    models = {
        "Euclidean": Euclidean(),
        "`LMNN(n_components=100)`": sl.LMNN(n_components=min(100, X.shape[1]), scale=None),
        "χ²": ChiSquared(),
        "`Chi2LMNN`": sl.Chi2LMNN(random_state=0),
        "`Chi2LMNN(n_components=40)`": sl.Chi2LMNN(
            n_components=min(40, X.shape[1]), random_state=0
        ),
    }
    splits = (
        train_test_split(X, y, test_size=0.2, stratify=y, random_state=s) for s in range(n_splits)
    )
    return [errors(models, split, seconds) for split in splits]


def images(name: str, folder: Path, n_splits: int, seconds: dict) -> list[dict]:
    file_name, side, step, blank = _IMAGES[name]
    with np.load(folder / "vectors" / file_name) as file:
        y, y_test, n = file["y_train"], file["y_test"], side // step
        X, X_test = (
            (file[key].astype(float) - blank)
            .reshape(-1, n, step, n, step)
            .sum(axis=(2, 4))
            .reshape(-1, n * n)
            for key in ("X_train", "X_test")
        )
    centres = np.indices((n, n)).reshape(2, -1).T
    models = {
        "uniform ground": EarthMovers(1 - np.eye(n * n)),
        "distance between the bins": EarthMovers(cdist(centres, centres)),
        "`GML`": sl.GML(),
        "`EMDL`": sl.EMDL(),
        "χ²": ChiSquared(),
        "`Chi2LMNN`": sl.Chi2LMNN(random_state=0),
    }
    runs = []
    for rng in map(np.random.default_rng, range(n_splits)):
        train = draw_by_class(y, [_IMAGES_PER_CLASS], rng)[0]
        test = rng.permutation(len(y_test))[:_TEST_IMAGES]
        runs.append(errors(models, (X[train], X_test[test], y[train], y_test[test]), seconds))
    return runs


def report(names: list[str], folder: Path, n_splits: int) -> None:
    for sets, measure, baseline in (
        (adaptation.SETS, visual_words, "χ²"),
        (_IMAGES, images, "uniform ground"),
    ):
        seconds: dict[str, dict] = {name: {} for name in sets if name in names}
        if runs := {name: measure(name, folder, n_splits, own) for name, own in seconds.items()}:
            title = f"3-NN error, % (gain over {baseline})"
            print_paired(title, runs, baseline, lower_is_better=True)
            print_seconds(list(seconds.values()))
