"""Vectors for an index, from a learner whose similarity is an inner product of them."""

from sklearn.utils.validation import check_is_fitted

from similearn._utils.typing import Items, Matrix
from similearn._utils.validation import check_features
from similearn.metrics import Metric


class InnerProductEmbedding:
    """For a `metric_` that is `Bilinear` or `Cosine`, which may come after maps."""

    metric_: Metric

    def transform_queries(self, X: Items) -> Matrix:
        """Rows whose inner products with `transform_references` are the values of `metric_`."""
        return self._embed(X, query=True)

    def transform_references(self, X: Items) -> Matrix:
        """The rows to put in an inner-product index."""
        return self._embed(X, query=False)

    def _embed(self, X: Items, *, query: bool) -> Matrix:
        check_is_fitted(self)
        X = self._check_side(X, query=query)
        return self.metric_._encode(X, None, query=query).astype(X.dtype)

    def _check_side(self, X: Items, *, query: bool) -> Matrix:
        return check_features(self, X, reset=False)
