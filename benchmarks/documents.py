"""The text methods of the book's 9.3, beside the cosine of tf-idf vectors."""

import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer

import similearn as sl
from similearn.metrics import Cosine, FisherGeodesic

from .datasets import Split
from .tables import print_header, print_row
from .text import NEIGHBOURS, compared, mistakes

SETS = ("webkb",)
BASELINE = "tf-idf cosine"
ON_TFIDF = {
    BASELINE: Cosine(),
    "`CentroidCosine`": sl.CentroidCosine(),
    "`CentroidCosine(per_class=True)`": sl.CentroidCosine(per_class=True),
    "`CentroidCosine(contrast=False)`": sl.CentroidCosine(contrast=False),
    "`S2Net`": sl.S2Net(random_state=0),
}
ON_COUNTS = {
    "`FisherGeodesic`": FisherGeodesic(),
    "`LebanonSimplex`": sl.LebanonSimplex(),
    '`LebanonSimplex(weighting="direct")`': sl.LebanonSimplex(weighting="direct"),
}


def centroid_mistakes(model, split: Split) -> np.ndarray | None:
    if isinstance(model, Cosine):  # A very large alpha leaves the cosine as it is.
        model = sl.CentroidCosine(alpha=1e12).fit(split.X, split.y)
    return (
        100.0 * (model.predict(split.X_test) != split.y_test) if hasattr(model, "predict") else None
    )


def report(names: list[str], folder: Path) -> None:
    path = folder / "text" / f"{SETS[0]}.npz"
    X = sparse.csr_array(sparse.load_npz(path).astype(float))
    with np.load(path) as file:
        y, is_test = file["y"], file["is_test"].astype(bool)
    counts = Split(X[~is_test], y[~is_test], X[is_test], y[is_test])
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts.X)
    weighted = counts._replace(X=tfidf.transform(counts.X), X_test=tfidf.transform(counts.X_test))

    columns = (*NEIGHBOURS, "nearest centroid", "seconds")
    print_header("Error on webkb, % (gain over tf-idf cosine ± s.e.)", "", *columns, n_text=1)
    errors = {}
    for label, model in (ON_TFIDF | ON_COUNTS).items():
        split, began, seconds = weighted if label in ON_TFIDF else counts, time.perf_counter(), ""
        if hasattr(model, "fit"):
            model = clone(model).fit(split.X, split.y)
            seconds = f"{time.perf_counter() - began:.2g}"
        metric = getattr(model, "metric_", model)
        errors[label] = [*mistakes(metric, split), centroid_mistakes(model, split)]
        cells = [
            "" if own is None else f"{own.mean():.1f}" if own is base else compared(own, base)
            for own, base in zip(errors[label], errors[BASELINE], strict=True)
        ]
        print_row(label, *cells, seconds)
