"""What the chapter's learners have in common: they help where no linear metric can."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import similearn as sl
from similearn.metrics import Euclidean, LocalMahalanobis, NearestMap
from support.data import accuracy, rings, xor

MODELS = [
    sl.KernelMetric(),
    sl.GBLMNN(),
    sl.HDML(),
    sl.LSMD(),
    sl.DeepNCA(),
    sl.DDML(),
    sl.MultiMetricLMNN(n_clusters=12),
    sl.PLML(),
    sl.SCML(form="local"),
    sl.BregmanKMeans(spread=5),
    sl.RFD(n_estimators=30),
]


@pytest.fixture(params=MODELS, ids=lambda model: "".join(repr(model).split()))
def learner(request):
    return clone(request.param).set_params(random_state=0)


@pytest.fixture(scope="module")
def linear_on_rings():
    return max(accuracy(model, *rings(240), *rings(600, seed=1)) for model in (sl.LMNN(), sl.NCA()))


def test_rings(learner, linear_on_rings):
    assert accuracy(learner, *rings(240), *rings(600, seed=1)) > linear_on_rings + 0.05


@pytest.mark.parametrize("cls", [sl.HDML, sl.LSMD, sl.DDML, sl.RFD])
def test_learners_of_whole_classes_join_the_opposite_corners_of_xor(cls):
    assert sl.ITML(random_state=0).fit(*xor()).score(*xor(seed=1)) < 0.65
    assert cls(random_state=0).fit(*xor()).score(*xor(seed=1)) > 0.95


@pytest.mark.thorough
def test_search_equals_sorting_all_the_values(learner):
    X, y = rings()
    queries, references = np.split(np.random.default_rng(1).normal(size=(9000, 3)), [40])
    metric = learner.fit(X, y).metric_
    expected = metric.pairwise(queries, references)
    values, rows = sl.top_k(metric, queries, references, k=6)
    assert_allclose(values, np.sort(expected)[:, :6], rtol=1e-9)
    assert_array_equal(rows, np.argsort(expected, axis=1, kind="stable")[:, :6])


@pytest.mark.parametrize("side", ["query", "reference"])
@pytest.mark.parametrize("rank", [1, 2])
def test_local_distances_survive_cancellation(side, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)) + 1e7 * (np.arange(30) % 2)[:, None]
    factors, weights = rng.normal(size=(4, rank, 3)), rng.random((30, 4))
    metric = LocalMahalanobis(factors, [NearestMap(Euclidean(), X, weights)], side=side)
    terms = np.sum(np.einsum("brd,ijd->ijbr", factors, X[:, None] - X) ** 2, axis=3)
    expected = np.einsum("ijb,ib->ij" if side == "query" else "ijb,jb->ij", terms, weights)
    assert_allclose(metric.pairwise(X) ** 2, expected, rtol=1e-9)
