"""`similearn export`."""

import io
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from scipy import sparse

from similearn._utils.typing import Array
from similearn.cli.messages import note
from similearn.cli.model import Model
from similearn.cli.options import Json, ModelFile, option
from similearn.cli.results import check_writable, print_json, say
from similearn.io.writers import delimited, write_bytes
from similearn.metrics import Bilinear, Cosine, Euclidean
from similearn.metrics.matrices import to_dense
from similearn.tables.names import listed
from similearn.tasks.auto.plain import name_of

_RECIPES = {
    "l2": "Index X @ L.T, and search with Q @ L.T by Euclidean distance: IndexFlatL2, or <->.",
    "cosine": "Index X @ L.T, and search with Q @ L.T by cosine: IndexFlatIP on unit rows, or <=>.",
    "inner_product": "Index X, and search with Q @ L.T by inner product: IndexFlatIP, or <#>.",
}


def run(
    model: ModelFile,
    output: Annotated[Path, option("", "FILE", "A .npy or .csv file.", "--output", "-o")],
    *,
    names: Annotated[bool, option("", None, "Head the CSV with the features.", "--names")] = False,
    as_json: Json = False,
) -> None:
    """Write a linear model as a matrix L with a column for each feature, for FAISS or pgvector."""
    check_writable(output, model)
    if output.suffix.lower() not in (".npy", ".csv"):
        raise ValueError(f"Cannot write {output}: end its name in .npy or .csv.")
    fitted = Model(model)
    L, compare_by = _matrix(fitted)
    features = _features(fitted, L.shape[1])
    content = io.BytesIO()
    if output.suffix.lower() == ".npy":
        np.save(content, np.ascontiguousarray(L))
    else:
        content.write(delimited(pd.DataFrame(columns=features)).encode() if names else b"")
        np.savetxt(content, L, "%.17g", ",")
    write_bytes(content.getvalue(), output)
    if as_json:
        found = {"shape": L.shape, "compare_by": compare_by, "features": features}
        print_json({"output": str(output), **found})
    else:
        say(
            f"{output}: L, {L.shape[0]} x {L.shape[1]}, on {listed(features)}.",
            _RECIPES[compare_by],
        )


def _matrix(fitted: Model) -> tuple[Array, str]:
    metric = fitted.metric
    is_prepared = fitted.steps not in ([], [fitted.table_encoder])
    if is_prepared or not isinstance(metric, Euclidean | Cosine | Bilinear):
        has_points = hasattr(fitted.learner, "transform") or hasattr(
            fitted.learner, "transform_queries"
        )
        cure = " Index the output of transform, or race with --form linear." * has_points
        raise ValueError(f"{name_of(fitted.learner)} is not one matrix on the features.{cure}")
    if isinstance(metric, Bilinear):
        return metric.matrix().T, "inner_product"
    if (factor := getattr(metric, "factor", None)) is None:
        if not hasattr(fitted.last, "n_features_in_"):
            raise ValueError(f"{metric!r} needs no matrix: index the rows as they are.")
        note("This metric is a plain one, so its matrix is the identity.")
        factor = sparse.eye_array(fitted.last.n_features_in_, format="csr")
    return to_dense(factor), "cosine" if isinstance(metric, Cosine) else "l2"


def _features(fitted: Model, width: int) -> list[Any]:
    if (encoder := fitted.table_encoder) is None:
        return list(getattr(fitted.last, "feature_names_in_", (f"x{i}" for i in range(width))))
    if any(encoder.roles_[name] != "number" for name in encoder.states_):
        note("The matrix acts on encoded categories, dates or text. transform does both steps.")
    names = encoder.get_feature_names_out()
    return [re.sub("^0", "text", name) if "sides" in fitted.source else name for name in names]
