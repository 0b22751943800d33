"""Small data sets, with a factory for each input kind and kind of supervision."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import similearn as sl


def planted(n=150, n_noise=4, n_classes=3, seed=0, oblique=True):
    """Two informative columns, hidden among noise that no scaling of columns removes."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    angles = 2 * np.pi * y / n_classes
    signal = np.c_[np.cos(angles), np.sin(angles)] + 0.3 * rng.normal(size=(n, 2))
    X = np.c_[signal, 3 * rng.normal(size=(n, n_noise))]
    rotation = np.linalg.qr(np.random.default_rng(99).normal(size=(X.shape[1],) * 2))[0]
    return X @ rotation if oblique else X, y


def planted_views(n=150, n_noise=4, n_classes=3, seed=0):
    draws = [planted(n, n_noise, n_classes, seed=2 * seed + view) for view in range(2)]
    return np.stack([X for X, _ in draws], axis=1), draws[0][1]


def planted_strings(n=150, n_noise=4, n_classes=3, seed=0):
    """Three letters that tell the class, each one of eight synonyms, among random digits."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    letters = ord("a") + 8 * ((y[:, None] + np.arange(3)) % n_classes)
    letters = letters + rng.integers(8, size=(n, 3))
    digits = ord("0") + rng.integers(2, size=(n, 3, min(n_noise, 6)))
    codes = np.concatenate([letters[:, :, None], digits], axis=2).reshape(n, -1)
    return np.array(["".join(map(chr, row)) for row in codes], object), y


def planted_histograms(n=150, n_noise=4, n_classes=3, seed=0):
    """A little mass in one of a class's two bins, and much more scattered over the other bins."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    signal = 0.002 * rng.random((n, 2 * n_classes))
    signal[np.arange(n), 2 * y + rng.integers(2, size=n)] += 0.05
    return np.c_[signal, rng.dirichlet(np.ones(min(2 * n_noise, 24)), n)], y


def overlapping(n=18, d=3, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    return rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y], y


#: Learners whose default penalty draws M towards zero, not towards a prior.
PENALISE_RANK = {"SML", "BoostMetric", "SCML", "MLR"}
PENALISE_NORM = PENALISE_RANK | {
    "SchultzJoachims",
    "RosalesFung",
    "RegularizedPairMetric",
    "DualRandomProjection",
    "GESL",
    "PLML",
    "TML",
    "EMDL",
    "WARPMetric",
}
ITEM_FACTORIES = {
    "vector": planted,
    "views": planted_views,
    "string": planted_strings,
    "histogram": planted_histograms,
}
SUPERVISION_FACTORIES = {
    "labels": lambda y: y,
    "multilabel": lambda y: np.c_[np.eye(y.max() + 1)[y], y == 0].astype(int),
    "pairs": lambda y: sl.sample_pairs(y, 1500, random_state=0),
    "triplets": lambda y: sl.sample_triplets(y, 1500, random_state=0),
    "quadruplets": lambda y: sl.sample_quadruplets(y, 1500, random_state=0),
}


def items_for(record):
    """The factory of items on which this learner is expected to learn."""
    if "oblique signal" in record.exemptions:
        return partial(planted, oblique=False)
    return ITEM_FACTORIES[record.input_kind]


def make(record, **settings):
    """A learner at its defaults, seeded."""
    learner = record.cls(**settings)
    if "random_state" in learner.get_params() and "random_state" not in settings:
        learner.set_params(random_state=0)
    return learner


def require(learner, parameter):
    if parameter not in learner.get_params():
        pytest.skip("no such parameter")


def is_linear(record):
    """Whether the metric is the same everywhere, and has a weight for each feature."""
    return record.form not in ("embedding", "codes", "local", "bregman", "forest")


def plain_metric(X):
    """The usual fixed distance between items like those of X."""
    if X.ndim == 1:
        return sl.metrics.Levenshtein()
    if X.ndim == 2:
        return sl.metrics.Euclidean()
    return sl.metrics.MultiviewMahalanobis(np.eye(X.shape[2]), np.ones(X.shape[1]))


def as_classifier(model):
    """A classifier's similarity is learned for its own rule. Any other metric is judged by 3-NN."""
    if hasattr(model, "fit") and is_classifier(model):
        return clone(model)
    return sl.NeighborsClassifier(model)


def accuracy(model, X, y, X_test, y_test):
    return as_classifier(model).fit(X, y).score(X_test, y_test)


def fitted_accuracy(learner, X, y, X_test, y_test):
    """`accuracy`, with no new fit of the learner."""
    if is_classifier(learner):
        return learner.score(X_test, y_test)
    return accuracy(learner.metric_, X, y, X_test, y_test)


def is_similarity(learner):
    """Whether it learns a similarity for search, rather than a distance or a classifier."""
    return hasattr(learner, "transform_queries")


def is_online(learner):
    return hasattr(learner, "partial_fit")


def outputs(learner, X):
    if is_similarity(learner):
        vectors = learner.transform_queries(X)
        return vectors.toarray() if sparse.issparse(vectors) else vectors
    if is_classifier(learner):
        return learner.decision_function(X)
    if hasattr(learner, "transform"):
        return learner.transform(X)
    return learner.encode(X) if hasattr(learner, "encode") else sl.top_k(learner, X)[0]


def held_out_accuracy(learner, X, y):
    """Accuracy on the second half of the rows, after fitting on the first."""
    half = len(y) // 2
    return accuracy(learner, X[:half], y[:half], X[half:], y[half:])


def xor(n=200, seed=0):
    """Four clouds; opposite ones share a class."""
    rng = np.random.default_rng(seed)
    corners = rng.choice([-1.0, 1.0], (n, 2))
    return corners + 0.3 * rng.normal(size=(n, 2)), (corners[:, 0] == corners[:, 1]).astype(int)


def rings(n=120, seed=0):
    """Two thin concentric rings, closer to each other than the rows along them are."""
    rng = np.random.default_rng(seed)
    y, directions = np.arange(n) % 2, rng.normal(size=(n, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions * (1 + 0.25 * y + 0.02 * rng.normal(size=n))[:, None], y
