"""`AutoMetric`'s candidates, each on one worker."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from similearn.tasks.auto.exams import Exam
from similearn.tasks.auto.trials import Outcome, Track, Trial, chosen_track, run_trial

from .blocks import compute, later
from .cluster import Held, check_client, sending, worker_threads


@contextmanager
def racing(client: Any = None) -> Iterator[None]:
    """Within this block, `AutoMetric` races a candidate on each of the cluster's threads.

    That holds inside a pipeline or a task too. Each worker gets all the data. The baseline,
    and the winner's final fit, run in this process. With `max_candidates` and no `time_budget`, the
    result is that of a race without a cluster.
    """
    track = _ClusterTrack(check_client(client))
    token = chosen_track.set(track)
    try:
        yield
    finally:
        chosen_track.reset(token)
        track.cancel()


class _ClusterTrack(Track):
    """Each trial is steered to a free thread, or all would run where the data first was."""

    def __init__(self, client: Any) -> None:
        self._client, self._homes = client, worker_threads(client)
        self.width = len(self._homes)
        self._running: dict[int, Future[Outcome]] = {}
        self._sent: tuple[Exam | None, Any] = None, None

    def start(self, exam: Exam, trial: Trial) -> Future[Outcome]:
        if self._sent[0] is not exam:
            self._sent = exam, compute(self._client, [later(Held, exam)()])[0]
        busy = {slot for slot, future in self._running.items() if not future.done()}
        slot = min(set(range(self.width)) - busy, default=0)
        home = {"workers": [self._homes[slot]], "allow_other_workers": True}
        with sending():
            executor = self._client.get_executor(pure=False, **home)
            self._running[slot] = executor.submit(_trial, self._sent[1], Held(trial))
        return self._running[slot]

    def cancel(self) -> None:
        for future in self._running.values():
            future.cancel()


def _trial(exam: Held, trial: Held) -> Outcome:
    return run_trial(exam.value, trial.value)
