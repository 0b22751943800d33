"""Shards that stay on the workers of a Dask cluster, and jobs on them.

Nothing is scattered. Every shard is the result of tasks, so Dask rebuilds those of a lost worker.
"""

import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle
from numbers import Real
from typing import Any

import numpy as np

from similearn._utils.checkpoint import Checkpoint
from similearn._utils.extras import import_extra
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.shards import Job, add_up
from similearn._utils.silence import ignoring_warnings
from similearn._utils.validation import collecting_warnings, warn

#: The most results that one task, or the client, adds up.
FAN_IN = 8
_MOST_WARNINGS = 3


def dask_module(name: str) -> Any:
    return import_extra(name, "dask", "similearn.distributed")


def check_client(client: Any) -> Any:
    distributed = dask_module("distributed")
    if client is None:
        try:
            client = distributed.default_client()
        except ValueError:
            raise ValueError("There is no cluster. Pass client=distributed.Client(...).") from None
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client; got {client!r}.")
    if not worker_threads(client):
        raise ValueError("The cluster has no workers. Start some, or call client.wait_for_workers.")
    return client


def worker_threads(client: Any) -> list[str]:
    """A worker's address for each of its threads, going round the workers."""
    counts = client.nthreads()
    turns = sorted((turn, address) for address in counts for turn in range(counts[address]))
    return [address for _, address in turns]


@contextmanager
def sending() -> Iterator[None]:
    """Data in a graph is what lets the scheduler rebuild it, so Dask's advice does not apply."""
    with ignoring_warnings("Sending large graph"):
        yield


class Held:
    """A value that Dask does not look into, and whose size it knows, so that it moves it seldom."""

    def __init__(self, value: Any, warned: Sequence[Any] = ()) -> None:
        self.value, self.warned = value, warned

    def __sizeof__(self) -> int:
        return int(_n_bytes(self.value, depth=6))


def _n_bytes(value: Any, depth: int) -> float:
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.nbytes
    inside = value if isinstance(value, list | tuple | np.ndarray) else None
    inside = list(getattr(value, "__dict__", {}).values()) if inside is None else inside
    if not (depth and len(inside)):
        return sys.getsizeof(value)
    sample = inside[:: -(-len(inside) // 16)]
    return sum(_n_bytes(one, depth - 1) for one in sample) * len(inside) / len(sample)


class ClusterShards:
    """`Shards`, of which each is the future of a `Held`. The checkpoint keeps every total."""

    def __init__(self, client: Any, futures: list[Any], checkpoint: Checkpoint | None = None):
        self.client, self.futures, self.checkpoint = client, futures, checkpoint or Checkpoint()

    @classmethod
    def assembled(cls, client: Any, join: Any, pieces: Sequence[Sequence[Any]]) -> "ClusterShards":
        """A shard of each list of futures, on the workers' threads in turn while they live."""
        futures = [
            client.submit(_join, join, *own, pure=False, workers=home, allow_other_workers=True)
            for own, home in zip(pieces, cycle(worker_threads(client)))
        ]
        return cls(client, futures)

    def __len__(self) -> int:
        return len(self.futures)

    def map(self, job: Job, *arguments: Any) -> "ClusterShards":
        futures = self._submit(_kept, job, arguments)
        return ClusterShards(self.client, futures, self.checkpoint)

    def gather(self, job: Job, *arguments: Any) -> list[Any]:
        return list(self.client.gather(self._submit(_sent, job, arguments)))

    def total(self, job: Job, *arguments: Any) -> tuple[Any, ...]:
        at = arguments[0] if arguments and isinstance(arguments[0], np.ndarray | Real) else 0
        return self.checkpoint.recall(
            job.__name__, at, lambda: self.finish(self.start(job, *arguments))
        )

    def start(self, job: Job, *arguments: Any, priority: int = 0) -> list[Any]:
        """Begin a total. Its order of addition is fixed, so it does not depend on the workers."""
        futures = self._submit(_sent, job, arguments, priority)
        while len(futures) > FAN_IN:
            groups = [futures[some] for some in slices(len(futures), FAN_IN)]
            futures = self.client.map(add_up, groups, pure=False, priority=priority)
        return futures

    def finish(self, started: list[Any]) -> tuple[Any, ...]:
        return add_up(self.client.gather(started))

    def where(self, wanted: Any) -> "ClusterShards":
        kept = [future for future, keep in zip(self.futures, wanted, strict=True) if keep]
        return ClusterShards(self.client, kept, self.checkpoint)

    def exchanged(self, split: Job, join: Any) -> "ClusterShards":
        """`split` cuts a shard into a piece for each, and `join` makes one of its pieces."""
        cut = self.map(split, len(self))
        pieces = [cut._submit(_sent, _piece, (number,)) for number in range(len(self))]
        return ClusterShards(
            self.client, self.assembled(self.client, join, pieces).futures, self.checkpoint
        )

    def warned(self) -> "ClusterShards":
        """Wait for the shards, and repeat here what making them warned of."""
        said = self.client.gather(self.client.map(_warnings, self.futures, pure=False))
        for message, category in list(dict.fromkeys(chain(*said)))[:_MOST_WARNINGS]:
            warn(f"In one of {len(self)} shards: {message}" if len(self) > 1 else message, category)
        return self

    def _submit(self, runner: Any, job: Job, arguments: Any, priority: int = 0) -> list[Any]:
        # Dask takes many tasks of one name for roots, which it runs away from their data.
        name = f"{job.__name__.strip('_')}-{uuid.uuid4().hex}"
        keys = [(name, number) for number in range(len(self))]
        with sending():
            run = partial(runner, job, Held(arguments))
            return list(self.client.map(run, self.futures, key=keys, priority=priority))


def _sent(job: Job, arguments: Held, shard: Held) -> Any:
    with Workers(1) as workers:
        return job(shard.value, workers, *arguments.value)


def _kept(job: Job, arguments: Held, shard: Held) -> Held:
    with collecting_warnings() as warned:
        return Held(_sent(job, arguments, shard), warned)


def _join(join: Any, *pieces: Any) -> Held:
    return Held(join(pieces))


def _piece(pieces: list[Any], workers: Workers, number: int) -> Any:
    return pieces[number]


def _warnings(shard: Held) -> list[Any]:
    return list(shard.warned)
