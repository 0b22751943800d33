"""Small data sets, with a factory for each input kind and kind of supervision."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.transform import Rotation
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


def planted_documents(n=150, n_noise=4, n_classes=3, seed=0):
    """Short texts. Two seldom share a word of their topic, which has many; all share the others."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    topics = rng.multinomial(12, np.full(40, 1 / 40), n)[:, None] * np.eye(n_classes)[y, :, None]
    return np.c_[topics.reshape(n, -1), rng.poisson(0.6, (n, 300))], y


def planted_bags(n=150, n_noise=4, n_classes=3, seed=0):
    """One to three rows of `planted`, all of the bag's class."""
    vectors, y = planted(3 * n_classes * n, n_noise, n_classes, seed)
    bags = np.empty(n, object)
    for row in range(n):
        bags[row] = vectors[3 * n_classes * row + y[row] :: n_classes][: 1 + row // n_classes % 3]
    return bags, y[:n]


def planted_sites(n=150, n_noise=4, n_classes=3, seed=0):
    """Twenty atoms hold their class's shape, and four move freely. Each site is turned at will."""
    shapes, rng = np.random.default_rng(99), np.random.default_rng(seed)
    y, frame = np.arange(n) % n_classes, 10 * shapes.normal(size=(24, 3))
    sites = frame + 0.35 * shapes.normal(size=(n_classes, 24, 3))[y]
    sites[:, :4] = 0.1 * frame[:4] + 3 * rng.normal(size=(n, 4, 3))
    return sites @ Rotation.random(n, rng).as_matrix() + 9 * rng.normal(size=(n, 1, 3)), y


def measured_distances(y):
    pairs = sl.sample_pairs(y, 1500, random_state=0)
    values = np.where(pairs.similar, 0.5, 2.0)
    return sl.Pairs(pairs.indices, pairs.similar, n_samples=len(y), values=values)


def planted_trees(n=150, n_noise=4, n_classes=3, seed=0):
    """The letters of `planted_strings` as the root's children, each with its digits below it."""
    words, y = planted_strings(n, n_noise, n_classes, seed)
    size = len(words[0]) // 3
    parts = ([tuple(word[at : at + size]) for at in range(0, len(word), size)] for word in words)
    return np.array([sl.Tree.from_nested(("top", *own)) for own in parts]), y


def planted_graphs(n=150, n_noise=4, n_classes=3, seed=0):
    """A path whose first label, one of four synonyms, tells the class. The others are noise."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    letters = 4 * y[:, None] + rng.integers(4, size=(n, 1))
    labels = np.c_[letters, 100 + rng.integers(4, size=(n, 3))]
    features = rng.normal(size=(n, 4, 2)) * [0.1, 1] + [[0, 0], [2, 0], [4, 0], [6, 0]]
    path = [[0, 1], [1, 2], [2, 3]]
    graphs = [
        sl.Graph(path, labels=own, features=points, edge_labels=rng.integers(2, size=3))
        for own, points in zip(labels, features, strict=True)
    ]
    return np.array(graphs), y


def planted_series(n=150, n_noise=4, n_classes=3, seed=0):
    """When a bump comes tells the class. Its height does not, and warping hides the time."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    centres = 8 + 24 * (y + 0.5) / n_classes + rng.normal(0, 0.7, n)
    bumps = rng.uniform(1, 2, (n, 1)) * np.exp(-((np.arange(40) - centres[:, None]) ** 2) / 6)
    return (bumps + 0.02 * rng.normal(size=bumps.shape))[:, :, None], y


def _progress(row):
    """Where each step of a performance is in its piece."""
    return np.linspace(0, 1, 24) ** (0.6, 0.8, 1.0, 1.3, 1.7)[row % 5]


def planted_performances(n=150, n_noise=4, n_classes=3, seed=0):
    """Two channels play the class's piece at an uneven tempo, beside channels of loud noise."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    phases = 9 * np.array([*map(_progress, range(n))]) + 2 * np.pi * y[:, None] / n_classes
    signal = np.stack([np.sin(phases), np.cos(phases)], axis=2) + 0.1 * rng.normal(size=(n, 24, 2))
    return np.dstack([signal, 4 * rng.normal(size=(n, 24, min(n_noise, 6)))]), y


def true_alignments(y):
    """Of `planted_performances`: each with the next of its class."""
    pairs = np.c_[np.arange(len(y)), np.arange(len(y)) + y.max() + 1][: -y.max() - 1][:40]
    steps = np.arange(24)
    paths = [np.c_[steps, np.interp(_progress(a), _progress(b), steps)] for a, b in pairs]
    return sl.Pairs(pairs, True, n_samples=len(y), values=paths)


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
    "document": planted_documents,
    "bag": planted_bags,
    "site": planted_sites,
    "tree": planted_trees,
    "graph": planted_graphs,
    "series": planted_series,
}
SUPERVISION_FACTORIES = {
    "labels": lambda y: y,
    "multilabel": lambda y: np.c_[np.eye(y.max() + 1)[y], y == 0].astype(int),
    "pairs": lambda y: sl.sample_pairs(y, 1500, random_state=0),
    "triplets": lambda y: sl.sample_triplets(y, 1500, random_state=0),
    "quadruplets": lambda y: sl.sample_quadruplets(y, 1500, random_state=0),
    "alignments": true_alignments,
    "distances": measured_distances,
    "values": lambda y: 2.5 * y + 0.25,
    "none": lambda y: y,  # For `score`.
}
#: A record for each learner and each kind of item that it takes.
RECORDS = [replace(r, input_kind=kind) for r in sl.catalog() for kind in r.input_kinds]


def record_id(record):
    is_usual = record.input_kind == record.cls.description.input_kind
    return record.name if is_usual else f"{record.name}-{record.input_kind}"


def items_for(record):
    """The factory of items on which this learner is expected to learn."""
    if "oblique signal" in record.exemptions:
        return partial(planted, oblique=False)
    if "alignments" in record.supervision:
        return planted_performances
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
