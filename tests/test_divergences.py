import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import kl_div
from scipy.stats import entropy

import similearn as sl
from similearn.metrics import BregmanDivergence, KullbackLeibler
from support.properties import check_metric

A, B = np.random.default_rng(0).uniform(0.1, 3, (2, 7, 4))
M = np.eye(4) + 0.5
CASES = [
    (BregmanDivergence("square"), lambda a, b: np.sum((a - b) ** 2) / 2),
    (BregmanDivergence("entropy"), lambda a, b: kl_div(a, b).sum()),
    (BregmanDivergence("log"), lambda a, b: np.sum(a / b - np.log(a / b) - 1)),
    (
        BregmanDivergence(lambda X: np.sum(X @ M * X, axis=1), lambda X: 2 * X @ M),
        lambda a, b: (a - b) @ M @ (a - b),
    ),
    (KullbackLeibler(), entropy),
    (KullbackLeibler(pseudocount=0.5), lambda a, b: entropy(a + 0.5, b + 0.5)),
]


@pytest.mark.parametrize(("metric", "formula"), CASES)
def test_equals_its_closed_form(metric, formula):
    expected = cdist(A, B, formula)
    assert_allclose(metric.pairwise(A, sparse.csr_array(B)), expected)
    assert_allclose(metric.paired(A, B), expected.diagonal())
    assert_allclose(sl.top_k(metric, A, B, k=2)[0], np.sort(expected)[:, :2])
    check_metric(metric, A)


def test_an_empty_bin_is_allowed_in_a_query_alone(tmp_path):
    assert KullbackLeibler()([1, 0], [1, 3]) == pytest.approx(np.log(4))
    with pytest.raises(ValueError, match=r"references.*add a small count"):
        KullbackLeibler()([1, 3], [1, 0])
    sl.save(KullbackLeibler(pseudocount=1), tmp_path / "kl.slm")
    assert sl.load(tmp_path / "kl.slm")([1, 3], [1, 0]) == pytest.approx(entropy([2, 4], [2, 1]))


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="gradient"):
        BregmanDivergence(np.sum)
    with pytest.raises(ValueError, match="potential"):
        BregmanDivergence("cube")
    with pytest.raises(ValueError, match="4 features and the references 3"):
        BregmanDivergence().pairwise(A, B[:, :3])
