"""Checks that any metric object must pass."""

import numpy as np
from numpy.testing import assert_allclose


def check_metric(metric, items, least_slack=0.0):
    values = metric.pairwise(items)
    slack = max(1e-9 * abs(values).max(), least_slack)
    assert values.shape == (len(items), len(items))
    assert np.isfinite(values).all()
    assert_allclose(metric.paired(items[:-1], items[1:]), np.diag(values, 1), atol=slack)
    assert_allclose(metric(items[0], items[1]), values[0, 1], atol=slack)
    if metric.symmetric:
        assert (values == values.T).all()
        assert_allclose(metric.pairwise(items, items), values, atol=slack)
    if metric.non_negative:
        assert values.min() >= 0
    if metric.triangle_inequality:
        assert (values[:, None, :] <= values[:, :, None] + values[None] + slack).all()
