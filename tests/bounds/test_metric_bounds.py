"""The training-sample bounds of a fitted RegularizedPairMetric."""

import copy
import itertools
from functools import cache

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn import RegularizedPairMetric, bounds
from similearn.bounds.fitted import Fitted
from similearn.bounds.pair_metric import PairMetric
from similearn.bounds.variation import steady_shares
from similearn.metrics import (
    Bilinear,
    Cosine,
    Mahalanobis,
    Mapped,
    PolynomialKernel,
    RBFKernel,
)
from support.balls import balls

ALL = bounds.stability, bounds.uniform, bounds.robustness, bounds.pseudo_robustness
CASES = list(itertools.product(["mahalanobis", "bilinear"], ["pairs", "triplets"]))
X, Y = balls(24, spread=0.6)


def learner(**options):
    return RegularizedPairMetric(**{"radius": 1.0, "alpha": 0.02, "random_state": 0} | options)


@cache
def fit(**options):
    return learner(**options).fit(X, Y)


def losses(model, sides, labels):
    """Of aligned tuples, and which of them are admissible."""

    def score(a, b):
        values = model.metric_.paired(a, b)
        return values**2 if model.form == "mahalanobis" else -values

    alike = labels[0] == labels[1]
    if model.tuples == "triplets":
        hinge = model.margin + score(sides[0], sides[1]) - score(sides[0], sides[2])
        admissible = alike & (labels[0] != labels[2])
        return np.maximum(hinge, 0) * admissible, admissible
    cut = model.threshold_ if model.form == "mahalanobis" else -model.threshold_
    hinge = model.margin + np.where(alike, 1, -1) * (score(*sides) - cut)
    return np.maximum(hinge, 0), np.ones(len(hinge), bool)


def mean_loss(model, X, y, tuples):
    values, admissible = losses(model, X[tuples.T], y[tuples.T])
    return values[admissible].mean()


def arity(model):
    return 2 if model.tuples == "pairs" else 3


@pytest.mark.parametrize(("form", "tuples"), CASES)
def test_empirical_risks_match_a_list_of_all_tuples(form, tuples):
    model = fit(form=form, tuples=tuples)
    distinct = np.array(list(itertools.permutations(range(24), arity(model))))
    every = np.array(list(itertools.product(range(24), repeat=arity(model))))
    assert bounds.uniform(model, X, Y).empirical == pytest.approx(mean_loss(model, X, Y, distinct))
    for bound in ALL[2:]:
        assert bound(model, X, Y).empirical == pytest.approx(mean_loss(model, X, Y, every))


@pytest.mark.parametrize(
    ("options", "n"),
    [
        ({"alpha": 0.3}, 2000),
        ({"penalty": "l1", "form": "bilinear"}, 1000),
        ({"penalty": "trace", "kernel": RBFKernel(0.7), "landmarks": 10}, 1500),
        ({"penalty": "l21", "tuples": "triplets", "form": "bilinear", "alpha": 0.3}, 2500),
    ],
)
def test_uniform_bound_holds_and_says_something(options, n):
    X, y = balls(n)
    # The bound holds for any M, so a fit to part of the sample will do, and saves time.
    model = learner(**options).fit(X[:200], y[:200])
    fresh = balls(60_000, seed=1)
    risk = mean_loss(model, *fresh, np.arange(60_000).reshape(-1, arity(model)))
    certificate = bounds.uniform(model, X, y)
    assert certificate.empirical == pytest.approx(risk, abs=0.03)
    assert risk < certificate.bound
    assert certificate.vacuous == (certificate.n_needed > n)
    assert certificate.n_needed < 30_000
    assert not certificate.is_estimate
    if model.tuples == "pairs" and model.kernel is None:
        assert not certificate.vacuous


def test_stability_says_something_on_a_real_fit():
    X, y = balls(2000)
    model = learner(form="bilinear", threshold=0.0, alpha=0.3).fit(X, y)
    certificate = bounds.stability(model, X, y)
    risk = mean_loss(model, *balls(40_000, seed=1), np.arange(40_000).reshape(-1, 2))
    assert risk < certificate.bound < 1
    assert "So the error rate is at most" in str(certificate)


