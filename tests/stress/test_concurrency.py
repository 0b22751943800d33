"""Fits that run side by side give what they give alone."""

import multiprocessing
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose

from promises.models import small
from support.data import RECORDS, record_id

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def values(number):
    learner, X, y = small(RECORDS[number])
    learner.set_params(**{"n_jobs": 2} if "n_jobs" in learner.get_params() else {})
    return learner.fit(X, y).metric_.pairwise(X[:5])


def values_in_a_process(numbers):
    warnings.simplefilter("ignore", UserWarning)
    return [values(number) for number in numbers]


@pytest.fixture(scope="module")
def alone():
    with warnings.catch_warnings(action="ignore"):
        return values_in_a_process(range(len(RECORDS)))


def assert_same(found, expected):
    for record, ours, theirs in zip(RECORDS, found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9, err_msg=record_id(record))


def test_threads(alone):
    """Each learner runs beside a copy of itself, and beside others."""
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(values, sorted(2 * list(range(len(RECORDS))))))
    assert_same(found[::2], alone)
    assert_same(found[1::2], alone)


def test_worker_processes(alone):
    halves = range(len(RECORDS) // 2), range(len(RECORDS) // 2, len(RECORDS))
    first, second = Parallel(n_jobs=2)(map(delayed(values_in_a_process), halves))
    assert_same(first + second, alone)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_fork_after_every_learner_has_fitted():
    """In a process whose libraries use several threads: it is their pools that a fork breaks."""
    tests = Path(__file__).parents[1]
    env = os.environ | {"OMP_NUM_THREADS": "2", "PYTHONPATH": f"{tests}{os.pathsep}{tests.parent}"}
    subprocess.run([sys.executable, "-m", "stress.test_concurrency"], env=env, check=True)


if __name__ == "__main__":
    before = values_in_a_process(range(len(RECORDS)))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        after = pool.apply_async(values_in_a_process, [range(len(RECORDS))]).get(timeout=600)
    assert_same(after, before)
