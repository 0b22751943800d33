"""Queries and references that need not have the same columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from similearn._utils.items import column_names
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_count, check_features, check_vectors, warn
from similearn.constraints import Constraints, Pairs, TwoSided
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._reduction import check_n_components
from similearn.learners._supervision import usable, usable_pairs
from similearn.learners.base import MetricLearner, check_warm_width


class Sides(NamedTuple):
    """The vectors of X. Unless it is a `TwoSided`, both sides are the whole of it."""

    queries: Matrix
    references: Matrix
    layout: TwoSided | None

    def locate(self, rows: Array, *, query: bool) -> Array:
        return rows if self.layout is None else self.layout.locate(rows, query=query)

    def usable(self, y: Constraints) -> Any:
        """The pairs or triplets that have weight, and that some metric can meet."""
        if self.layout is None:
            return usable(y, self.queries)
        for column, rows in enumerate(y.indices.T):
            self.locate(rows, query=column == 0)
        if isinstance(y, Pairs):
            return usable_pairs(y, np.zeros(y.n_constraints, bool))
        idle, cause = y.indices[:, 1] == y.indices[:, 2], "near and far are the same reference"
        if not y.weights[~idle].any():
            raise ValueError(f"No metric can meet any of the triplets: in each, {cause}.")
        if idle.any():
            warn(f"{idle.sum()} triplets were skipped: {cause}.")
        return y.select(~idle & (y.weights > 0))

    def codes(self, labels: Labels) -> tuple[Array, Array]:
        """The classes of the queries and of the references; -1 for an unlabelled row."""
        if self.layout is None:
            return labels.codes, labels.codes
        ours, theirs = labels.codes[self.layout.is_query], labels.codes[~self.layout.is_query]
        if not np.isin(ours[ours >= 0], theirs).any():
            raise ValueError("No query shares its label with a reference, so none is relevant.")
        return ours, theirs


class TwoSidedLearner(InnerProductEmbedding, MetricLearner):
    """Learns a similarity between queries and references that may differ in width.

    `n_features_in_` and `feature_names_in_` exist only if the two sides have the same columns.
    """

    n_components: int | None
    warm_start: bool
    widths_: tuple[int, int]
    column_names_: tuple[list[str] | None, list[str] | None]

    @property
    def _resumes(self) -> bool:
        return bool(getattr(self, "warm_start", False)) and hasattr(self, "metric_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_sides(self, X: Items, y: Any) -> tuple[Sides, str]:
        """The vectors of X, and the kind of supervision that y is."""
        self._check_shared_parameters()
        given = (X.queries, X.references) if isinstance(X, TwoSided) else (X, X)
        names = _names(given[0]), _names(given[1])
        if isinstance(X, TwoSided):
            sides = Sides(
                check_vectors(given[0], "queries"), check_vectors(given[1], "references"), X
            )
        else:
            X = check_features(self, X, reset=True)
            sides = Sides(X, X, None)
        widths = sides.queries.shape[1], sides.references.shape[1]
        if sides.layout is not None:
            self._record_columns(X, is_vectors=False)
            if widths[0] == widths[1] and names[0] == names[1]:
                self._record_columns(given[0] if names[0] else sides.queries, is_vectors=True)
        if (rank := getattr(self, "n_components", None)) is not None:
            check_n_components(check_count(rank, "n_components"), min(widths))
        if self._resumes:
            for last, width in zip(self.widths_, widths, strict=True):
                check_warm_width(last, width)
        self.widths_, self.column_names_ = widths, names
        return sides, self._check_supervision(X, y)

    def _class_labels(self, sides: Sides, y: Any, *, uses_every_reference: bool = False) -> Labels:
        """Warns of unused rows, and of rows of one matrix that are alone in their class."""
        labels = encode_labels(y)
        labels.require_contrast()
        unused = labels.codes < 0
        if sides.layout is not None and uses_every_reference:
            unused &= sides.layout.is_query
        self._warn_of_unlabelled(int(unused.sum()))
        if sides.layout is None:
            self._warn_of_small_classes(labels, 2)
        return labels

    def _check_side(self, X: Items, *, query: bool) -> Matrix:
        if hasattr(self, "n_features_in_"):
            return check_features(self, X, reset=False)
        side = "queries" if query else "references"
        width, names = self.widths_[not query], self.column_names_[not query]
        if names and (found := _names(X)) and found != names:
            raise ValueError(
                f"The {side} must have the columns that they had in fit, in the same order: "
                f"{names}. Got {found}."
            )
        X = check_vectors(X, side)
        if X.shape[1] != width:
            raise ValueError(f"The {side} have {X.shape[1]} features, and had {width} in fit.")
        return X


def compact(X: Matrix) -> Matrix:
    """A sparse matrix that is two thirds filled takes no more room as an array."""
    return X.toarray() if sparse.issparse(X) and 3 * X.nnz > 2 * X.shape[0] * X.shape[1] else X


def _names(items: Items) -> list[str] | None:
    names = column_names(items)
    return names if names and all(isinstance(name, str) for name in names) else None