@pytest.mark.parametrize("options", [{}, {"form": "bilinear"}, {"kernel": RBFKernel()}])
def test_stability_uses_the_constants_of_the_fit_and_is_observed(options):
    model = fit(alpha=0.3, tol=1e-6, **options)
    loss = bounds.HingeLoss(form=model.form, threshold=model.threshold_)
    theorem = loss.stability(0.3, gap=max(model.duality_gap_, 0))
    assert bounds.stability(model, X, Y, n_settings=5).terms == theorem.terms(24, 0.01)

    other = learner(alpha=0.3, tol=1e-6, **options).fit(np.r_[-X[:1], X[1:]], Y)
    fresh, labels = balls(2000, seed=1, spread=0.6)
    before, after = (
        losses(m, fresh.reshape(2, -1, 2), labels.reshape(2, -1))[0] for m in (model, other)
    )
    assert 0 < abs(before - after).max() <= theorem.terms(24)["stability"] / 2


def test_stability_needs_the_training_sample_and_a_minimiser():
    with pytest.raises(ValueError, match="fitted on"):
        bounds.stability(fit(), X[1:], Y[1:])
    assert bounds.stability(fit(), X[::-1], Y[::-1]).bound == pytest.approx(
        bounds.stability(fit(), X, Y).bound
    )
    model = copy.copy(fit())
    model.metric_ = Mapped(model.metric_.maps, Mahalanobis([100.0, 0.0]))
    every = np.array(list(itertools.product(range(24), repeat=2)))
    model.objective_ = mean_loss(model, X, Y, every) + model.alpha_ * 100**2
    with pytest.raises(ValueError, match="no minimiser's exceeds"):
        bounds.stability(model, X, Y)
    assert bounds.uniform(model, X, Y).terms["complexity"] >= 8 * 100 / 12**0.5


@pytest.mark.parametrize("kernel", [None, RBFKernel(0.5), PolynomialKernel(3)])
@pytest.mark.parametrize(("form", "tuples"), CASES)
def test_losses_vary_no_more_than_is_claimed(form, tuples, kernel):
    model, rng, diameter = (
        fit(form=form, tuples=tuples, kernel=kernel),
        np.random.default_rng(0),
        0.02,
    )
    every = np.array(list(itertools.product(range(24), repeat=arity(model)))).T
    before, variation = losses(model, X[every], Y[every])[0], 0
    for _ in range(4):
        steps = rng.normal(size=(*every.shape, 2))
        moved = X[every] + diameter * steps / np.linalg.norm(steps, axis=2, keepdims=True)
        variation = np.maximum(variation, abs(losses(model, moved, Y[every])[0] - before))

    fitted = PairMetric(Fitted.of(model, X, Y, "", (RegularizedPairMetric,), 1))
    (omega,), (share,) = steady_shares(fitted, np.array([diameter]))
    assert np.mean(variation <= omega + 1e-12) >= share
    plain, pseudo = (bound(model, X, Y, diameter=diameter) for bound in ALL[2:])
    assert pseudo.bound <= plain.bound
    assert pseudo.terms["cells"] == plain.terms["cells"]
    joint = plain.theorem.parts[0]
    assert variation.max() <= getattr(joint, "joint", joint).terms(24)["variation"]


@pytest.mark.parametrize("tuples", ["pairs", "triplets"])
def test_pseudo_robustness_gains_from_tuples_beyond_the_margin(tuples):
    X, y = balls(40, spread=0.25)
    model = learner(tuples=tuples, alpha=1e-3).fit(X, y)
    plain, pseudo = (bound(model, X, y) for bound in ALL[2:])
    assert plain.vacuous
    assert pseudo.bound <= plain.bound * 1.001
    assert 1e5 < pseudo.n_needed <= plain.n_needed * 1.001 < 1e15
    plain, pseudo = (bound(model, X, y, diameter=0.01).terms for bound in ALL[2:])
    assert pseudo["variation"] + pseudo["other tuples"] < 0.9 * plain["variation"]


def test_the_fitted_norm_is_used_where_it_is_tighter():
    model = fit(penalty="l1", alpha=1e-3)
    loss = bounds.HingeLoss(threshold=model.threshold_)
    size = np.linalg.norm(model.metric_.metric.matrix())
    excess = sum(bounds.uniform(model, X, Y).terms.values())
    assert loss.uniform(size).excess(24) < excess < 3 * loss.uniform(size).excess(24)
    assert excess < loss.uniform(loss.max_norm(1e-3, "l1")).excess(24) / 50


