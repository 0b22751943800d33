"""A parameter that makes no sense is refused by name."""

import numpy as np
import pytest

import similearn as sl
from benchmarks.planted_items import SUPERVISION_FACTORIES
from support.data import make

BAD_VALUES = [
    ("alpha", -1),
    ("alpha", "strong"),
    ("alpha", np.nan),
    ("tol", 0),
    ("max_iter", 0),
    ("max_iter", 2.5),
    ("scale", True),
    ("n_jobs", 0),
    ("n_components", 0),
    ("n_components", 1000),
    ("n_components", 1.0),
    ("n_components", "all"),
    ("n_impostors", 0),
    ("n_passes", 0),
    ("n_constraints", 1),
    ("loss", "best"),
    ("penalty", "best"),
    ("form", "best"),
    ("n_neighbors", 0),
    ("init", "best"),
    ("init", np.ones((2, 99))),
    ("init", None),
    ("prior", "best"),
    ("prior", 2.0),
    ("margin", -1),
    ("radius", 0),
    ("radius", "auto"),
    ("constant", -1),
    ("kernel", "best"),
    ("kernel", sl.metrics.Euclidean()),
    ("similarity", "best"),
    ("shuffle", "yes"),
    ("learning_rate", 0),
    ("batch_size", 0),
    ("smoothing", "best"),
    ("symmetric", "yes"),
    ("per_symbol", "yes"),
    ("n_states", 0),
    ("n_states", 1000),
    ("context", "vowels"),
    ("unchanged", 1),
    ("n_estimators", -1),
    ("max_depth", 0),
    ("min_samples_leaf", 0),
    ("validation_fraction", 1),
    ("n_iter_no_change", 0),
    ("hidden_layer_sizes", (8, 0)),
    ("activation", "best"),
    ("network", "best"),
    ("network", np.tanh),
    ("device", "abacus"),
    ("landmarks", 0),
    ("n_axes", 0),
    ("n_basis", 0),
    ("n_anchors", 0),
    ("n_clusters", 0),
    ("sharpness", 0),
    ("temperature", -1),
    ("max_samples", 0),
    ("coupling", -1),
    ("shared_classes", "yes"),
    ("sources", "wine.slm"),
    ("n_candidates", 1),
    ("n_graph_neighbors", 0),
    ("smoothness", -1),
    ("dissimilar_weight", 1e9),
    ("sparsity", -1),
    ("embedding", "best"),
    ("push_weight", 0),
    ("bounds", (1, 2, 3)),
]


def test_bad_parameters_are_named(record, planted):
    X, labels = planted()
    y, own = SUPERVISION_FACTORIES[record.supervision[0]](labels), record.cls().get_params()
    for name, value in BAD_VALUES:
        # A network can have more outputs than inputs.
        if name in own and not (
            record.family == "deep" and name == "n_components" and value == 1000
        ):
            with pytest.raises((ValueError, TypeError), match=name):
                make(record, **{name: value}).fit(X, y)
