"""What every learner with `partial_fit` promises."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import SUPERVISION_FACTORIES, planted
from support.data import fitted_accuracy, make


@pytest.fixture(params=[r for r in sl.catalog() if r.family == "online"], ids=lambda r: r.name)
def record(request):
    return request.param


@pytest.fixture
def learner(record):
    return make(record)


@pytest.fixture
def stream(learner):
    """Rows of about unit length, and the tuples that the update takes, in a random order."""
    if learner.description.supervision == ("labels",):
        pytest.skip("it finds its neighbours within each batch")
    X, labels = planted()
    kind = "triplets" if "triplets" in learner.description.supervision else "pairs"
    y = SUPERVISION_FACTORIES[kind](labels)
    rng = np.random.default_rng(0)
    y = y._replace(weights=rng.uniform(0.5, 1.5, y.n_constraints))
    return X / 8, y.select(rng.permutation(y.n_constraints))


def assert_same_fit(actual, expected, X):
    values = expected.metric_.pairwise(X)
    assert_allclose(actual.metric_.pairwise(X), values, atol=1e-7 * abs(values).max())
    assert_allclose(actual.cumulative_loss_, expected.cumulative_loss_, atol=1e-7)
    assert_array_equal(actual.loss_steps_, expected.loss_steps_)
    assert (actual.n_steps_, actual.n_updates_) == (expected.n_steps_, expected.n_updates_)


CUTS = [slice(0, 1), slice(1, 338), slice(338, 339), slice(339, 1500)]


@pytest.mark.parametrize("scale", ["auto", None])
def test_chunks_equal_one_pass_even_through_a_model_file(learner, stream, scale, tmp_path):
    X, y = stream
    whole = clone(learner.set_params(scale=scale)).set_params(max_iter=1, shuffle=False).fit(X, y)
    for cut in CUTS:
        sl.save(learner.partial_fit(X, y.select(cut)), tmp_path / "model.slm")
        learner = sl.load(tmp_path / "model.slm")
    assert whole.n_updates_ > 20
    assert_same_fit(learner, whole, X)


def test_a_long_stream_does_not_drift_with_its_cuts(learner, stream):
    X, y = stream
    y = y.select(np.tile(np.arange(y.n_constraints), 20))
    whole = clone(learner).set_params(max_iter=1, shuffle=False).fit(X, y)
    for rows in np.array_split(np.arange(y.n_constraints), 23):
        learner.partial_fit(X, y.select(rows))
    assert_same_fit(learner, whole, X)


def test_a_batch_needs_only_its_own_rows(learner, stream):
    X, y = stream
    learner.set_params(scale=None, alpha=clone(learner).fit(X, y).alpha_)
    if "bounds" in learner.get_params():  # Or the first batch would choose them.
        learner.set_params(bounds=(0.3, 2.0))
    if "init" in learner.get_params():
        learner.set_params(init="random")
    whole = clone(learner).set_params(max_iter=1, shuffle=False).fit(X, y)
    for cut in CUTS:
        rows = np.unique(y.indices[cut])
        learner.partial_fit(X[rows], y.select(cut)[rows])
    assert_same_fit(learner, whole, X)


def test_a_warm_start_goes_on_with_the_stream(learner, stream):
    X, y = stream
    whole = clone(learner).set_params(max_iter=3, shuffle=False).fit(X, y)
    learner.set_params(max_iter=2, shuffle=False, warm_start=True).fit(X, y)
    assert_same_fit(learner.set_params(max_iter=1).fit(X, y), whole, X)


def test_each_loss_is_that_of_the_model_before_its_step(learner, stream):
    X, y = stream
    learner.partial_fit(X, y.select(slice(64)))
    before, losses = learner.metric_.pairwise(X), learner.losses(X, y.select(slice(64, None)))
    assert_array_equal(learner.metric_.pairwise(X), before)
    first = np.flatnonzero(losses)[0]
    learner.partial_fit(X, y.select([64 + first]))
    assert np.diff(learner.cumulative_loss_)[-1] == pytest.approx(losses[first])


def test_the_mean_regret_falls(learner, stream):
    X, y = stream
    y = y.select(np.tile(np.arange(y.n_constraints), 12))
    in_hindsight = clone(learner).fit(X, y).losses(X, y).cumsum()
    steps = learner.partial_fit(X, y).loss_steps_
    assert len(steps) <= 10_000 < steps[-1] == y.n_constraints
    mean_regret = (learner.cumulative_loss_ - in_hindsight[steps - 1]) / steps
    assert mean_regret[-1] < mean_regret[100] / 2


def test_it_learns_from_small_labelled_batches(learner):
    X, y = planted(n=3000)
    for rows in np.split(np.arange(3000), 50):
        learner.partial_fit(X[rows], y[rows])
    assert fitted_accuracy(learner, *planted(seed=1), *planted(seed=2)) > 0.85


def test_a_bad_batch_loses_nothing(learner):
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    expected = clone(learner).partial_fit(frame, y).partial_fit(frame, y)
    earlier = learner.partial_fit(frame, y).metric_
    values = earlier.pairwise(X)
    for batch, labels, message in (
        (frame, 0 * y, "one class"),
        (frame[list("bacdef")], y, "same order"),
        (frame.where(frame > -5), y, "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            learner.partial_fit(batch, labels)
    with pytest.raises(ValueError, match="scale was 'auto' when learning began"):
        learner.set_params(scale=None).partial_fit(frame, y)
    assert_same_fit(learner.set_params(scale="auto").partial_fit(frame, y), expected, X)
    assert_array_equal(earlier.pairwise(X), values)


def test_a_column_that_the_first_batch_hid_is_reported(learner):
    X, y = planted()
    hidden = np.c_[X[:, :5], np.full(150, 0.1)]
    learner.partial_fit(hidden, y).partial_fit(hidden, y)
    for batch in (X, hidden + 1):
        with pytest.warns(sl.DataWarning, match="1 columns were constant in the first batch"):
            learner.partial_fit(batch, y)


def test_a_batch_of_nothing_but_copies_is_skipped(learner, stream):
    X, y = stream
    expected = learner.partial_fit(X, y).metric_
    with pytest.warns(sl.DataWarning, match="batch was skipped"):
        learner.partial_fit(np.ones_like(X), y)
    assert learner.metric_ is expected


def test_small_batches_do_not_undo_what_was_learned(learner, stream):
    X, y = stream
    before = learner.fit(X, y).score(X, y), learner.alpha_
    for first in range(0, 200, 2):
        rows = np.unique(y.indices[first : first + 2])
        learner.partial_fit(X[rows], y.select([first, first + 1])[rows])
    assert learner.score(X, y) > before[0] - 0.03
    assert learner.alpha_ == before[1]


def test_a_warm_start_keeps_the_scaling_and_the_columns(learner):
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    maps = learner.set_params(warm_start=True).fit(frame, y).maps_
    assert learner.fit(frame[:30] + 1, y[:30]).maps_ is maps
    with pytest.raises(ValueError, match="same order"):
        learner.fit(frame[list("bacdef")], y)
