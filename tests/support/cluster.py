"""A cluster of real processes on loopback, and ways to stop a fit."""

import os
import signal
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

from similearn._utils.progress import watching


@contextmanager
def local_client(n_workers=2):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    settings |= {"scheduler_kwargs": {"dashboard": False}, "silence_logs": 100}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=True, **settings) as own,
        Client(own, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def at_step(number, action):
    """Do something once, at a step of the fit inside. It yields the values of all its steps."""
    steps = []

    def watcher(note, value):
        if note:
            steps.append(value)
            if len(steps) == number:
                action()

    with watching(watcher):
        yield steps
    assert len(steps) > number


@contextmanager
def interrupted_at(number):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), at_step(number, interrupt):
        yield


@contextmanager
def losing_a_worker(client, step):
    """Its nanny starts an empty one in its place."""
    before = client.run(os.getpid)
    with at_step(step, lambda: os.kill(before[min(before)], signal.SIGKILL)):
        yield
    client.wait_for_workers(len(before), timeout=120)
    assert min(before) not in client.nthreads()
