"""Every term's gradient and tangent, and the projections."""

from itertools import islice

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from similearn._utils.parallel import Workers
from similearn.optim import admm, penalties
from similearn.optim.class_softmax import ClassMeanLoss, CollapsingLoss
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.descent import FactorDescent, WeightDescent
from similearn.optim.forms import FactorForm
from similearn.optim.frank_wolfe import TracePenalty, UnitTrace
from similearn.optim.joint_losses import Maximum, SoftMaximum, Summed
from similearn.optim.listed_softmax import ListedSoftmaxLoss
from similearn.optim.losses import MARGIN_LOSSES, minus_distance
from similearn.optim.projections import onto_simplex, psd_factor, shrink_entries, shrink_rows
from similearn.optim.proximal import accelerated_steps
from similearn.optim.terms import inner
from similearn.optim.weight_forms import DiagonalForm, DominantForm
from support.convex import minimum, tiny
from support.oracles import numeric_gradient

FORMS = {
    "full": (lambda X, workers: FactorForm(X, 3, workers), (3, 3)),
    "low rank": (lambda X, workers: FactorForm(X, 2, workers), (2, 3)),
    "diagonal": (DiagonalForm, 3),
    "sparse diagonal": (lambda X, workers: DiagonalForm(sparse.csr_array(X), workers), 3),
    "dominant": (DominantForm, 9),
}


@pytest.fixture
def workers():
    with Workers(1) as workers:
        yield workers


def draw(shape, seed=0):
    values = np.random.default_rng(seed).normal(size=shape) / 4
    return values if values.ndim == 2 else abs(values) / 10


def check_gradient(function, point):
    expected = numeric_gradient(lambda p: function(p)[0], point)
    assert abs(expected).max() > 1e-6
    assert_allclose(function(point)[1], expected, atol=1e-6 * abs(expected).max())


def check_term(term, shape, *, convex=True):
    point = draw(shape)
    for _ in range(2):
        check_gradient(term, point)
        if convex:
            value, slope, slack = term.tangent(point)
            gradient = slope if point.ndim == 1 else 2 * point @ slope
            assert_allclose(term(point)[1], gradient, atol=1e-8 * abs(gradient).max())
            for other in (point * 1.05, point * 0.95, *(draw(shape, seed) for seed in (1, 2, 3))):
                bound = value - slack + inner(slope, other) - inner(slope, point)
                assert term.tangent(other).value >= bound - 1e-9
        term.advance(point)


@pytest.mark.parametrize("kind", ["pairs", "triplets", "quadruplets"])
@pytest.mark.parametrize("loss", MARGIN_LOSSES)
@pytest.mark.parametrize("form", FORMS)
def test_margin_losses(form, loss, kind, workers):
    (X, y), (build, shape) = tiny(kind), FORMS[form]
    check_term(MarginLoss(build(X, workers), Comparisons(y), MARGIN_LOSSES[loss], 0.7), shape)


@pytest.mark.parametrize("shape", [(3, 3), (2, 3), 3])
@pytest.mark.parametrize("name", ["Trace", "Frobenius", "LogDet", "VonNeumann"])
def test_spectral_penalties(name, shape):
    check_term(getattr(penalties, name)(0.7), shape, convex=shape != (2, 3))


def test_other_penalties():
    square = draw((3, 3), 5).T @ draw((3, 3), 5)
    check_term(penalties.Linear(0.7, square), (3, 3))
    check_term(penalties.Linear(0.7, square.diagonal()), 3)
    check_term(penalties.Quadratic(0.7, square**2), 3)
    check_term(admm.EntryNorm(0.7, 3), (3, 3))
    check_term(admm.RowNorm(0.7, 3), (3, 3))


def test_joint_losses_and_their_domains(workers):
    X, y = tiny("pairs")
    far = Comparisons(y.select(~y.similar))
    for loss in (
        Summed(X, far, workers, minus_distance),
        SoftMaximum(X, far, workers, 0.7),
        Maximum(X, far, workers, 0.7),
    ):
        check_term(loss, (2, 3))
        check_gradient(UnitTrace(loss), draw((2, 3)))
        check_gradient(TracePenalty(loss, 0.3, None, None), draw((2, 3)))


@pytest.mark.parametrize("shape", [(3, 3), (2, 3)])
def test_softmax_losses(shape, workers):
    X, codes = tiny("pairs", n=37)[0], np.r_[np.arange(36) % 3, 3]
    check_term(CollapsingLoss(X, codes, 1e-9, workers), shape)
    check_term(ClassMeanLoss(X, codes, workers), shape)
    check_term(ClassMeanLoss(sparse.csr_array(X), codes, workers), shape)


def test_listed_softmax(workers):
    left, right = np.repeat(np.int32([0, 1, 2]), 5), np.int32(np.arange(15) % 11 + 3)
    form = DiagonalForm(tiny("pairs")[0], workers)
    loss = ListedSoftmaxLoss(form, left, right, np.arange(15) % 5 < 2, np.linspace(0.5, 2, 15))
    check_term(loss, 3, convex=False)


def test_projections_and_proximal_maps():
    A = 4 * draw((4, 4))
    Z, v, P = cp.Variable((4, 4)), cp.Variable(4, nonneg=True), cp.Variable((4, 4), PSD=True)
    minimum(cp.sum_squares(Z - A) / 2 + 0.6 * cp.sum(cp.abs(Z)))
    assert_allclose(shrink_entries(A, 0.6), Z.value, atol=1e-3)
    minimum(cp.sum_squares(Z - A) / 2 + 1.2 * cp.sum(cp.norm(Z, 2, axis=1)))
    assert_allclose(shrink_rows(A, 1.2), Z.value, atol=1e-3)
    minimum(cp.sum_squares(v - A[1]), [cp.sum(v) == 1])
    assert_allclose(onto_simplex(A[1]), v.value, atol=1e-3)
    minimum(cp.sum_squares(P - (A + A.T)))
    assert_allclose(psd_factor(A + A.T).T @ psd_factor(A + A.T), P.value, atol=1e-3)


def test_proximal_gradient_is_accelerated():
    """Unaccelerated, this condition number would take tens of thousands of steps."""
    curvatures, centre = np.logspace(-4, 0, 30), np.cos(np.arange(30))

    def bowl(x):
        return curvatures @ (x - centre) ** 2 / 2, curvatures * (x - centre)

    steps = accelerated_steps(bowl, lambda x, _: np.maximum(x, 0), np.ones(30))
    *_, last = islice(steps, 700)
    assert_allclose(last.point, np.maximum(centre, 0), atol=1e-3)
    assert not last.point[centre < 0].any()


def test_linear_gain_is_the_most_within_twice_the_size():
    curvature, slope = draw((5, 3)).T @ draw((5, 3)), draw((3, 3), 1) + draw((3, 3), 1).T
    slope -= np.eye(3) / 2
    L, w, M = draw((3, 3), 2), draw(3), cp.Variable((3, 3), PSD=True)
    best = minimum(cp.trace(slope @ M), [cp.trace(curvature @ M) <= 2 * inner(curvature, L)])
    assert FactorDescent(curvature).linear_gain(L, slope) == pytest.approx(-best, rel=1e-5)
    c, g, v = curvature.diagonal(), slope.diagonal(), cp.Variable(3, nonneg=True)
    best = minimum(g @ v, [c @ v <= 2 * c @ w])
    assert WeightDescent(c).linear_gain(w, g) == pytest.approx(-best, rel=1e-5)
