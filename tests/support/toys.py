"""Metrics and learners unlike the linear distances, to hold the shared pieces to the contract."""

import numpy as np

from similearn.learners.base import Description, MetricLearner
from similearn.metrics import Bilinear, Metric
from support.oracles import levenshtein


class EditDistance(Metric):
    symmetric = non_negative = triangle_inequality = True
    input_kind = "string"

    def _paired(self, queries, references):
        return [levenshtein(a, b) for a, b in zip(queries, references, strict=True)]

    def _pairwise(self, queries, references):
        return [[levenshtein(a, b) for b in references] for a in queries]


class LocalDistance(Metric):
    """Euclidean distance times a factor that the reference's label picks."""

    non_negative = True
    input_kind = "vector"

    def __init__(self, factors):
        self.factors = np.asarray(factors)

    def _encode(self, items, info, *, query):
        return np.asarray(items) if query else np.c_[items, self.factors[np.asarray(info)]]

    def _paired(self, queries, references):
        return np.linalg.norm(queries - references[:, :-1], axis=1) * references[:, -1]

    def _pairwise(self, queries, references):
        return np.linalg.norm(queries[:, None] - references[:, :-1], axis=2) * references[:, -1]


def describe(supervision):
    return Description(
        family="toy",
        input_kind="vector",
        supervision=(supervision,),
        form="toy",
        global_optimum=True,
        cost="",
        reference="",
    )


class LocalLearner(MetricLearner):
    description = describe("labels")

    def fit(self, X, y):
        self.metric_, self.reference_info_ = LocalDistance([1.0, 5.0, 0.5]), np.asarray(y)
        return self


class CrossLearner(MetricLearner):
    """A rectangular bilinear similarity: the sum of qrᵀ over the similar pairs of a TwoSided."""

    description = describe("pairs")

    def fit(self, X, y):
        self._check_supervision(X, y)
        queries, references = y.indices[y.similar].T
        self.queries_seen_ = X[np.unique(y.indices[:, 0])].queries
        self.metric_ = Bilinear(X[queries].queries.T @ X[references].references)
        return self


def cross_modal(n=120, seed=0):
    """Aligned queries of width 5 and references of width 8."""
    rng = np.random.default_rng(seed)
    queries = rng.normal(size=(n, 5))
    queries /= np.linalg.norm(queries, axis=1, keepdims=True)
    return queries, queries @ np.linalg.qr(rng.normal(size=(8, 5)))[0].T
