"""Use all of metric-learn's interface, and write down what is seen: `SCRIPT OUTPUT.json`.

It says `import metric_learn` and knows nothing of similearn, so the same file runs under both.
"""

import importlib
import inspect
import json
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import metric_learn as ml
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

Probes = Iterator[tuple[str, Callable[[], object]]]
NAMES = sorted(set(ml.__all__) - {"Constraints", "__version__"})
SIZES = {"ITML": 2, "MMC": 2, "SDML": 2, "SCML": 3, "LSML": 4}
ATTRIBUTES = (
    "components_ preprocessor_ n_features_in_ n_iter_ threshold_ bounds_ A_ converged_ w_ labels_"
)
RENAMED = {"k": 2, "num_chunks": 40, "num_constraints": 40, "convergence_threshold": 0.01}
#: At its defaults, metric-learn's SDML has no minimum and its RCA has too few rows.
SETTINGS = {
    "SDML": {"balance_param": 1e-5},
    "SDML_Supervised": {"balance_param": 1e-5},
    "RCA_Supervised": {"n_chunks": 50},
    "SCML": {"n_basis": 60},
    "SCML_Supervised": {"n_basis": 60},
}
OPTIONS = {
    "n_components": [2, 0, 9],
    "init": ["auto", "pca", "lda", "identity", "random", "covariance", "best"],
    "prior": ["covariance", "random", "best"],
    "embedding_type": ["orthonormalized", "plain", "best"],
    "basis": ["triplet_diffs", "lda", "best"],
    "diagonal": [True],
    "n_constraints": [30],
    "n_basis": [2.5],
    "n_neighbors": [1, 100],
    "n_chunks": [1000],
    "chunk_size": [3],
    "preprocessor": [3],
}
MATRICES = {
    "definite": np.eye(4) + 0.1,
    "singular": np.diag([1.0, 1, 1, 0]),
    "indefinite": np.diag([1.0, 1, 1, -1]),
    "asymmetric": np.eye(4) + np.eye(4, k=1) / 2,
    "too wide": np.eye(5),
}

X, y = load_wine(return_X_y=True)
X = ((X - X.mean(axis=0)) / X.std(axis=0))[:, [0, 1, 6, 9]]
_rng = np.random.RandomState(0)
_a, _b, _c = (_rng.permutation(len(X)) for _ in range(3))
ROWS = {2: np.c_[_a, _b][_a != _b], 3: np.c_[_a, _b, _c][(y[_a] == y[_b]) & (y[_a] != y[_c])]}
ROWS[4] = ROWS[3][:, [0, 1, 0, 2]]
SIGNS = np.where(y[ROWS[2][:, 0]] == y[ROWS[2][:, 1]], 1, -1)


def describe(value: object) -> str:
    """Its shape, type and sign."""
    if isinstance(value, tuple):
        return f"({', '.join(map(describe, value))})"
    if isinstance(value, str | None):
        return repr(value)
    if callable(value) or isinstance(value, BaseEstimator):
        return "callable" if callable(value) else type(value).__name__
    array = np.asarray(value)
    kind = {"b": "bool", "i": "int", "f": "float", "c": "complex"}[array.dtype.kind]
    if array.ndim > 1 or kind in ("bool", "complex"):
        sign = ""
    else:
        sign = " >= 0" if array.min() >= 0 else " <= 0" if array.max() <= 0 else " of both signs"
    return f"{kind}{list(array.shape) or ''}{sign}" + " not finite" * (not np.isfinite(array).all())


def observe(probe: Callable[[], object]) -> str:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            seen = describe(probe())
        except Exception as error:
            known = (kind for kind in type(error).__mro__ if "similearn." not in kind.__module__)
            is_own = "metric_learn" in type(error).__module__
            return f"raises {(type(error) if is_own else next(known)).__name__}"
    renames = any(w.category is FutureWarning and "sklearn" not in w.filename for w in caught)
    return seen + ", FutureWarning" * renames


