"""The code for a GPU, against the compiled kernels. It runs on any GPU that is there, too."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import planted
from similearn._device import softmax, tensors
from similearn._kernels.simd import aligned_zeros
from similearn._utils.labels import label_indicator
from similearn._utils.parallel import Workers
from similearn.optim.softmax import softmax_agreement
from similearn.search.impostors import find_impostors
from support.data import overlapping

X, y = planted(300)


@pytest.fixture(params=["cpu:0", *["cuda"] * torch.cuda.is_available()])
def device(request, monkeypatch):
    monkeypatch.setattr(tensors, "BLOCK_ENTRIES", 5000)
    monkeypatch.setattr(tensors, "_GPU_BLOCK", 5000)
    return request.param


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("labels", [y, np.c_[np.eye(3)[y], y > 0]], ids=["one", "several"])
def test_the_softmax_equals_the_kernel(device, dtype, labels):
    embedding, indicator = aligned_zeros(len(X), 6, dtype), label_indicator(labels)
    embedding[:, :6] = X / X.std() * 3 + 5
    with Workers(1) as workers:
        expected = softmax_agreement(embedding, 6, indicator, workers)
        found = softmax.softmax_agreement(embedding, 6, indicator, workers, torch.device(device))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4 if dtype == np.float32 else 1e-11)


@pytest.mark.parametrize("room", [300, 4])
def test_the_scan_finds_the_same_impostors(device, room):
    points, starts = overlapping(300)[0], np.array([0, 100, 130, 300])
    reaches, rooms = np.random.default_rng(0).uniform(0, 3, 300), np.full(300, room)
    views = [(points, np.arange(0, 300, 2))]
    with Workers(1) as workers:
        whole, counts = find_impostors(views, starts, reaches, np.full(300, 300), workers)
        found = find_impostors(views, starts, reaches, rooms, workers, torch.device(device))
    assert_array_equal(found[1], counts)
    assert_array_equal(np.diff(found[0].offsets), np.minimum(counts, room))
    ours, theirs = (set(zip(own.anchors, own.others, strict=True)) for own in (found[0], whole))
    assert ours <= theirs
    assert len(ours) == np.minimum(counts, room).sum() > 300


LEARNERS = [
    sl.LMNN(tol=1e-5),
    sl.LMNN(tol=1e-5, max_samples=150),
    sl.NCA(tol=1e-7, alpha=3.0),
    sl.NCA(tol=1e-7, alpha=3.0, group_size=150),
    sl.QueryAdapter(alpha=1.0, tol=1e-6),
    sl.QueryAdapter(alpha=1.0, tol=1e-6, n_impostors=2),
    sl.QueryAdapter(alpha=1.0, tol=1e-6, n_components=6),
]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_a_fit_equals_the_native_one(device, learner):
    native, found = clone(learner).fit(X, y), clone(learner).set_params(device=device).fit(X, y)
    assert found.objective_ == pytest.approx(native.objective_, rel=1e-4)
    ours, theirs = (own.metric_.pairwise(X[:30], X[:30]) for own in (found, native))
    assert_allclose(ours, theirs, atol=0.02 * abs(theirs).max())


METRICS = [
    sl.metrics.Euclidean(),
    sl.metrics.Cosine(),
    sl.metrics.Mahalanobis(factor=np.arange(18.0).reshape(3, 6) % 5),
    sl.metrics.Bilinear(np.arange(36.0).reshape(6, 6) % 7 - 3),
]


@pytest.mark.parametrize("metric", METRICS, ids=repr)
@pytest.mark.parametrize("own", [False, True])
def test_top_k_is_exact_where_float32_is_not(device, metric, own):
    """Two far clusters, within which the rows differ in the eighth digit."""
    rows = 1e-3 * X / X.std() + 1e4 * np.where(y[:, None] > 0, [1, 0, 2, 0, 1, 1], -1)
    given = (rows, None) if own else (rows[:40] + 1e-4, rows)
    found, native = sl.top_k(metric, *given, device=device), sl.top_k(metric, *given)
    assert_allclose(found[0], native[0], rtol=1e-7 if not metric.greater_is_closer else 1e-13)
    given = (X, None) if own else (X[:40] + 0.1, X)
    assert_array_equal(sl.top_k(metric, *given, device=device)[1], sl.top_k(metric, *given)[1])


def test_what_a_device_cannot_do_is_explained(device):
    with pytest.raises(ValueError, match="Use device='cpu'"):
        sl.top_k(sl.metrics.Levenshtein(), ["a"], ["b", "c"], k=1, device=device)
    with pytest.raises(ValueError, match="only dense rows"):
        sl.QueryAdapter(device=device).fit(sparse.csr_array(X), y)


@pytest.mark.parametrize("name", ["LMNN", "NCA", "QueryAdapter", "top_k"])
@pytest.mark.parametrize("absent", [f"cuda:{torch.cuda.device_count()}", "abacus"])
def test_an_absent_device_is_a_clear_error(name, absent):
    def use():
        if name == "top_k":
            return sl.top_k(sl.metrics.Euclidean(), X, device=absent)
        return getattr(sl, name)(device=absent).fit(X, y)

    with pytest.raises(ValueError, match=f"device='{absent}' cannot be used here"):
        use()
