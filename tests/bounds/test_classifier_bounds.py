"""The training-sample bounds of the fitted classifiers."""

import copy

import numpy as np
import pytest
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import similearn as sl
from similearn import GuoYing, bounds
from similearn.metrics import Cosine, KernelPCAMap, LinearKernel, Mapped, RBFKernel
from support.balls import balls

LANDMARKS = balls(10, seed=5)[0]
DECLARED = {"radius": 1.0, "scale": None}
X, Y = balls(60, spread=0.6)


def held_apart(**options):
    return sl.SLLC(disjoint=True, reasonable_share=0.1, random_state=0, **DECLARED | options)


def by_stability(*arguments, **options):
    return bounds.sllc(*arguments, method="stability", **options)


def margins(model, X, y):
    classes = model.classes_[1:] if len(model.classes_) == 2 else model.classes_
    return np.where(y[:, None] == classes, 1, -1) * model.decision_function(X).reshape(len(y), -1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("bound", "model"),
    [
        (bounds.sllc, sl.SLLC(alpha=0.01, margin=0.3, constant=0.5, **DECLARED)),
        (bounds.jsl, sl.JSL(margin=0.3, landmarks=10, constant=0.5, random_state=0, **DECLARED)),
        (
            bounds.similarity_classifier,
            sl.SimilarityClassifier(
                RBFKernel(0.7), landmarks=balls(9, n_classes=6)[0], margin=0.4, scale=None
            ),
        ),
    ],
)
def test_bounds_hold_and_say_something(bound, model, n_classes):
    X, y = balls(1500 * (n_classes - 1), n_classes=n_classes)
    fresh = balls(20_000, seed=1, n_classes=n_classes)
    model.fit(X, y)
    ramp, hinge = bound(model, X, y), bound(model, X, y, loss="hinge")
    own = margins(model, X, y)
    assert ramp.empirical == pytest.approx(np.clip(1 - own, 0, 1).sum(axis=1).mean())
    assert hinge.empirical == pytest.approx(np.maximum(1 - own, 0).sum(axis=1).mean())
    assert 1 - model.score(*fresh) < ramp.bound < hinge.bound
    assert np.maximum(1 - margins(model, *fresh), 0).sum(axis=1).mean() < hinge.bound
    assert not ramp.is_estimate
    assert not ramp.vacuous or n_classes == 3


def test_the_bound_covers_a_fit_to_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2000)) / 47, rng.integers(2, size=100)
    certificate = bounds.sllc(sl.SLLC(alpha=1e-6, **DECLARED).fit(X, y), X, y)
    assert certificate.empirical < 0.01
    assert certificate.vacuous


def test_several_classes_sum_the_binary_bounds():
    X, y = balls(90, n_classes=3)
    options = {"alpha": 0.01, "constant": 0.5, "tol": 1e-8, **DECLARED}
    whole = bounds.sllc(sl.SLLC(**options).fit(X, y), X, y, 0.06)
    parts = [bounds.sllc(sl.SLLC(**options).fit(X, y == c), X, y == c, 0.02) for c in range(3)]
    assert whole.bound == pytest.approx(sum(part.bound for part in parts), rel=1e-4)


def test_sllc_by_stability():
    X, y = balls(3000)
    model = held_apart(alpha=0.2, margin=0.5).fit(X, y)
    certificate = by_stability(model, X, y, loss="hinge")
    theorem = bounds.SLLCBound(
        alpha=0.2, margin=0.5, method="stability", loss="hinge", gap=max(model.duality_gap_, 0)
    )
    assert certificate.terms == theorem.terms(2700)
    scored = np.delete(margins(model, X, y), model.reasonable_rows_)
    assert certificate.empirical == pytest.approx(np.maximum(1 - scored, 0).mean())
    assert bounds.sllc(model, X, y, loss="hinge").bound < certificate.bound

    with pytest.raises(ValueError, match="fitted on"):
        by_stability(model, *balls(3000, seed=1))
    with pytest.raises(ValueError, match="disjoint=True"):
        by_stability(sl.SLLC(**DECLARED).fit(X, y), X, y)


def test_sllc_by_stability_with_several_classes_and_sparse_rows():
    X, y = balls(120, n_classes=3)
    X = sparse.csr_array(X)
    assert by_stability(held_apart(constant=0.5).fit(X, y), X, y).n_samples == 108