def make(name: str, **settings: object) -> BaseEstimator:
    cls = getattr(ml, name)
    seed = {"random_state": 0} if "random_state" in inspect.signature(cls).parameters else {}
    return cls(**seed | SETTINGS.get(name, {}) | settings)


def data(name: str, *, rows: bool = False) -> tuple:
    """The arguments of `fit`, with the points or their row numbers."""
    numbers = ROWS[SIZES[name]] if name in SIZES else np.arange(len(X))
    items = numbers if rows else X[numbers]
    if name in SIZES:
        return (items, SIGNS) if SIZES[name] == 2 else (items,)
    return items, np.where(np.arange(len(y)) % 5, y, -1) if name == "RCA" else y


def arguments(function: Callable, count: int | None = None) -> str:
    parameters = list(inspect.signature(function).parameters.values())[:count]
    return ", ".join(str(one.replace(annotation=one.empty)) for one in parameters)


def fitted(name: str, *given: object, **settings: object) -> object:
    """M, since the rank of SCML's L depends on its draws."""
    model = make(name, **settings).fit(*given or data(name))
    return model.get_mahalanobis_matrix() if "SCML" in name else model.components_


def methods(name: str) -> Probes:
    model, given, pairs = make(name).fit(*data(name)), data(name), X[ROWS[2]]
    yield "constructor", partial(arguments, type(model))
    yield "arguments of fit", partial(arguments, model.fit, 1 if name == "SCML" else None)
    yield "fit", lambda: make(name).fit(*given)
    for attribute in ATTRIBUTES.split():
        yield attribute, partial(getattr, model, attribute)
    yield "n_features_in_, its value", lambda: str(model.n_features_in_)
    for label, points in {"": X, " sparse": sparse.csr_matrix(X), " a list": X.tolist()}.items():
        yield f"transform{label}", partial(model.transform, points)
    yield "transform float32", lambda: model.transform(X.astype(np.float32)).dtype.name
    yield "transform is X Lᵀ", lambda: str(np.allclose(model.transform(X), X @ model.components_.T))
    yield "fit_transform", lambda: make(name).fit_transform(*given)
    for method in ("pair_distance", "pair_score", "score_pairs"):
        yield method, partial(getattr(model, method), pairs)
    yield "get_mahalanobis_matrix", model.get_mahalanobis_matrix
    yield "get_metric", lambda: tuple(model.get_metric()(X[0], X[1], s) for s in (False, True))
    yield "get_metric pickled", lambda: pickle.loads(pickle.dumps(model.get_metric()))(X[0], X[1])
    for method in ("decision_function", "predict"):
        yield method, lambda method=method: getattr(model, method)(mixed(given[0]))
    yield "score", lambda: model.score(*given)
    for label, source in {"an array": X, "a list": X.tolist(), "a callable": X.__getitem__}.items():
        other, rows = make(name, preprocessor=source), data(name, rows=True)
        yield f"preprocessor {label}", lambda m=other, r=rows: m.fit(*r).pair_distance(ROWS[2])
    yield "preprocessor_ of an array", lambda: make(name, preprocessor=X).fit(*given).preprocessor_
    if SIZES.get(name) == 2:
        yield "set_threshold", lambda: model.set_threshold(1).threshold_
        for strategy in ("accuracy", "f_beta", "max_tpr", "max_tnr", "best"):
            for rate in (0.9, None, 2):
                calibrate = partial(model.calibrate_threshold, *given, strategy, rate)
                yield f"calibrate_threshold {strategy} {rate}", lambda c=calibrate: c().threshold_
        aim = {"strategy": "f_beta", "beta": 2}
        yield "calibration_params", lambda: make(name).fit(*given, calibration_params=aim)


def mixed(tuples: np.ndarray) -> np.ndarray:
    """With some in the wrong order."""
    return np.r_[tuples, tuples[:, ::-1]]


