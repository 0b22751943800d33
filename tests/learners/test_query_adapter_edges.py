"""QueryAdapter where its settings change between fits, and where judgements are indirect."""

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.datasets import load_wine

import similearn as sl


def retrieval(n_queries=300, n_documents=60, width=16, noise=0.3):
    rng = np.random.default_rng(2)
    documents = rng.normal(size=(n_documents, width))
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    relevant = np.arange(n_queries) % n_documents
    queries = documents[relevant] @ (np.eye(width) + rng.normal(size=(width, width)) / 3)
    queries += noise / np.sqrt(width) * rng.normal(size=queries.shape)
    X = sl.TwoSided(queries / np.linalg.norm(queries, axis=1, keepdims=True), documents)
    return X, sl.Pairs(np.c_[X.query_rows, X.reference_rows[relevant]], n_samples=len(X)), relevant


def test_a_warm_start_can_raise_the_rank():
    X, y, _ = retrieval()
    model = sl.QueryAdapter(n_components=2, alpha=0.01, warm_start=True).fit(X, y)
    cold = sl.QueryAdapter(n_components=12, alpha=0.01).fit(X, y)
    assert model.objective_ > 1.5 * cold.objective_
    warm = model.set_params(n_components=12).fit(X, y)
    assert warm.objective_ == pytest.approx(cold.objective_, rel=0.1)


def test_a_warm_start_chooses_alpha_again_under_another_scale():
    X, y = load_wine(return_X_y=True)
    model = sl.QueryAdapter(warm_start=True, scale=None).fit(X, y)
    assert model.set_params(scale="auto").fit(X, y).alpha_ == sl.QueryAdapter().fit(X, y).alpha_


def test_grade_zero_is_irrelevant_to_the_score_too():
    X, y, relevant = retrieval()
    wrong = np.c_[X.query_rows, X.reference_rows[(relevant + 1) % 60]]
    graded = sl.Pairs(np.r_[y.indices, wrong], n_samples=len(X), values=np.repeat([2, 0], 300))
    assert sl.QueryAdapter().fit(X, graded).score(X, graded) > 0.99


def test_unlabelled_references_are_negatives_unless_they_copy_a_positive():
    X, _, relevant = retrieval()
    labels = [*relevant, *range(60)]

    def objective(extra):
        both = sl.TwoSided(X.queries, np.r_[X.references, extra])
        model = sl.QueryAdapter(alpha=0.01, temperature=0.05)
        return model.fit(both, labels + [None] * len(extra)).objective_

    alone = objective(X.references[:0])
    assert objective(X.references) == pytest.approx(alone, rel=0.02)
    assert objective(X.references[:, ::-1]) > 1.1 * alone


def test_the_objective_counts_every_document_however_few_are_mined():
    X, y, relevant = retrieval(600, 5000, 24, noise=1.5)
    model = sl.QueryAdapter(alpha=0.01, temperature=0.05, n_impostors=1).fit(X, y)
    M = model.metric_.matrix()
    scores = X.queries @ M @ X.references.T / 0.05
    loss = np.sum(logsumexp(scores, axis=1) - scores[np.arange(600), relevant])
    penalty = 0.01 * np.sum((M - np.eye(24)) ** 2) / 0.05**2
    assert model.objective_ == pytest.approx(loss + penalty, rel=2e-3)
