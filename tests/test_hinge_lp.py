"""The linear programs against CVXPY, whole and through their working sets."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from similearn.optim import hinge_lp
from similearn.optim.hinge_lp import Ball, Box, fit_separator, minimise_hinge
from support.convex import minimum


@pytest.fixture(params=["whole", "working sets"])
def sizes(request, monkeypatch):
    if request.param == "working sets":
        monkeypatch.setattr(hinge_lp, "_ROWS", 20)
        monkeypatch.setattr(hinge_lp, "_VARIABLES", 3)


@pytest.mark.usefixtures("sizes")
@pytest.mark.parametrize("layout", ["dense", "sparse", "atoms"])
@pytest.mark.parametrize(
    ("region", "penalty"),
    [
        (Ball(np.inf), 0.01),
        (Ball(1.5), 0.0),
        (Ball(1.5), 0.03),
        (Box(-np.ones(25), np.ones(25)), 0.01),
        (Box(-0.1 * (np.arange(25) % 2), np.linspace(0, 0.4, 25)), 0.002),
    ],
)
def test_reaches_the_optimum(layout, region, penalty):
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(0.15, size=(600, 25)), rng.uniform(0, 2, 600)
    rows *= rng.random(rows.shape) < 0.6
    atoms = rng.normal(size=(25, 25)) / 3 if layout == "atoms" else None
    whole, x = rows if atoms is None else rows @ atoms, cp.Variable(25)
    objective = cp.mean(cp.pos(targets - whole @ x)) + penalty * cp.norm1(x)
    if isinstance(region, Box):
        limits = [x >= region.low, x <= region.high]
    else:
        limits = [cp.norm1(x) <= min(region.budget, 1e3)]
    best = minimum(objective, limits)
    given = sparse.csr_array(rows) if layout == "sparse" else rows
    for start in (None, rng.normal(size=25) * (rng.random(25) < 0.2)):
        x.value = minimise_hinge(given, targets, region, penalty=penalty, atoms=atoms, start=start)
        assert objective.value == pytest.approx(best, abs=1e-7)
        assert all(limit.violation().max() < 1e-12 for limit in limits)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_separable_rows_get_the_least_norm_in_any_unit(unit):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 8))
    signs, x = np.sign(features @ rng.normal(size=8)), cp.Variable(8)
    least = minimum(cp.norm1(x), [cp.multiply(signs, features @ x) >= 1])
    coef = fit_separator(features * unit, signs, budget=10 * least / unit) * unit
    assert abs(coef).sum() == pytest.approx(least, rel=1e-3)
    assert (signs * (features @ coef)).min() > 1 - 1e-7
