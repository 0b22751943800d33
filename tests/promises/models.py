"""Small models of every class that a file can hold, and what is asked of them once loaded.

A folder `format_N` has a file for each model, its inputs, and the outputs that it gave when it was
saved. Once released, none of these is rewritten.
"""

import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import similearn as sl
from benchmarks.planted_items import (
    SUPERVISION_FACTORIES,
    items_for,
    planted,
    planted_strings,
    planted_trees,
)
from similearn import metrics
from similearn.io.archive import FORMAT_VERSION
from support import data
from support.command import animals

HERE = Path(__file__).parent
CURRENT = HERE / f"format_{FORMAT_VERSION}"
_SMALL = {"hidden_layer_sizes": (4,), "n_estimators": 3, "n_bits": 8, "n_basis": 8, "landmarks": 8}
_SMALL |= {"n_anchors": 3, "n_states": 2, "n_gaussians": 2, "n_axes": 4}
_METHODS = "predict predict_proba decision_function transform transform_queries encode kneighbors"


def saved():
    return sorted(HERE.glob("format_*/models/*.slm"))


def expected(path):
    """The inputs of a saved model, and its outputs."""
    record = json.loads((path.parents[1] / "outputs.json").read_text())[path.stem]
    return sl.load(path.parents[1] / "inputs.slm")[record["inputs"]], record["outputs"]


def outputs(model, X):
    """Lists of what each of its methods gives."""
    if isinstance(model, sl.RecordMatcher):
        return {"match": model.match(X, X).to_numpy(float).tolist()}
    if isinstance(model, sl.PairVerifier):
        return {"predict_proba": model.predict_proba(X, X[::-1]).tolist()}
    found = {name: getattr(model, name) for name in _METHODS.split() if hasattr(model, name)}
    metric = getattr(model, "metric_", model)
    found |= {"pairwise": metric.pairwise} if hasattr(metric, "pairwise") else {}
    return {name: _as_list(method(X)) for name, method in found.items()}


def _as_list(values):
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    return (values[:, :12] if values.ndim == 2 else values).tolist()


def classes_in(path):
    def walk(value):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from walk(entry) if isinstance(entry, dict | list) else ()
        if isinstance(value, dict) and "class" in value:
            yield value["class"]

    with zipfile.ZipFile(path) as archive:
        return set(walk(json.loads(archive.read("manifest.json"))))


def small(record):
    """A learner whose model is small, and the data to fit it on."""
    X, labels = items_for(record)(30, 1)
    X = X[:, :125:5] + 1 if record.input_kind == "document" else X
    own = record.cls().get_params()
    settings = {name: _SMALL[name] for name in _SMALL.keys() & own}
    settings |= {"n_components": 2} if record.family == "deep" else {}
    if record.family == "online":  # They keep a loss for each step.
        settings |= {"max_iter": 2, "n_constraints": 60} if "n_constraints" in own else {}
    y = SUPERVISION_FACTORIES[record.supervision[0]](labels)
    return data.make(record, **settings), X, y


def fresh():
    """The name of each model, the model, and a few items for it."""
    with warnings.catch_warnings(action="ignore"):
        for record in data.RECORDS:
            learner, X, y = small(record)
            yield data.record_id(record), learner.fit(X, y), X[:3]
        yield from _tasks()
    yield from _fixed_metrics()


def constraints():
    """No model holds these, but a file may."""
    y = np.arange(6) % 2
    samplers = sl.sample_pairs, sl.sample_triplets, sl.sample_quadruplets
    return [sl.TwoSided(y[:2], y[2:]), *(sample(y, 4, random_state=0) for sample in samplers)]


def _tasks():
    (X, y), table = planted(30, 1), animals(30).drop(columns="id")
    rows, nca = table.drop(columns="species"), sl.NCA().fit(X, y)
    for task in (
        sl.AutoMetric(max_candidates=1),
        sl.LandmarkTransformer(FrozenEstimator(nca), landmarks=4, random_state=0),
        sl.MetricClustering(sl.NCA(), n_clusters=3, random_state=0),
        sl.NeighborSearch(sl.NCA(), n_neighbors=2),
        sl.NeighborsClassifier(sl.NCA()),
        sl.NeighborsRegressor(sl.MLKR()),
        sl.PairVerifier(sl.NCA(), random_state=0),
        sl.PlainMetric(),
        sl.SimilarityClassifier(sl.NCA(), landmarks=4, random_state=0),
    ):
        yield type(task).__name__, task.fit(X, y), X[:3]
    yield "CentroidCosine-per_class", sl.CentroidCosine(per_class=True).fit(X, y), X[:3]
    pipeline = make_pipeline(sl.TableEncoder(), sl.NeighborsClassifier(sl.NCA()))
    yield "Pipeline", pipeline.fit(rows, table.species), rows[:3]
    names = pd.DataFrame(
        {"name": [w[: 12 + n % 2] for w in planted_strings(20)[0] for n in (0, 1)]}
    )
    yield "RecordMatcher", sl.RecordMatcher().fit(names, np.arange(40) // 2), names[:4]


def _fixed_metrics():
    """Those that no learner at its defaults leaves in its file."""
    rng, words = np.random.default_rng(0), np.array(["abca", "abd", "cabbd"], object)
    rows, plain, linear = rng.uniform(0.1, 1, (3, 4)), metrics.Euclidean(), metrics.LinearKernel()
    maps = [metrics.FlatMap((4,)), metrics.SphereMap(constant=1.0)]
    for metric in (
        metrics.Bounded(plain, 2.0),
        metrics.BregmanDivergence("log"),
        metrics.DistanceSum([plain, metrics.Minkowski(1)]),
        metrics.KernelSum([linear, metrics.PolynomialKernel(), metrics.RBFKernel(0.5)]),
        metrics.KullbackLeibler(pseudocount=0.1),
        metrics.Mapped(maps, metrics.QuadraticSimilarity(np.arange(5.0))),
    ):
        yield f"metrics.{type(metric).__name__}", metric, rows
    for metric in (
        metrics.EditKernel(metrics.Levenshtein()),
        metrics.MismatchKernel(2, alphabet_size=4),
        metrics.NeedlemanWunsch(),
        metrics.SmithWaterman(),
        metrics.SpectrumKernel(2),
        metrics.SubsequenceKernel(2),
        metrics.EditDistance({("a", "b"): 0.5}),
    ):
        yield f"metrics.{type(metric).__name__}", metric, words
    yield "metrics.Hamming", metrics.Hamming(), np.array(["abc", "abd", "cbd"], object)
    yield "metrics.Selkow", metrics.Selkow(insertion=2.0), planted_trees(3, 1)[0]
