"""What is drawn is what the model holds."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn import plot
from similearn.metrics import (
    EditDistance,
    Euclidean,
    LocalMahalanobis,
    Mahalanobis,
    Mapped,
    NearestMap,
    SphereMap,
)

X, y = load_wine(return_X_y=True, as_frame=True)


@pytest.fixture(autouse=True)
def every_figure_renders():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="png", dpi=30)
    plt.close("all")


@pytest.fixture(scope="module")
def lmnn():
    return sl.LMNN().fit(X, y)


def texts(labels):
    return [label.get_text() for label in labels]


def test_embedding_is_the_pca_of_each_metric(lmnn):
    given = plt.subplots(1, 2)[1]
    axes = plot.embedding(lmnn, X, y, axes=given)
    assert list(axes) == list(given)
    for ax, points in zip(axes, ((X - X.mean()) / X.std(ddof=0), lmnn.transform(X)), strict=True):
        drawn = np.vstack([part.get_offsets() for part in ax.collections])
        assert_allclose(pdist(drawn), pdist(PCA(2).fit_transform(points)), atol=1e-6)
    assert len(axes[1].get_legend().get_texts()) == 3


def test_matrix_and_weights_by_name(lmnn):
    units = X.std(ddof=0)
    ax = plot.matrix(lmnn, X)
    assert_allclose(ax.images[0].get_array(), lmnn.metric_.matrix() * np.outer(units, units))
    assert texts(ax.get_yticklabels())[:2] == ["alcohol", "malic_acid"]
    expected = (np.linalg.norm(lmnn.components_, axis=0) * units).nlargest(4)
    for model in (lmnn, make_pipeline(sl.TableEncoder(), sl.LMNN()).fit(X, y)):
        ax = plot.feature_weights(model, X, max_features=4)
        assert texts(ax.get_yticklabels()) == list(expected.index)
        assert_allclose([bar.get_width() for bar in ax.patches], expected)


def test_names_are_not_formulas():
    ax = plot.feature_weights(Mahalanobis([4, 1]), feature_names=[r"$\frac$", "a\nb"])
    assert texts(ax.get_yticklabels()) == [r"\$\frac\$", r"a\nb"]


def test_scores(lmnn):
    pairs = sl.sample_pairs(y, 300, random_state=0)
    left, right = plot.scores(lmnn, X, pairs, baseline=Euclidean())
    assert sum(bar.get_height() for bar in left.patches) == pytest.approx(2)
    for line, model in zip(right.lines, (lmnn, Euclidean()), strict=False):
        area = np.trapezoid(line.get_ydata(), line.get_xdata())
        assert area == pytest.approx(sl.evaluation.pair_auc(model, X, pairs))


def test_convergence(lmnn):
    with pytest.raises(ValueError, match="Pass X and y"):
        plot.convergence(lmnn)
    curve = plot.convergence(sl.LMNN(), X, y).lines[0].get_ydata()
    assert curve[0] > curve[-1] == pytest.approx(lmnn.objective_, rel=0.02)
    edits = sl.OncinaSebban().fit(*sl.stack_pairs(["teh", "wrod"], ["the", "word"]))
    assert_allclose(plot.convergence(edits).lines[0].get_ydata(), edits.objective_curve_)


def test_strings():
    metric = EditDistance({("a", "b"): 0.25})
    costs = plot.edit_costs(metric, "ab").images[0].get_array()
    assert costs.tolist() == [[None, 1, 1], [1, 0, 0.25], [1, 1, 0]]
    shown = texts(plot.alignment(metric, "ca", "cbx").texts)
    assert shown == ["c", "c", "0.0", "a", "b", "0.2", "∅", "x", "1.0"]


def test_each_ellipse_is_at_one_distance_from_its_centre():
    factors = [[[1, 2], [0, 1]], [[3, 0], [-1, 1]]]
    metric = LocalMahalanobis(factors, [NearestMap(Euclidean(), [[-1, 0], [1, 0]], np.eye(2))])
    ax = plot.local_ellipses(metric, np.random.default_rng(0).normal(size=(50, 2)), n_ellipses=6)
    rims = [e.get_patch_transform().transform([[1, 0], [0.6, 0.8], [0, -1]]) for e in ax.patches]
    distances = [metric.pairwise([e.center], rim) for e, rim in zip(ax.patches, rims, strict=True)]
    assert len(distances) == 6
    assert_allclose(distances, distances[0][0, 0])


def test_bound(lmnn):
    certificate = sl.certify(lmnn, X, y, stratified=True)
    curve, point, *_ = plot.bound(certificate).lines
    assert point.get_xydata().tolist() == [[178, certificate.bound]]
    assert np.all(np.diff(curve.get_ydata()) <= 0)
    assert np.interp(178, *curve.get_data()) == pytest.approx(certificate.bound, rel=0.05)


def test_what_cannot_be_drawn(lmnn):
    kernel = sl.KernelMetric().fit(X, y)
    for draw in (plot.matrix, plot.edit_costs, plot.bound, lambda m: plot.local_ellipses(m, X)):
        with pytest.raises(TypeError):
            draw(kernel)
    with pytest.raises(ValueError, match="two axes"):
        plot.scores(lmnn, X, y, axes=plt.gca())


def test_embedding_takes_any_supervision_and_an_unfitted_baseline(lmnn):
    for taught in (sl.sample_pairs(y, 50), np.c_[y == 0, y > 0]):
        axes = plot.embedding(lmnn, X, taught, baseline=sl.PlainMetric(kind="euclidean"))
        assert axes[0].get_title() == "Before: Euclidean"
        assert len(axes[1].collections[0].get_offsets()) == len(X)


def test_weights_by_name_through_a_task_a_pipeline_and_a_constant():
    task = sl.NeighborsClassifier(make_pipeline(StandardScaler(), sl.NCM())).fit(X, y)
    assert set(texts(plot.feature_weights(task, X).get_yticklabels())) == set(X)
    lifted = Mapped([SphereMap(constant=1.0)], Mahalanobis(factor=[3.0, 2.0, 1.0]))
    labels = plot.feature_weights(lifted, feature_names=["a", "b"]).get_yticklabels()
    assert texts(labels) == ["a", "b", "(constant)"]


def test_ellipses_of_two_features_in_other_units():
    points = np.random.default_rng(0).normal(size=(50, 2)) * [1000, 1]
    ax = plot.local_ellipses(Mahalanobis(factor=[1e-3, 1]), points)
    assert ax.get_aspect() == "auto"
    assert_allclose([e.width / e.height for e in ax.patches], [1000] * 20)
