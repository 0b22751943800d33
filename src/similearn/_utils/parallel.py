"""Threads for kernels that release the GIL.

A pool lives only as long as one call, so the process can fork afterwards; Numba's own
`parallel=True` pool would abort in the child.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

from .memory import slices
from .progress import inner_step

Task = TypeVar("Task")
Result = TypeVar("Result")

# Below this many multiply-adds, waking another thread costs more than it saves.
_WORK_PER_THREAD = 4_000_000

_blas_lock = threading.Lock()
_cpu_count = functools.cache(joblib.cpu_count)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def openmp() -> ThreadpoolController:
    """Finding the libraries takes longer than a small k-means. Import scikit-learn's first."""
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def _single_threaded_blas() -> Iterator[None]:
    """A library's limit is the process's or the thread's. One that is set is left to its owner."""
    with _blas_lock:
        lowered = [(b, count) for b in _blas().lib_controllers if (count := b.num_threads) != 1]
        for library, _ in lowered:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            for library, count in lowered:
                library.set_num_threads(count)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as scikit-learn does: -1 is every core, -2 all but one, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero integer or None; got {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    # joblib's workers are told their share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_cpu_count(), int(share)) if share.isdigit() else _cpu_count()
    return max(1, cores + 1 + int(n_jobs))


class Workers:
    """A context in which tasks run on `n_jobs` threads and BLAS on one."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = thread_count(n_jobs)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(_single_threaded_blas())
        self._pool = ThreadPoolExecutor(max(1, self.n_threads - 1), thread_name_prefix="similearn")
        self._stack.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.close()

    def threads_for(self, work: float) -> int:
        """How many threads a job of about `work` multiply-adds can keep busy."""
        return max(1, min(self.n_threads, int(work / _WORK_PER_THREAD)))

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], work: float
    ) -> Iterator[Result]:
        """Results in task order. `work` is the cost of all the tasks, in multiply-adds."""

        def step(task: Task) -> Result:
            inner_step()
            return function(task)

        if self.threads_for(work) == 1:
            return map(step, tasks)
        return self._map_together(step, list(tasks))

    def _map_together(
        self, function: Callable[[Task], Result], tasks: list[Task]
    ) -> Iterator[Result]:
        """The caller takes tasks too. If it slept, a short job would stay on its one core."""
        # With MKL or OpenMP, each thread has a BLAS limit of its own.
        limited = _single_threaded_blas()(function)
        futures = {number: self._pool.submit(limited, task) for number, task in enumerate(tasks)}
        own: dict[int, Result] = {}
        offered = 0
        for number in range(len(tasks)):
            offered = max(offered, number)
            while offered < len(tasks) and not futures[number].done():
                if futures[offered].cancel():
                    own[offered] = function(tasks[offered])
                offered += 1
            future = futures.pop(number)
            yield own.pop(number) if future.cancelled() else future.result()

    def run(self, function: Callable[[Task], object], tasks: Iterable[Task], work: float) -> None:
        """Like `map`, for tasks that write their results in place."""
        for _ in self.map(function, tasks, work):
            pass

    def share(self, length: int, work: float) -> Iterator[slice]:
        """One slice for each thread; only for jobs whose result does not depend on the cut."""
        return slices(length, -(-length // self.threads_for(work)))
