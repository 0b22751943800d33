"""The likelihood of each row's tags, when it copies them from a random neighbour."""

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix
from similearn.metrics import Euclidean
from similearn.optim.forms import EmbeddingForm
from similearn.search import ReferenceIndex

#: The chance that a copied tag is wrong.
EPSILON = 1e-5


def tag_costs(tags: Matrix) -> tuple[float, float]:
    """The weights of a present and of an absent tag. Each kind weighs n / 2 in all."""
    n_rows, n_tags = tags.shape
    return n_rows / (2 * tags.nnz), n_rows / (2 * (n_rows * n_tags - tags.nnz))


class TagLikelihood:
    """As a function of each row's distances to its `neighbours`, which has shape (n, K)."""

    def __init__(self, tags: Matrix, neighbours: Array) -> None:
        (n_rows, n_tags), size = tags.shape, neighbours.shape[1]
        check_memory(
            60 * np.diff(tags.indptr)[neighbours].sum(),
            f"Weighing the tags of {size} neighbours of {n_rows} rows",
            "Lower n_candidates",
        )
        # A cell is a row and a tag that one of its neighbours has. The others never change.
        offered = tags[neighbours.ravel()].tocoo()
        keys = (offered.row // size).astype(np.int64) * n_tags + offered.col
        keys, cells = np.unique(keys, return_inverse=True)
        self._votes = sparse.csr_array((offered.data, (offered.row, cells)))
        self._rows, columns = np.divmod(keys, n_tags)
        self._is_present = np.asarray(tags[self._rows, columns]).ravel() > 0
        present, absent = tag_costs(tags)
        self._costs = np.where(self._is_present, present, absent)
        n_missed = np.diff(tags.indptr) - np.bincount(self._rows, self._is_present, n_rows)
        n_idle = n_tags - np.bincount(self._rows, minlength=n_rows) - n_missed
        self._fixed = present * n_missed * np.log(EPSILON) + absent * n_idle * np.log1p(-EPSILON)

    def __call__(self, distances: Array) -> tuple[Array, Array]:
        """Each row's weighted log-likelihood, and the gradient of their sum."""
        shares = softmax(-distances.astype(np.float64), axis=1)
        chances = EPSILON + (1 - 2 * EPSILON) * (shares.ravel() @ self._votes)
        right = np.where(self._is_present, chances, 1 - chances)
        scores = self._fixed + np.bincount(self._rows, self._costs * np.log(right), len(shares))
        slopes = np.where(self._is_present, 1, -1) * (1 - 2 * EPSILON) * self._costs / right
        worth = (self._votes @ slopes).reshape(shares.shape)
        return scores, shares * (np.sum(shares * worth, axis=1, keepdims=True) - worth)


class EmbeddingScores:
    """`RowScores` for squared Euclidean distances. The first embedding picks the neighbours."""

    def __init__(self, tags: Matrix, n_candidates: int, n_jobs: int | None) -> None:
        self._tags, self._size, self._n_jobs = tags, n_candidates, n_jobs
        self._likelihood: TagLikelihood | None = None

    def __call__(self, embedding: Array, width: int, *, workers: Workers) -> tuple[Array, Array]:
        if self._likelihood is None:
            index = ReferenceIndex(Euclidean(), embedding[:, :width])
            neighbours = index.best(None, self._size, n_jobs=self._n_jobs)[1]
            self._likelihood = TagLikelihood(self._tags, neighbours)
            self._left = np.arange(len(embedding), dtype=np.int32).repeat(self._size)
            self._right = neighbours.ravel().astype(np.int32)
            self._form = EmbeddingForm(len(embedding), width, embedding.dtype, workers)
        self._form.embedding = embedding
        squares = self._form.values(self._left, self._right).reshape(-1, self._size)
        scores, slopes = self._likelihood(squares)
        # Subnormal weights, which change nothing, are slow.
        slopes[abs(slopes) < 1e-12] = 0
        return scores, self._form.pulls(self._left, self._right, slopes.ravel())


def fit_sigmoids(votes: Matrix, tags: Matrix) -> Array:
    """Of shape (2, n_tags): a and b, for the weighted likelihood of sigmoid(a · vote + b)."""
    present, absent = tag_costs(tags)
    votes, tags, sigmoids = votes.tocsc(), tags.tocsc(), np.zeros((2, tags.shape[1]))
    model = LogisticRegression(C=1.0, solver="newton-cholesky")
    for tag in range(tags.shape[1]):
        shares, has_it = votes[:, [tag]].toarray(), tags[:, [tag]].toarray()[:, 0] > 0
        if has_it.all() or not has_it.any():
            sigmoids[1, tag] = np.log(EPSILON) * (-1 if has_it.all() else 1)
            continue
        model.fit(shares, has_it, sample_weight=np.where(has_it, present / absent, 1.0))
        sigmoids[:, tag] = model.coef_[0, 0], model.intercept_[0]
    return sigmoids
