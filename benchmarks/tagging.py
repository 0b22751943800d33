"""Tagging images: TagProp against neighbours that count equally."""

import time
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn.metrics import Cosine, Euclidean, Mahalanobis, Minkowski

from .tuning import best_of, print_paired, print_seconds

SETS = ("corel5k", "scene")
BASELINE = "equal votes, best fixed metric and k"
NEIGHBOURS = (3, 5, 10, 20, 40, 80, 160)
MODELS = {
    "`TagProp`": sl.TagProp(),
    "`TagProp(sigmoids=True)`": sl.TagProp(sigmoids=True),
}


def by_image(tags: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each image's average precision over its tags, in %."""
    return 100 * np.array([*map(average_precision_score, tags, scores)])


def equal_votes(metrics, X: np.ndarray, Y: np.ndarray) -> sl.NeighborsRegressor:
    """`metrics(X, Y)` lists the choices. A fifth of the rows choose one, and k."""
    inner, held, Y_inner, Y_held = train_test_split(X, Y, test_size=0.2, random_state=0)
    depth = min(max(NEIGHBOURS), len(inner))
    found = [sl.top_k(metric, held, inner, k=depth)[1] for metric in metrics(inner, Y_inner)]
    choice, k = best_of(
        product(range(len(found)), NEIGHBOURS),
        tuple,
        lambda own: -by_image(Y_held, Y_inner[found[own[0]][:, : own[1]]].mean(axis=1)).mean(),
    )
    return sl.NeighborsRegressor(metrics(X, Y)[choice], n_neighbors=min(k, depth)).fit(X, Y)


def fixed_metrics(X: np.ndarray, Y: np.ndarray) -> list:
    standardised = Mahalanobis(factor=1 / StandardScaler().fit(X).scale_)
    return [Euclidean(), standardised, Minkowski(1), Cosine()]


def dynamic_lmnn(X: np.ndarray, Y: np.ndarray) -> list:
    return [sl.DynamicLMNN(random_state=0).fit(X, Y).metric_]


def scores(name: str, folder: Path, seconds: dict) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The test images' tags and each method's scores, for the tags that both parts have."""
    with np.load(folder / "multilabel" / f"{name}.npz") as file:
        X, Y, new, truth = (
            file[key].astype(float) for key in ("X_train", "Y_train", "X_test", "Y_test")
        )
    found = {BASELINE: equal_votes(fixed_metrics, X, Y).predict(new)}
    found["equal votes, `DynamicLMNN`"] = equal_votes(dynamic_lmnn, X, Y).predict(new)
    for label, model in MODELS.items():
        began = time.perf_counter()
        model = clone(model).fit(X, Y)
        seconds[label], found[label] = time.perf_counter() - began, model.predict_proba(new)
    shared = Y.any(axis=0) & truth.any(axis=0)
    kept = np.ix_(truth[:, shared].any(axis=1), shared)
    return truth[kept], {label: values[kept] for label, values in found.items()}


def report(names: list[str], folder: Path) -> None:
    seconds, columns = {name: {} for name in names}, {}
    for name in names:
        truth, found = scores(name, folder, seconds[name])
        for unit, turn in (("image", np.asarray), ("tag", np.transpose)):
            table = np.transpose([by_image(turn(truth), turn(own)) for own in found.values()])
            columns[f"{name}, by {unit}"] = [dict(zip(found, row, strict=True)) for row in table]
    print_paired("Mean average precision, %", columns, BASELINE, lower_is_better=False)
    print_seconds([seconds[name] for name in names for _ in range(2)])
