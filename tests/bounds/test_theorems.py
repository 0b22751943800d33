"""The formulas, against figures that were worked out apart from the code."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from similearn import bounds
from similearn.bounds import HingeLoss
from similearn.bounds.theorem import at_fitted_norm

LOSS, L = HingeLoss(), math.log(20)


@dataclass(frozen=True)
class AsPrinted(bounds.Theorem):
    """The book's 8.11, with lemmas 8.12 to 8.14."""

    alpha: float
    name = _risk = None

    def _terms(self, n, delta, empirical):
        kappa, reach = 64 / self.alpha, 2 * (2 + 8 / self.alpha)
        return {"all": 2 * kappa / n + (2 * kappa + reach) * math.sqrt(math.log(2 / delta) / 2 / n)}


def guo_ying(of):
    return lambda alpha: bounds.RademacherBound(max_norm=1 / alpha, margin=0.1, of=of)


def sllc(method):
    return lambda alpha: bounds.SLLCBound(alpha=alpha, margin=0.1, method=method, loss="hinge")


@pytest.mark.parametrize(
    ("theorem_at", "sizes"),
    [
        (AsPrinted, "1.6e5 1.5e7 1.5e9"),
        (LOSS.stability, "3.1e4 2.7e6 2.5e8"),
        (lambda alpha: LOSS.uniform(LOSS.max_norm(alpha)), "1.8e3 1.8e4 1.8e5"),
        (lambda alpha: LOSS.robustness(LOSS.max_norm(alpha, "l1"), 2), "7.5e8 7.4e12 7.4e16"),
        (lambda alpha: LOSS.robustness(LOSS.max_norm(alpha, "trace"), 13), "3e33 3e48 3e63"),
        (sllc("stability"), "2.6e5 2.5e7 2.4e9"),
        (sllc("uniform"), "2.3e3 2.1e4 2.1e5"),
        (guo_ying("similarity"), "4.7e4 4.7e6 4.7e8"),
        (guo_ying("classifier"), "3.2e4 3.2e6 3.2e8"),
    ],
)
def test_sample_sizes_for_an_excess_of_one_half(theorem_at, sizes):
    for alpha, size in zip((1.0, 0.1, 0.01), sizes.split(), strict=True):
        digits = int("." in size)
        assert float(f"{theorem_at(alpha).sample_size(0.5):.{digits}e}") == float(size)


def test_jsl_sample_sizes():
    sizes = [bounds.JSLBound(margin=m, n_features=5).sample_size(0.5) for m in (1, 0.1, 0.01)]
    assert [float(f"{size:.1e}") for size in sizes] == [42, 1.8e3, 1.6e5]


def test_held_out_limits():
    limits = [bounds.HeldOutBound().certificate(0.1, m).bound for m in (100, 200, 1000)]
    assert np.round(limits, 3).tolist() == [0.234, 0.189, 0.136]
    assert all(np.less(limits, [0.273, 0.222, 0.155]))
    assert bounds.HeldOutBound(arity=3).excess(32) == pytest.approx(1 - 0.05 ** (1 / 10))


@pytest.mark.parametrize(
    ("errors", "m", "limit"), [(0, 100, 0.0295), (5, 100, 0.1023), (50, 1000, 0.0629)]
)
def test_clopper_pearson(errors, m, limit):
    bound = bounds.ClopperPearsonBound().certificate(errors / m, m).bound
    assert round(bound, 4) == limit
    assert stats.binom.cdf(errors, m, bound) == pytest.approx(0.05)


def test_landmark_count():
    assert bounds.landmark_count(margin=0.1, tau=1, excess=0.1, delta=0.0025) // 10**5 == 21
    count = bounds.landmark_count(margin=0.5, tau=0.25, excess=0.4, delta=0.02)
    assert count == math.ceil(8 * (math.log(100) + 16 * math.log(100) / 0.04))
    with pytest.raises(ValueError, match="Lower delta"):
        bounds.landmark_count(margin=0.1, tau=1, excess=0.1, delta=0.003)


HOEFFDING = math.sqrt(L / 800)
CELLS = math.sqrt((2 * 3 * 81 * math.log(2) + 2 * L) / 400)
PARTITION = {"n_features": 2, "n_classes": 3, "diameter": 0.5}


