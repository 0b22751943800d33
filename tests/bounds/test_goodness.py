"""Goodness, against its definition."""

import numpy as np
import pytest

import similearn as sl
from similearn.bounds import goodness
from similearn.metrics import Bilinear, Bounded, Cosine, Euclidean, RBFKernel
from support.toys import EditDistance

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [20, 12, 8])
X = RNG.normal(size=(40, 3)) + 3 * np.eye(3)[Y]
SIGNS = np.where(Y == 2, 1, -1)


def naive_margins(S, signs, chances):
    others = [np.delete(np.arange(len(S)), i) for i in range(len(S))]
    return signs * [
        np.average(signs[rows] * S[i, rows], weights=chances[rows]) for i, rows in enumerate(others)
    ]


@pytest.mark.parametrize(
    ("reasonable", "chances"),
    [
        ("all", np.ones(40)),
        ("balanced", np.where(SIGNS > 0, 1, 8 / 32)),
        (np.arange(0, 40, 4), 1.0 * (np.arange(40) % 4 == 0)),
    ],
)
def test_curves_follow_the_definition(reasonable, chances):
    result = goodness(Cosine(), X, SIGNS, margins=[0.05, 0.3], reasonable=reasonable)
    own = naive_margins(Cosine().pairwise(X), SIGNS, chances)
    assert result.item_margins == pytest.approx(own)
    assert result.epsilon == pytest.approx([np.mean(own < 0.05), np.mean(own < 0.3)])
    assert result.hinge[1] == pytest.approx(np.maximum(1 - own / 0.3, 0).mean())
    assert result.tau == pytest.approx(chances.mean())
    assert "as it is" in str(result)


def test_an_item_does_not_vouch_for_itself():
    assert not goodness(RBFKernel(1e-3), X, SIGNS).item_margins.any()


def test_distances_and_large_similarities_are_brought_into_range():
    D = Euclidean().pairwise(X)
    result = goodness(Euclidean(), X, SIGNS, reasonable="all")
    S = 2 * np.exp(-D / np.median(D[~np.eye(40, dtype=bool)])) - 1
    assert result.item_margins == pytest.approx(naive_margins(S, SIGNS, np.ones(40)), abs=1e-3)
    assert "distance d became" in result.scaling

    metric = Bilinear(np.triu(np.ones((3, 3))))
    result, S = goodness(metric, X, SIGNS, reasonable="all"), metric.pairwise(X)
    assert result.item_margins == pytest.approx(naive_margins(S / abs(S).max(), SIGNS, np.ones(40)))
    assert "divided by" in result.scaling


def test_each_class_is_set_against_the_rest_with_its_own_similarity():
    model = sl.SLLC().fit(X, Y)
    result = goodness(model, X, Y)
    assert result.epsilon.shape == result.hinge.shape == (3, 200)
    for c, metric in enumerate(model.metrics_):
        assert result.hinge[c] == pytest.approx(goodness(metric, X, c == Y).hinge)
    assert "2 against the rest" in str(result)

    model = sl.SimilarityClassifier(scale=None).fit(X, Y)
    assert goodness(model, X, Y).hinge == pytest.approx(goodness(Bounded(Euclidean()), X, Y).hinge)


def test_sllc_minimises_the_hinge_form():
    points = X / 10
    model = sl.SLLC(radius=1.0, scale=None, alpha=1.0, margin=0.05).fit(points, SIGNS)
    result = goodness(model, points, SIGNS, margins=0.05, reasonable="all")
    loss = model.objective_ - model.norm_[0] ** 2
    assert result.hinge[0] == pytest.approx(loss, abs=0.05)


def test_strings():
    words = ["aaaa", "aaab", "abaa", "zzzz", "zzzy", "zyzz"]
    assert goodness(EditDistance(), words, list("aaazzz")).epsilon[0] == 0


@pytest.mark.parametrize(
    ("y", "options", "error", "message"),
    [
        (Y, {"margins": [0.0]}, ValueError, "positive"),
        (Y, {"reasonable": [3]}, ValueError, "two labelled rows"),
        (Y, {"reasonable": "some"}, ValueError, "reasonable must be"),
        (0 * Y, {}, ValueError, "only one class"),
        (sl.Pairs([[0, 1]], n_samples=40), {}, TypeError, "class labels"),
    ],
)
def test_bad_input(y, options, error, message):
    with pytest.raises(error, match=message):
        goodness(Cosine(), X, y, **options)