def options(name: str) -> Probes:
    own, given = inspect.signature(getattr(ml, name)).parameters, data(name)
    for option in own.keys() & OPTIONS:
        for value in OPTIONS[option]:
            yield f"{option}={value!r}", partial(fitted, name, **{option: value})
    for option in own.keys() & {"init", "prior", "basis"}:
        for label, matrix in MATRICES.items():
            yield f"{option} {label}", partial(fitted, name, **{option: matrix})
    for old in own.keys() & RENAMED:
        if own[old].default == "deprecated":
            yield (
                old,
                lambda old=old: str(sorted(make(name, **{old: RENAMED[old]}).get_params().items())),
            )
    if name in ("LMNN", "NCA"):
        yield "init='lda' of rank 2", partial(fitted, name, init="lda", n_components=2)
    if "ITML" in name:
        for bounds in ([1.0, 5.0], [0.0, 5.0], [1, 2, 3]):
            yield f"bounds={bounds}", lambda b=bounds: make(name).fit(*given, bounds=b).bounds_
    if name == "LSML":
        yield "weights", lambda: make(name).fit(*given, weights=np.arange(1.0, len(ROWS[4]) + 1)).w_
    yield "defaults", lambda: getattr(ml, name)().fit(*given).get_mahalanobis_matrix()
    doubled = np.concatenate([given[0], given[0][..., :1]], axis=-1)
    yield "a repeated column", partial(fitted, name, doubled, *given[1:])
    if name not in SIZES:
        yield "a data frame", partial(fitted, name, pd.DataFrame(X), pd.Series(given[1]))


def scikit_learn(name: str) -> Probes:
    model, given = make(name), data(name)
    yield "clone", lambda: clone(model)
    yield "pickle", lambda: pickle.loads(pickle.dumps(clone(model).fit(*given))).transform(X)
    yield "clone of a pickle", lambda: clone(pickle.loads(pickle.dumps(model)))
    steps = [model] if name in SIZES else [model, KNeighborsClassifier()]
    if name == "RCA_Supervised":
        model.set_params(n_chunks=30)
    yield "Pipeline", lambda: make_pipeline(*steps).fit(*given).score(*given)
    grid, strict = {f"{name.lower()}__preprocessor": [None, X]}, {"cv": 2, "error_score": "raise"}
    judged = make_pipeline(*steps) if name not in SIZES else model
    grid = grid if name not in SIZES else {"preprocessor": [None, X]}
    yield "GridSearchCV", lambda: GridSearchCV(judged, grid, **strict).fit(*given).best_score_
    yield "cross_val_score", lambda: cross_val_score(judged, *given, **strict)
    if SIZES.get(name) == 2:
        for scoring in ("roc_auc", "accuracy", "average_precision"):
            yield scoring, partial(cross_val_score, model, *given, scoring=scoring, **strict)
        calibrated = CalibratedClassifierCV(make(name, preprocessor=X), cv=2)
        yield (
            "CalibratedClassifierCV",
            lambda: calibrated.fit(ROWS[2], SIGNS).predict_proba(ROWS[2]),
        )


