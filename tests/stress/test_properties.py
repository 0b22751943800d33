"""Whatever it is given, a learner returns a sound metric or says what is wrong."""

import os
import pickle
import traceback
import warnings
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import similearn as sl
from similearn._kernels.compiler import kernel
from stress.strategies import problems
from support.data import RECORDS, make, record_id
from support.properties import check_metric

N_EXAMPLES = int(os.environ.get("N_EXAMPLES", 4))


def is_deliberate(error):
    """Raised by a `raise` of the library's, or by scikit-learn's check of its input."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = Path(last.filename).is_relative_to(Path(sl.__file__).parent)
    is_check = Path(last.filename).match("sklearn/utils/validation.py")
    return (is_ours or is_check) and last.line.startswith("raise")


@pytest.mark.parametrize("record", RECORDS, ids=record_id)
@settings(
    max_examples=N_EXAMPLES,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_a_sound_metric_or_a_clear_error(record, data):
    X, y = data.draw(problems(record))
    before, learner = pickle.dumps(X), make(record)
    if "max_iter" in learner.get_params():
        learner.set_params(max_iter=min(learner.max_iter, 30))
    with warnings.catch_warnings():
        for expected in (sl.DataWarning, ConvergenceWarning):
            warnings.simplefilter("ignore", expected)
        try:
            learner.fit(X, y)
        except (ValueError, TypeError) as error:
            if not is_deliberate(error):
                raise
            assert not hasattr(learner, "metric_")
            return
    assert sparse.issparse(X) or pickle.dumps(X) == before
    assert np.isfinite(learner.objective_)
    # Under a metric that has collapsed, all the values are the roots of rounding errors.
    check_metric(learner.metric_, (X.toarray() if sparse.issparse(X) else X)[:8], 1e-7)


def test_an_accident_does_not_count_as_a_clear_error():
    for call, expected in ((lambda: sl.LMNN().fit([[0]], None), True), (lambda: int("x"), False)):
        with pytest.raises(ValueError, match=r"None|literal") as caught:
            call()
        assert is_deliberate(caught.value) == expected


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="`make test-bounds` runs it")
def test_kernels_check_their_bounds_when_asked():
    @kernel
    def past_the_end(values):
        return values[len(values)]

    with pytest.raises(IndexError):
        past_the_end(np.zeros(3))
