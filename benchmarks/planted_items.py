"""Items of every kind with a planted class structure, and every kind of supervision on them."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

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
    pairs = sl.sample_pairs(y, 10 * len(y), random_state=0)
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


def items_for(record):
    """The factory of items on which this learner is expected to learn."""
    if "oblique signal" in record.exemptions:
        return partial(planted, oblique=False)
    if "alignments" in record.supervision:
        return planted_performances
    return ITEM_FACTORIES[record.input_kind]
