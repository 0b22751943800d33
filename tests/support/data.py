"""Small data sets, and what the tests need to know of each learner."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import similearn as sl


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
#: A record for each learner and each kind of item that it takes.
RECORDS = [replace(r, input_kind=kind) for r in sl.catalog() for kind in r.input_kinds]


def record_id(record):
    is_usual = record.input_kind == record.cls.description.input_kind
    return record.name if is_usual else f"{record.name}-{record.input_kind}"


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
    return record.form not in ("embedding", "codes", "local", "bregman", "forest", "votes")


def plain_metric(X):
    """The usual fixed distance between items like those of X."""
    if X.ndim == 1 and isinstance(X[0], np.ndarray):
        return sl.metrics.ClosestPair()
    if X.shape[1:] == (24, 3):
        return sl.metrics.WeightedRMSD()
    if X.ndim == 1:
        return sl.PlainMetric().fit(X).metric_
    if X.ndim == 3 and X.shape[1] > 2:
        return sl.metrics.DTW()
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
