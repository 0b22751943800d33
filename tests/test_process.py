"""How the library behaves as a guest in someone's process."""

import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils import parallel
from similearn._utils.silence import ignoring_warnings

FIT = """
import numpy as np, similearn as sl
X, y = np.random.default_rng(0).normal(size=(2000, 40)), np.arange(2000) % 2
fit = lambda: sl.ITML(random_state=0, n_jobs=2).fit(X, y).objective_
first = fit()
"""


def run(code, **variables):
    command, env = [sys.executable, "-c", code], os.environ | variables
    return subprocess.check_output(command, text=True, env=env, timeout=300).strip()


def test_import_is_lazy():
    code = "import sys, similearn; print({'numpy', 'numba', 'sklearn'} & set(sys.modules))"
    assert run(code) == "set()"


def test_every_public_name_is_documented():
    assert len(sl.__all__) > 20
    assert [name for name in sl.__all__ if not getattr(sl, name).__doc__] == []


@pytest.mark.thorough
def test_a_later_process_hits_the_compile_cache(tmp_path):
    code = FIT + (
        "from similearn._kernels.pairs import squared_distances as kernel\n"
        "print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))"
    )
    assert [run(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0 1", "1 0"]


@pytest.mark.thorough
def test_works_with_nowhere_to_cache():
    code = "import numba.core.caching as c; c.CacheImpl._locator_classes = []" + FIT
    assert run(code + "print(first > 0)") == "True"


def blas_threads():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


def test_concurrent_fits_agree_and_restore_blas():
    X, y = planted(600)
    expected, before = sl.LMNN().fit(X, y).components_, blas_threads()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: sl.LMNN().fit(X, y), range(4)):
            assert_allclose(model.components_, expected, atol=1e-3)
    assert blas_threads() == before


def test_blas_is_restored_beside_a_library_with_a_limit_for_each_thread(monkeypatch):
    """As FAISS brings: a second thread finds its own limit unset, and the shared one set."""

    class Library:
        def __init__(self, store):
            self.store = store

        @property
        def num_threads(self):
            return getattr(self.store, "count", 4)

        def set_num_threads(self, count):
            self.store.count = count

    libraries = [Library(SimpleNamespace()), Library(threading.local())]
    monkeypatch.setattr(parallel, "_blas", lambda: SimpleNamespace(lib_controllers=libraries))
    second = parallel._single_threaded_blas()
    with ThreadPoolExecutor(1) as pool:
        with parallel._single_threaded_blas():
            pool.submit(second.__enter__).result()
            assert pool.submit(lambda: [b.num_threads for b in libraries]).result() == [1, 1]
        pool.submit(second.__exit__, None, None, None).result()
    assert [library.num_threads for library in libraries] == [4, 4]


def test_ignoring_warnings_touches_neither_other_threads_nor_later_times():
    before, first, second = list(warnings.filters), ignoring_warnings(), ignoring_warnings("Dull")
    with ThreadPoolExecutor(1) as pool:
        with first:
            warnings.warn("Anything", stacklevel=1)
            pool.submit(second.__enter__).result()
            pool.submit(warnings.warn, "Dull news").result()
            assert isinstance(pool.submit(warnings.warn, "News").exception(), UserWarning)
        pool.submit(second.__exit__, None, None, None).result()  # The first in was the first out.
    assert warnings.filters == before
