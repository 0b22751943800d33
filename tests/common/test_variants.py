"""The settings that take a learner down another code path, on the hardest inputs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine

import similearn as sl
from support.data import accuracy, is_online, outputs, require

pytestmark = pytest.mark.thorough

VARIANTS = [
    sl.MMC(form="diagonal", random_state=0),
    sl.DMLEig(temperature=0),
    sl.SchultzJoachims(form="diagonal"),
    sl.SML(penalty="l21"),
    sl.BoostMetric(totally_corrective=False),
    sl.BoostMetric(loss="logistic", n_passes=2),
    sl.LDML(n_components=2, random_state=0),
    sl.NCM(n_components=2),
    sl.RegularizedMahalanobis(loss="exponential", penalty="von_neumann"),
    sl.RegularizedMahalanobis(loss="squared_hinge", penalty="l1"),
    sl.RegularizedMahalanobis(loss="smooth_hinge", form="diagonal"),
    sl.RegularizedMahalanobis(penalty=("trace", "laplacian"), form="low_rank", n_components=3),
    sl.CSML(init="whitened", n_components=5, random_state=0),
    sl.S2Net(n_components=3, random_state=0),
    sl.HDSL(search="heuristic", random_state=0),
    sl.LowRankITML(form="identity_plus_low_rank", random_state=0),
    sl.LowRankITML(basis="class_means", random_state=0),
    sl.DualRandomProjection(projection=10, random_state=0),
    sl.AROMA(prior="zero", random_state=0),
    sl.LORETA(n_components=3, init="random", random_state=0),
    sl.SiLA(form="full", random_state=0),
    sl.SiLA(form="diagonal", random_state=0),
    sl.RDML(step="shortened", alpha=30, max_iter=2, random_state=0),
    sl.JSL(similarity="mahalanobis", random_state=0),
    sl.JSL(similarity="rbf", per_class=True, random_state=0),
    sl.SLLC(kernel="rbf"),
    sl.GuoYing(penalty="l21"),
    sl.MLCS(n_components=2),
    sl.MLR(loss="auc", penalty=("trace", "l21")),
    sl.WARPMetric(n_components=3, random_state=0),
    sl.RankBasedMetric(prior="covariance"),
    sl.MPCKMeans(form="diagonal", per_cluster=True, random_state=0),
]


@pytest.fixture(params=VARIANTS, ids=lambda model: "".join(repr(model).split()))
def learner(request):
    return clone(request.param)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X,
        lambda X: np.c_[X, np.full(len(X), 0.1), X[:, 0], X[:, 1] + X[:, 2]],
        lambda X: X * 1e-6,
        lambda X: X + 1e8,
        lambda X: X.astype(np.float32),
        lambda X: np.c_[X, np.random.default_rng(0).normal(size=(len(X), 90)) + X[:, [6]]],
    ],
    ids=["raw", "redundant", "tiny", "shifted", "float32", "wide"],
)
def test_learns_on_wine(learner, spoil):
    X, y = load_wine(return_X_y=True)
    X = spoil(X)
    assert accuracy(learner, X[::2], y[::2], X[1::2], y[1::2]) > 0.8


def test_is_saved_and_resumes(learner, tmp_path):
    X, y = load_wine(return_X_y=True)
    sl.save(learner.fit(X, y), tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    assert_array_equal(outputs(loaded, X), outputs(learner, X))
    require(loaded, "warm_start")
    loaded.set_params(warm_start=True).fit(X, y)
    if is_online(learner):  # It goes on learning, as the original would.
        learner.set_params(warm_start=True).fit(X, y)
        assert_array_equal(outputs(loaded, X), outputs(learner, X))
    assert loaded.objective_ == pytest.approx(learner.objective_, rel=0.05)
