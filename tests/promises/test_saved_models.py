"""A file that a release saved opens whole, and gives the same results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import similearn as sl
from promises import models
from similearn.io.registry import known_classes
from support.data import RECORDS, record_id


@pytest.mark.parametrize("path", models.saved(), ids=lambda p: f"{p.parts[-3]}-{p.stem}")
def test_a_saved_model_gives_what_it_gave(path):
    X, expected = models.expected(path)
    found = models.outputs(sl.load(path), X)
    assert expected
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "U":
            assert found[name] == values
        else:
            slack = 1e-6 * np.max(np.abs(values))
            assert_allclose(found[name], values, rtol=1e-5, atol=slack, err_msg=name)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("record", RECORDS, ids=record_id)
def test_a_saved_learner_and_a_new_one_have_the_same_attributes(record):
    """Programs read them; and one that is added needs a value for the files that lack it."""
    old = sl.load(models.CURRENT / "models" / f"{record_id(record)}.slm")
    learner, X, y = models.small(record)
    names = {name for one in (old, learner.fit(X, y)) for name in vars(one) if name.endswith("_")}
    assert [name for name in names if not (hasattr(old, name) and hasattr(learner, name))] == []


def test_every_class_that_a_file_can_hold_is_in_one():
    files = [*models.CURRENT.glob("**/*.slm")]
    assert set(known_classes()) - set().union(*map(models.classes_in, files)) == set()