def bad_input(name: str) -> Probes:
    (items, *rest), model, pairs = data(name), make(name).fit(*data(name)), X[ROWS[2]]
    spoilt = {
        "NaN": np.where(items > 2, np.nan, items),
        "infinity": np.where(items > 2, np.inf, items),
        "text": np.full(items.shape, "a"),
        "no features": items[..., :0],
        "too few axes": items[..., 0],
        "too many axes": items[..., None],
        "sparse": sparse.csr_matrix(items.reshape(len(items), -1)),
    } | ({"wrong tuples": np.tile(items, (1, 2, 1))} if name in SIZES else {})
    for label, bad in spoilt.items():
        yield f"fit {label}", partial(fitted, name, bad, *rest)
    yield "fit nothing", partial(fitted, name, items[:0], *(labels[:0] for labels in rest))
    if rest and name != "Covariance":
        yield "fit short y", partial(fitted, name, items, rest[0][1:])
        yield "fit NaN in y", partial(fitted, name, items, np.r_[np.nan, rest[0][1:]])
    if SIZES.get(name) == 2:
        yield "fit 0/1 labels", partial(fitted, name, items, SIGNS.clip(0))
        yield "calibrate 0/1 labels", partial(model.calibrate_threshold, items, SIGNS.clip(0))
        yield "set_threshold None", partial(model.set_threshold, None)
        yield "set_threshold text", partial(model.set_threshold, "far")
        yield "unfitted set_threshold", partial(make(name).set_threshold, 1)
    yield "failing preprocessor", partial(fitted, name, *data(name, rows=True), preprocessor=X[:3])
    yield "transform too wide", partial(model.transform, np.c_[X, X])
    yield "transform one row", partial(model.transform, X[0])
    yield "pair_distance of triplets", partial(model.pair_distance, X[ROWS[3]])
    yield "get_metric of tables", lambda: model.get_metric()(X, X)
    unfitted = {"transform": [X], "pair_distance": [pairs], "get_metric": []}
    unfitted |= {"get_mahalanobis_matrix": []} | ({"predict": [items]} if name in SIZES else {})
    for method, given in unfitted.items():
        yield f"unfitted {method}", partial(getattr(make(name), method), *given)


def the_rest() -> Probes:
    partial_labels = np.where(np.arange(len(y)) % 4, y, -1)
    drawer = ml.Constraints(partial_labels)
    yield "__all__", lambda: str(sorted(ml.__all__))
    yield "partial_labels", lambda: drawer.partial_labels
    for method in ("positive_negative_pairs", "generate_knntriplets", "chunks"):
        yield f"arguments of {method}", partial(arguments, getattr(drawer, method))
    yield "positive_negative_pairs", partial(drawer.positive_negative_pairs, 20, True, 0)
    yield "num_constraints", partial(drawer.positive_negative_pairs, 5, True, 0, 20)
    yield "generate_knntriplets", partial(drawer.generate_knntriplets, X, 2, 3)
    triplets = drawer.generate_knntriplets(X, 2, 3)
    yield "triplets are of labelled rows", lambda: str(partial_labels[triplets].min() >= 0)
    yield "chunks", partial(drawer.chunks, 10, 3, 0)
    yield "num_chunks", partial(drawer.chunks, num_chunks=10)
    yield "too many chunks", partial(drawer.chunks, 1000)
    yield "classes in chunks", lambda: str(np.unique(y[drawer.chunks(20, 2, 0) >= 0]))
    listed = drawer.positive_negative_pairs(20, True, 0)
    yield "wrap_pairs", partial(ml.constraints.wrap_pairs, X, listed)
    for name in NAMES:
        module = f"metric_learn.{name.split('_')[0].lower()}"
        yield f"{module}.{name}", lambda m=module, n=name: getattr(importlib.import_module(m), n)
    for base in ("BaseMetricLearner", "MahalanobisMixin", "MetricTransformer"):
        bases = getattr(ml.base_metric, base)
        yield base, lambda bases=bases: str([issubclass(getattr(ml, n), bases) for n in NAMES])
    yield "NonPSDError", lambda: str(isinstance(ml.exceptions.NonPSDError(), np.linalg.LinAlgError))
    yield "PreprocessorError", lambda: str(ml.exceptions.PreprocessorError.__bases__)


def main(target: str) -> None:
    warnings.simplefilter("ignore")
    seen = {f"module: {label}": observe(probe) for label, probe in the_rest()}
    for name in NAMES:
        for group in (methods, options, scikit_learn, bad_input):
            seen |= {f"{name}: {label}": observe(probe) for label, probe in group(name)}
    Path(target).write_text(json.dumps(seen, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