@pytest.mark.parametrize("similarity", ["bilinear", "mahalanobis", "rbf"])
def test_jsl_counts_labelled_rows_and_uses_its_constants(similarity):
    y = np.where(np.arange(60) < 20, 9, Y)
    options = {"margin": 0.5, "similarity": similarity, "sigma": 0.8}
    model = sl.JSL(unlabeled_label=9, random_state=0, **options | DECLARED).fit(X, y)
    theorem = bounds.JSLBound(n_features=2, **options)
    certificate = bounds.jsl(model, X, y)
    assert certificate.terms == pytest.approx(theorem.terms(40, 0.025), rel=1e-5)
    assert not certificate.is_estimate

    robust = bounds.robustness(model, X, y)
    expected = bounds.JSLBound(n_features=2, loss="hinge", **options).robustness()
    assert robust.terms == pytest.approx(expected.terms(40), rel=1e-5)
    assert robust.empirical == bounds.jsl(model, X, y, loss="hinge").empirical


def test_a_norm_beyond_its_limit_is_paid_for():
    model = sl.JSL(margin=0.5, random_state=0, **DECLARED).fit(X, Y)
    larger = copy.copy(model)
    larger.coef_ = 10 * model.coef_
    before, after = (bounds.jsl(m, X, Y).terms["complexity"] for m in (model, larger))
    assert 10 <= after / before < 14.2


@pytest.mark.parametrize("norm", ["frobenius", "squared_frobenius", "l1", "l21", "trace"])
def test_rademacher_bounds_hold_and_say_something(norm):
    (X, y), (X_new, y_new) = balls(2000), balls(20_000, seed=1)
    model = GuoYing(penalty=norm, alpha=0.1, margin=0.5, **DECLARED).fit(X, y)
    of_classifier = bounds.rademacher(model, X, y)
    assert of_classifier.empirical == pytest.approx(np.maximum(1 - margins(model, X, y), 0).mean())
    assert np.maximum(1 - margins(model, X_new, y_new), 0).mean() < of_classifier.bound < 1

    def similarity_risk(X, y):
        signs = 2 * y - 1
        return np.maximum(1 - signs * (model.metric_.pairwise(X) @ signs) / len(y) / 0.5, 0).mean()

    of_similarity = bounds.rademacher(model, X, y, of="similarity")
    assert of_similarity.empirical == pytest.approx(similarity_risk(X, y))
    assert similarity_risk(X_new[:2000], y_new[:2000]) < of_similarity.bound < 1
    least = bounds.RademacherBound(max_norm=model.norm_[0], margin=0.5, of="similarity")
    assert least.excess(2000) < sum(of_similarity.terms.values()) < 3 * least.excess(2000)


@pytest.mark.parametrize("norm", ["frobenius", "l1"])
def test_the_estimated_average_gains_where_the_ball_is_mostly_empty(norm):
    X, y = balls(1500)
    model = GuoYing(penalty=norm, alpha=1e-3, radius=5.0, scale=None).fit(X, y)
    closed, estimated = (bounds.rademacher(model, X, y, estimated=flag) for flag in (False, True))
    assert estimated.terms["complexity"] < 0.2 * closed.terms["complexity"]
    assert 0 < estimated.terms["estimation"] < 0.8 * closed.terms["complexity"]
    assert estimated.terms["confidence"] > closed.terms["confidence"]
    assert not estimated.is_estimate


@pytest.mark.parametrize(
    ("bound", "model", "reason"),
    [
        (bounds.sllc, sl.SLLC(), "means and deviations and the radius"),
        (bounds.sllc, sl.SLLC(kernel=RBFKernel()), "kernel PCA"),
        (bounds.jsl, sl.JSL(similarity="rbf", radius=1.0), "width"),
        (bounds.robustness, sl.JSL(scale=None), "radius"),
        (bounds.rademacher, GuoYing(penalty="l1", scale=None), "radius"),
        (bounds.similarity_classifier, sl.SimilarityClassifier(landmarks=LANDMARKS), "unit"),
        (bounds.similarity_classifier, sl.SimilarityClassifier(Cosine(), scale=None), "landmarks"),
        (
            bounds.similarity_classifier,
            sl.SimilarityClassifier(landmarks=X[:30], scale=None),
            "landmarks",
        ),
        (
            bounds.similarity_classifier,
            sl.SimilarityClassifier(sl.LMNN(), landmarks=LANDMARKS, scale=None),
            "the metric",
        ),
        (
            bounds.similarity_classifier,
            sl.SimilarityClassifier(LinearKernel(), landmarks=LANDMARKS, scale=None),
            "largest value",
        ),
    ],
)
def test_what_is_read_off_the_sample_makes_an_estimate(bound, model, reason):
    certificate = bound(model.fit(X, Y), X, Y)
    assert certificate.is_estimate
    assert reason in str(certificate)