def test_triplet_bounds_are_for_admissible_triplets():
    X, y = balls(600)
    certificate = bounds.uniform(fit(tuples="triplets"), X, y)
    joint = certificate.theorem.parts[0].joint
    # At most a quarter of all triplets are admissible.
    assert certificate.bound > certificate.empirical + 4 * joint.excess(600, 0.025)
    assert "admissible triplets" in certificate.quantity


@pytest.mark.parametrize("bound", ALL)
def test_what_is_read_off_the_sample_makes_an_estimate(bound):
    assert not bound(fit(), X, Y).is_estimate
    assert "the radius" in bound(fit(radius=None), X, Y).reasons[0]
    assert "width" in bound(fit(kernel="rbf"), X, Y).reasons[0]
    # A Gaussian kernel bounds the features, but cells are cut in the space of the items.
    assert bound(fit(kernel=RBFKernel(), radius=None), X, Y).is_estimate == (bound in ALL[2:])

    scaled = make_pipeline(StandardScaler(), learner(radius=3.0)).fit(X, Y)
    assert "preprocessing" in bound(scaled, X, Y).reasons[0]
    apart = FrozenEstimator(StandardScaler().fit(balls(50, seed=1, spread=0.6)[0]))
    assert not bound(make_pipeline(apart, learner(radius=3.0)).fit(X, Y), X, Y).is_estimate


def test_a_kernel_of_unknown_size_gives_an_estimate():
    assert "largest value" in bounds.uniform(fit(kernel=Bilinear([1.0, 2.0])), X, Y).reasons[0]


def test_a_search_pays_for_its_candidates():
    search = GridSearchCV(learner(), {"alpha": [0.1, 0.2, 0.3]}, cv=2).fit(X, Y)
    best = search.best_estimator_
    assert bounds.stability(search, X, Y) == bounds.stability(best, X, Y, n_settings=3)


@pytest.mark.parametrize(
    ("bound", "options", "message"),
    [
        (bounds.stability, {"penalty": "l1"}, "not strongly convex.*bounds.uniform"),
        (bounds.stability, {"penalty": "frobenius"}, "not strongly convex"),
        (bounds.stability, {"tuples": "triplets"}, "admissible triplets"),
        (bounds.stability, {"kernel": RBFKernel(), "landmarks": 10}, "Nyström"),
        (bounds.robustness, {"kernel": Cosine()}, "bounds.uniform"),
        (bounds.pseudo_robustness, {"kernel": Cosine()}, "bounds.uniform"),
    ],
)
def test_settings_that_a_theorem_does_not_cover(bound, options, message):
    with pytest.raises(ValueError, match=message):
        bound(fit(**options), X, Y)


@pytest.mark.parametrize("bound", ALL)
def test_other_models_and_listed_tuples_are_refused(bound):
    with pytest.raises(TypeError, match=r"not for LMNN.*mined.*certify"):
        bound(sl.LMNN().fit(X, Y), X, Y)
    with pytest.raises(TypeError, match=r"bounds\.sllc"):
        bound(sl.SLLC().fit(X, Y), X, Y)
    with pytest.raises(TypeError, match="certify"):
        bound(fit(), X, sl.mine_pairs(X, Y))
    with pytest.raises(ValueError, match="not fitted"):
        bound(learner(), X, Y)


def test_polynomial_images_move_no_more_than_is_claimed():
    X, y = balls(40)
    kernel = sl.metrics.PolynomialKernel(3, offset=0.1)
    model = sl.RegularizedPairMetric(kernel=kernel, radius=1.0).fit(X, y)
    space = PairMetric(Fitted.of(model, X, y, "uniform", (type(model),), 1)).space
    gram = kernel.pairwise([[1.0, 0.0], [0.999, 0.0]])
    moved = np.sqrt(gram[0, 0] + gram[1, 1] - 2 * gram[0, 1])
    assert 0.9 * space.move(0.001) < moved <= space.move(0.001)


def test_a_task_or_a_bare_metric_is_pointed_to_its_learner():
    X, y = balls(40)
    task = sl.NeighborsClassifier(sl.RegularizedPairMetric(radius=1.0)).fit(X, y)
    for model, cure in ((task, "its learner_"), (task.metric_, "the learner itself")):
        with pytest.raises(TypeError, match=cure):
            bounds.uniform(model, X, y)
