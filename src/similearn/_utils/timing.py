"""Timing a fit, and stopping one that takes too long."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from .progress import watching


class OutOfTimeError(Exception):
    """A job was stopped at its limit."""


class Stopwatch:
    """Seconds since it was made, without compiling, which only a first run pays for."""

    def __init__(self) -> None:
        self._began, self.compiler = time.perf_counter(), event.TimingListener()

    @property
    def seconds(self) -> float:
        compiling = self.compiler.duration if self.compiler.done else 0.0
        return max(0.0, time.perf_counter() - self._began - compiling)


@contextmanager
def time_limit(seconds: float = math.inf, deadline: float = math.inf) -> Iterator[Stopwatch]:
    """Raise at the first step past `seconds` of work, or past a `time.perf_counter` deadline."""
    watch = Stopwatch()

    def check(note: str, value: float | None) -> None:
        if watch.seconds > seconds or time.perf_counter() > deadline:
            raise OutOfTimeError(f"out of time after {watch.seconds:.2g} s")

    with event.install_listener("numba:compiler_lock", watch.compiler), watching(check):
        yield watch
