"""Stopping a fit, and going on with it."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.checkpoint import Checkpoint
from similearn.learners.online import _stochastic, _stream
from support.cluster import interrupted_at

X, y = planted(400)
FITS = {
    "LMNN": (sl.LMNN(n_passes=2), 30),
    "sampled LMNN": (sl.LMNN(max_samples=150, n_passes=2), 30),
    "NCA": (sl.NCA(), 12),
    "grouped NCA": (sl.NCA(group_size=200), 12),
    "QueryAdapter": (sl.QueryAdapter(n_impostors=2), 12),
    "low-rank QueryAdapter": (sl.QueryAdapter(n_components=3, n_impostors=2), 12),
    "StochasticMetric": (sl.StochasticMetric(random_state=0, n_constraints=700), 6),
    "low-rank StochasticMetric": (sl.StochasticMetric(form="low_rank", random_state=0), 6),
}


@pytest.fixture
def work(monkeypatch):
    """An entry for each answer that is computed, and each call of the SGD kernel."""
    done, recall, update = [], Checkpoint.recall, _stochastic.Descent.update

    def counted(function):
        return lambda *arguments: (done.append(1), function(*arguments))[1]

    monkeypatch.setattr(Checkpoint, "recall", lambda *own: recall(*own[:3], counted(own[3])))
    monkeypatch.setattr(_stochastic.Descent, "update", counted(update))
    monkeypatch.setattr(_stream, "_BLOCK", 300)
    return done


def values(learner):
    return learner.metric_.pairwise(X[:20], X[:20])


@pytest.mark.parametrize(("learner", "step"), FITS.values(), ids=FITS)
def test_a_stopped_fit_ends_where_it_would_have(learner, step, kept, work):
    expected, n_whole = clone(learner).fit(X, y), len(work)
    learner = clone(learner).set_params(checkpoint=kept)
    with interrupted_at(step // 2):
        learner.fit(X, y)
    with interrupted_at(step if "Stochastic" not in repr(learner) else 3):
        learner.fit(X, y)
    assert not hasattr(learner, "metric_")
    work.clear()
    learner.fit(X, y)
    assert len(work) <= n_whole - step + 1
    assert learner.objective_ == pytest.approx(expected.objective_, rel=1e-12)
    assert learner.n_iter_ == expected.n_iter_
    assert_allclose(values(learner), values(expected), rtol=1e-9, atol=1e-9)
    assert not any(kept.iterdir())


KILLED = """
import os, sys, numpy as np, similearn as sl
from similearn._utils import checkpoint
from similearn._utils.progress import watching
checkpoint.INTERVAL, steps = 0, []
def count(note, value):
    steps.extend(note[:1])
    if len(steps) == 6:
        os.kill(os.getpid(), {signal})
data = np.load("data.npz")
with watching(count):
    sl.{name}(checkpoint="progress", random_state=0).fit(data["X"], data["y"])
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
@pytest.mark.parametrize("name", ["LMNN", "NCA", "StochasticMetric"])
@pytest.mark.thorough
def test_a_killed_process_is_resumed_by_another(name, kept, work, monkeypatch):
    monkeypatch.setattr(_stream, "_BLOCK", 2**16)
    np.savez(kept.parent / "data.npz", X=X, y=y)
    code = KILLED.format(name=name, signal=int(signal.SIGKILL))
    assert subprocess.run([sys.executable, "-c", code], cwd=kept.parent).returncode == -9
    expected, n_whole = getattr(sl, name)(random_state=0).fit(X, y), len(work)
    found = clone(expected).set_params(checkpoint=kept).fit(X, y)
    assert len(work) <= 2 * n_whole - 5
    assert found.objective_ == expected.objective_


@pytest.mark.parametrize("change", ["X", "y", "alpha"])
def test_another_fit_does_not_take_up_the_checkpoint(change, kept):
    with interrupted_at(8):
        sl.NCA(checkpoint=kept).fit(X, y)
    items, labels = X.copy(), y.copy()
    items[-1] += change == "X"
    labels[-1] = (labels[-1] + (change == "y")) % 3
    learner = sl.NCA(alpha=1.0 if change == "alpha" else "auto")
    expected = clone(learner).fit(items, labels).objective_
    assert learner.set_params(checkpoint=kept).fit(items, labels).objective_ == expected
    assert len(list(kept.iterdir())) == 1


@pytest.mark.parametrize("learner", [sl.LMNN(), sl.StochasticMetric(random_state=0)], ids=repr)
def test_a_damaged_checkpoint_costs_only_time(learner, kept):
    expected = clone(learner).fit(X, y).objective_
    learner = clone(learner).set_params(checkpoint=kept)
    with interrupted_at(6):
        learner.fit(X, y)
    files = sorted(kept.glob("*/*.npz"))
    files[len(files) // 2].write_bytes(b"PK")
    with pytest.warns(sl.DataWarning, match="cannot be read"):
        assert learner.fit(X, y).objective_ == expected


def test_the_folder_is_checked_and_is_not_saved(kept, tmp_path):
    sl.save(sl.NCA(checkpoint=kept).fit(X, y), tmp_path / "model.slm")
    assert sl.load(tmp_path / "model.slm").checkpoint is None
    with pytest.raises(NotADirectoryError, match="must be a folder"):
        sl.NCA(checkpoint=tmp_path / "model.slm").fit(X, y)
    with pytest.raises(TypeError, match="path of a folder"):
        sl.NCA(checkpoint=True).fit(X, y)