@pytest.mark.parametrize(
    ("theorem", "expected"),
    [
        (LOSS.stability(1.0, gap=1e-4), [64 / 400, (64 + 8) * HOEFFDING, 0.08]),
        (
            HingeLoss(form="bilinear", tuples="triplets", radius=2).uniform(3),
            [2 * 8 * 3 / 133**0.5, 3 * 25 * HOEFFDING],
        ),
        (LOSS.robustness(2, **PARTITION), [8, 2 * 8 * CELLS]),
        (HingeLoss(form="bilinear").robustness(2, **PARTITION), [2, 2 * 4 * CELLS]),
        (HingeLoss(tuples="triplets").robustness(2, **PARTITION), [16, 3 * 9 * CELLS]),
        (
            LOSS.robustness(2, sigma=0.5, **PARTITION),
            [16 * math.sqrt(2 - 2 * math.exp(-0.5)), 16 * CELLS],
        ),
        (
            bounds.PseudoRobustnessBound(variation=0.2, share=0.9, loss_range=5, **PARTITION),
            [0.18, 0.5, 10 * CELLS],
        ),
        (
            bounds.LandmarkBound(max_norm=3, n_landmarks=50),
            [6 * math.sqrt(2 * math.log(100) / 400), HOEFFDING],
        ),
        (
            bounds.JSLBound(margin=0.5, n_features=4, similarity="mahalanobis", loss="hinge"),
            [2 * 6 / 10, 11 * HOEFFDING],
        ),
        (
            bounds.JSLBound(margin=0.5, n_features=4, similarity="rbf", sigma=0.5),
            [2 * 21 / 10, HOEFFDING],
        ),
        (
            bounds.RademacherBound(
                max_norm=2, margin=1, norm="l1", n_features=9999, max_entry=0.05
            ),
            [8 * 0.005 * math.sqrt(math.e * math.log(1e4) / 400), 0.01 * math.sqrt(2 * L / 400)],
        ),
        (
            bounds.RademacherBound(max_norm=2, margin=1, norm="l21", max_entry=0.05),
            [8 * 0.05 / 20, 0.2 * math.sqrt(2 * L / 400)],
        ),
    ],
)
def test_terms_by_hand(theorem, expected):
    assert list(theorem.terms(400).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "theorem",
    [
        LOSS.stability(2.0),
        HingeLoss(tuples="triplets").uniform(0.3),
        LOSS.robustness(0.3, 2),
        bounds.SLLCBound(alpha=0.1, margin=0.2),
        bounds.JSLBound(margin=0.3, n_features=2).robustness(),
        bounds.RademacherBound(max_norm=1, margin=0.5),
    ],
)
def test_sizes_are_the_least_that_do(theorem):
    n = theorem.certificate(0.3, 10).n_needed
    assert theorem.certificate(0.3, n - 1).vacuous
    assert not theorem.certificate(0.3, n).vacuous
    n = theorem.sample_size(0.2, 0.01)
    assert theorem.excess(n, 0.01) <= 0.2 < theorem.excess(n - 1, 0.01)
    assert theorem.certificate(1.0, 10).n_needed == math.inf


def test_sizes_beyond_reach():
    assert LOSS.robustness(2, 2, diameter=0.1).sample_size(0.5) == math.inf
    assert 1e200 < LOSS.robustness(2, 100).sample_size(0.5) < 1e300
    certificate = LOSS.robustness(2, 5000).certificate(0.1, 1000)
    assert math.isfinite(certificate.bound)
    assert "any attainable sample size" in str(certificate)
    assert bounds.HeldOutBound().sample_size(1e-9, empirical=0.5) == pytest.approx(L * 1e18)


def test_the_rungs_of_the_ladder_cover_the_norm_and_share_delta():
    shares = {}
    for norm in [0, *np.geomspace(1e-12, 1e6, 200)]:
        rung = at_fitted_norm(LOSS.uniform, norm, 3.0, 100, 0.05)
        assert rung.parts[0].max_norm >= norm
        shares[rung.parts[0].max_norm] = rung.shares[0]
    assert 0.9 < sum(shares.values()) <= 1
    assert at_fitted_norm(LOSS.uniform, 1.0, 1000.0, 100, 0.05).parts[0].max_norm < 1.42


def test_a_hinge_risk_says_something_only_below_its_margin():
    wide, narrow, none = (
        HingeLoss(margin=margin).uniform(0.5).certificate(0.3, 10**5) for margin in (2, 0.2, 0)
    )
    assert wide.error_bound == wide.bound / 2
    assert not wide.vacuous
    assert narrow.bound < 1
    assert (narrow.vacuous, narrow.error_bound, narrow.n_needed) == (True, 1, math.inf)
    assert "More data would not help" in str(narrow)
    assert (none.vacuous, none.error_bound) == (False, 1)
    assert "bounds no error rate" in str(none)


def test_sentences():
    certificate = bounds.ClopperPearsonBound().certificate(0.05, 100)
    assert str(certificate) == (
        "With 95% confidence, the error rate on new items is at most 10.3% (Clopper-Pearson; the "
        "error on the sample of 100 is 5%)."
    )
    assert pickle.loads(pickle.dumps(certificate)) == certificate
    assert "With 99.9999% " in str(bounds.ClopperPearsonBound().certificate(0.05, 100, 1e-6))
    assert "With 90% " in str(bounds.ClopperPearsonBound().certificate(0.05, 100, 0.1))
    assert bounds.ClopperPearsonBound().certificate(1.0, 10).vacuous
    assert "smaller tol" in str(LOSS.stability(1.0, gap=0.01).certificate(0.5, 100))
    vacuous = LOSS.stability(1.0).certificate(0.5, 100)
    assert f"a sample of {vacuous.n_needed:,} " in str(vacuous)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LOSS.stability(0.0), "alpha"),
        (lambda: LOSS.uniform(-1.0), "max_norm"),
        (lambda: LOSS.uniform(1.0).terms(1), "n == 1"),
        (lambda: LOSS.uniform(1.0).terms(10, 1.0), "delta"),
        (lambda: LOSS.uniform(1.0).sample_size(0.0), "excess"),
        (lambda: LOSS.max_norm(1.0, "l2"), "norm must be"),
        (lambda: HingeLoss(tuples="quadruplets"), "tuples must be"),
        (lambda: bounds.HeldOutBound().certificate(1.5, 10), "empirical"),
        (lambda: bounds.SLLCBound(alpha=1, margin=1, loss="0/1"), "loss must be"),
        (
            lambda: bounds.PseudoRobustnessBound(variation=0, share=2, loss_range=1, **PARTITION),
            "share",
        ),
    ],
)
def test_bad_constants(call, message):
    with pytest.raises(ValueError, match=message):
        call()