def test_an_undeclared_radius_is_taken_from_the_sample():
    radius = np.linalg.norm(X, axis=1).max()
    small = sl.SLLC(alpha=0.01, margin=0.1, scale=None).fit(X / radius, Y)
    large = sl.SLLC(alpha=0.01, margin=10.0, scale=None).fit(10 * X / radius, Y)
    assert bounds.sllc(large, 10 * X / radius, Y).bound == pytest.approx(
        bounds.sllc(small, X / radius, Y).bound, rel=1e-3
    )


def test_refusals():
    model = sl.SLLC().fit(X, Y)
    for bound in (bounds.jsl, bounds.rademacher, bounds.similarity_classifier):
        with pytest.raises(TypeError, match=r"not for SLLC\. Use bounds\.sllc, or"):
            bound(model, X, Y)
    with pytest.raises(TypeError, match="certify"):
        bounds.sllc(Cosine(), X, Y)
    with pytest.raises(ValueError, match="not fitted on"):
        bounds.sllc(model, X, Y + 1)
    with pytest.raises(ValueError, match="method must be"):
        bounds.sllc(model, X, Y, method="a")


def implied_norm(certificate, per_norm):
    """The limit on the norm that the complexity term was computed from."""
    return certificate.terms["complexity"] * np.sqrt(certificate.n_samples) / per_norm


def test_the_limit_on_each_norm_is_just_above_the_fitted_one():
    X, y = balls(200, spread=0.6)
    sllc = sl.SLLC(alpha=1e-6, **DECLARED).fit(X, y)
    guo_ying = GuoYing(alpha=1e-5, **DECLARED).fit(X, y)
    plain = sl.SimilarityClassifier(RBFKernel(0.3), landmarks=LANDMARKS, scale=None).fit(X, y)
    weights = sllc.decision_function(np.eye(2))
    matrix = guo_ying.metric_.pairwise(np.eye(2))
    for certificate, per_norm, norm in (
        (bounds.sllc(sllc, X, y), 2, np.linalg.norm(weights)),
        (bounds.rademacher(guo_ying, X, y), 4, np.linalg.norm(matrix) * abs(guo_ying.coef_).sum()),
        (bounds.rademacher(guo_ying, X, y, of="similarity"), 60, np.linalg.norm(matrix)),
        (
            bounds.similarity_classifier(plain, X, y),
            2 * np.sqrt(2 * np.log(20)),
            abs(plain.coef_).sum(),
        ),
    ):
        assert 1 <= implied_norm(certificate, per_norm) / norm < 1.42


def test_parameters_that_changed_after_the_fit_are_refused():
    model = sl.SLLC(**DECLARED).fit(X, Y).set_params(verbose=True)
    assert not bounds.sllc(model, X, Y).is_estimate
    with pytest.raises(ValueError, match="margin has changed"):
        bounds.sllc(model.set_params(margin=1.0), X, Y)


def test_frozen_steps_and_metrics_must_come_from_other_items():
    for items, is_estimate in ((LANDMARKS, False), (X, True)):
        step = FrozenEstimator(sl.LandmarkTransformer(RBFKernel()).fit(items))
        certificate = bounds.sllc(make_pipeline(step, sl.SLLC(radius=8.0)).fit(X, Y), X, Y)
        assert certificate.is_estimate == is_estimate
        assert "fitted on other items" in " ".join(certificate.assumptions)
        metric = Mapped([KernelPCAMap.spanning(RBFKernel(), items)], Cosine())
        model = sl.SimilarityClassifier(metric, landmarks=LANDMARKS, scale=None).fit(X, Y)
        assert bounds.similarity_classifier(model, X, Y).is_estimate == is_estimate
