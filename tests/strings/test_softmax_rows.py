"""The M-step of `ConstrainedStateMachine`'s transitions."""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from similearn.optim.softmax_rows import SoftmaxRows
from support.convex import minimum


def test_repeated_steps_rise_to_the_penalised_maximum_likelihood():
    rng = np.random.default_rng(0)
    features, prior = 1.0 * (rng.random((5, 3)) < 0.6), rng.dirichlet([3, 3], 2)
    counts, places = 10 * rng.random((5, 2, 2)), np.arange(20).reshape(5, 2, 2)

    shared, own = cp.Variable((3, 2)), [cp.Variable((3, 2)) for _ in range(2)]
    objective = 0.7 / 2 * sum(cp.sum_squares(theta) for theta in (shared, *own))
    for state, theta in enumerate(own):
        logits = features @ (theta + shared) + np.log(prior[[state] * 5])
        objective += counts[:, state].sum(axis=1) @ cp.log_sum_exp(logits, axis=1)
        objective -= cp.sum(cp.multiply(counts[:, state], logits))

    rows, values = SoftmaxRows(20, places, sparse.csr_array(features), prior, 0.7), []
    for _ in range(40):
        rows.update(counts.ravel())
        weights, penalty = rows.current()
        values.append(penalty - counts.ravel() @ np.log(weights))
    assert np.diff(values).max() < 1e-10
    assert_allclose(values[-1], minimum(objective), rtol=1e-7)
    assert_allclose(weights[places].sum(axis=2), 1)
