"""What kind of supervision y is, and so which exam judges a metric on it."""

from typing import Any

import numpy as np

from similearn._utils.labels import is_continuous, is_indicator
from similearn._utils.typing import Items
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.constraints.checks import check_supervision, require_signs

from .exams import Exam, LabelExam, OrderExam, SearchExam, TagExam
from .measurements import AlignmentExam, DistanceExam, ValueExam

#: The kinds that y cannot show by itself: whole numbers may be classes, and pairs' values grades.
DECLARABLE = ("auto", "values", "distances")


def supervision_kind(y: Any, declared: str = "auto") -> str:
    """In the catalogue's words."""
    if declared == "values" and (isinstance(y, Constraints) or is_indicator(y)):
        raise ValueError("supervision='values' needs a y of one number for each item.")
    if declared != "auto":
        return declared
    if isinstance(y, Pairs) and y.values is not None and len(y.values) and np.ndim(y.values[0]):
        return "alignments"
    if isinstance(y, Constraints):
        return y.kind
    return "multilabel" if is_indicator(y) else "values" if is_continuous(y) else "labels"


def exam_for(
    X: Items, y: Any, n_neighbors: int, n_folds: int, seed: int, declared: str = "auto"
) -> Exam:
    """A fold holds about one in `n_folds` of the labelled rows, the queries or the constraints."""
    check_supervision(X, y)
    if isinstance(y, Constraints):
        y = y.select(y.weights > 0)
    elif not hasattr(y, "__getitem__"):
        y = np.asarray(y)
    match supervision_kind(y, declared):
        case "labels":
            return LabelExam(X, y, n_neighbors, n_folds, seed)
        case "multilabel":
            return TagExam(X, y, n_folds, seed)
        case "values" | "alignments" as kind if isinstance(X, TwoSided):
            raise ValueError(f"No learner takes {kind} for a TwoSided X. Pass the items as one.")
        case "values":
            return ValueExam(X, y, n_neighbors, n_folds, seed)
        case "distances":
            return DistanceExam(X, y, n_folds, seed)
        case "alignments":
            return AlignmentExam(X, y, n_folds, seed)
        case "pairs":
            require_signs(y, "Comparing metrics", signs=(True,))
            if y.similar.all():
                return SearchExam(X, y, n_folds, seed)
    return OrderExam(X, y, n_folds, seed)
