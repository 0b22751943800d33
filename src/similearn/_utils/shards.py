"""Training data in shards, for a fit that only needs sums over them."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from .parallel import Workers

#: Called with a shard, the `Workers` that it may use, and any further arguments. It must leave the
#: shard as it is, since a cluster may run it again.
Job = Callable[..., Any]


class Shards(Protocol):
    def map(self, job: Job, *arguments: Any) -> "Shards":
        """New shards, which stay where the old ones are."""

    def gather(self, job: Job, *arguments: Any) -> list[Any]:
        """Each shard's result, which should be small."""

    def total(self, job: Job, *arguments: Any) -> tuple[Any, ...]:
        """The sums of the results, which are tuples of numbers and arrays."""


class Whole:
    """All the data as one shard, in this process."""

    def __init__(self, shard: Any, workers: Workers) -> None:
        self._shard, self._workers = shard, workers

    def map(self, job: Job, *arguments: Any) -> "Whole":
        return Whole(job(self._shard, self._workers, *arguments), self._workers)

    def gather(self, job: Job, *arguments: Any) -> list[Any]:
        return [job(self._shard, self._workers, *arguments)]

    def total(self, job: Job, *arguments: Any) -> tuple[Any, ...]:
        return tuple(job(self._shard, self._workers, *arguments))


def add_up(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(map(sum, zip(*results, strict=True)))
