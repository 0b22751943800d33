"""Successive halving: many candidates on little data, then few on much, within a deadline."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.progress import Report

from .exams import Exam, Fold
from .plain import PlainMetric, name_of
from .scores import Estimate, Marks
from .trials import Outcome, Track, Trial, chosen_track, reason_of

#: Each round keeps a third of the candidates, and gives them three times the items or the tests.
_FACTOR = 3
_LEAST_SIZE, _FIRST_TESTS, _LEAST_ROUNDS, _FINALISTS = 1000, 400, 3, 3
#: A fit's time is taken to grow as this power of the number of items.
GROWTH = 1.3


class Round(NamedTuple):
    size: int
    n_folds: int


@dataclass(eq=False)
class Entry:
    """A candidate, and how it did in the last round that it finished."""

    learner: Any
    status: str = "not tried"
    reason: str = "no time was left"
    n_rounds: int = 0
    size: int = 0
    #: Of each fold at `size`.
    marks: list[Marks] = field(default_factory=list)
    score: Estimate = Estimate(math.nan, math.nan)  # noqa: RUF009  (it is immutable)
    gain: Estimate = Estimate(math.nan, math.nan)  # noqa: RUF009
    #: Seconds: of one fit, of one fit with its test, and of all its work.
    fit_seconds: float = math.nan
    fold_seconds: float = 0.0
    spent: float = 0.0
    #: The last fold's fitted learner.
    model: Any = None

    @property
    def name(self) -> str:
        return name_of(self.learner)

    def fail(self, error: BaseException) -> None:
        self.status, self.reason = "failed", reason_of(error)

    def marks_for(self, stage: Round) -> list[Marks]:
        """Those that it has already."""
        return self.marks[: stage.n_folds] if self.size == stage.size else []

    def cost(self, stage: Round) -> float:
        """The seconds that it may need to finish a round."""
        n_folds = stage.n_folds - (len(self.marks) if stage.size == self.size else 0)
        return n_folds * self.fold_seconds * (stage.size / max(self.size, 1)) ** GROWTH


class Turn(NamedTuple):
    """A candidate, with the times of its `Trial`."""

    entry: Entry
    limit: float
    time_left: float


def plan(exam: Exam) -> list[Round]:
    sizes = [exam.n_train]
    while sizes[0] >= _FACTOR * _LEAST_SIZE:
        sizes.insert(0, sizes[0] // _FACTOR)
    sizes += sizes[-1:] * (_LEAST_ROUNDS - len(sizes))
    rounds = []
    for number, size in enumerate(sizes):
        n_tests = _FIRST_TESTS * _FACTOR ** min(number, _LEAST_ROUNDS - 1)
        n_folds = min(math.ceil(n_tests / exam.n_held), 5 * 2**number, exam.most_folds)
        rounds.append(Round(size, int(n_folds)))
    return rounds


class Race:
    """`deadline` is a time of `time.perf_counter`, or infinite."""

    def __init__(self, exam: Exam, baseline: Any, deadline: float, report: Report) -> None:
        self.exam, self.deadline, self.report = exam, deadline, report
        self.baseline, self.rounds = Entry(baseline), plan(exam)
        self._folds: dict[tuple[int, int], Fold] = {}
        self._track = chosen_track.get() or Track()

    def try_first(self, entry: Entry) -> None:
        """Run one candidate in the first round, whatever the time."""
        for runner in (self.baseline, entry):
            self._run_here(runner, 0, self.rounds[0])

    def run(self, entries: list[Entry]) -> list[Entry]:
        """Those that finished a round and did not fail: the last round's leader first."""
        self.try_first(self.baseline)
        leaders = self._first_round(entries)
        for number, stage in enumerate(self.rounds[1:], start=1):
            share = self._time_left() / (len(self.rounds) - number)
            n_kept = max(_FINALISTS, math.ceil(len(leaders) / _FACTOR))
            if finished := self._later_round(leaders[:n_kept], number, stage, share):
                for entry in leaders:
                    entry.model = entry.model if entry in finished else None
                leaders = finished
            leaders = [entry for entry in leaders if entry.status != "failed"]
        standing = [entry for entry in entries if entry.n_rounds and entry.status != "failed"]
        return sorted(_ranked(standing), key=lambda entry: -entry.n_rounds)

    def _first_round(self, entries: list[Entry]) -> list[Entry]:
        share = self._time_left() * 1.3 / len(self.rounds)
        end, finished = time.perf_counter() + share, list[Entry]()

        def turns() -> Iterator[Turn]:
            for entry in entries:
                n_learners = sum(not isinstance(done.learner, PlainMetric) for done in finished)
                if self._time_left() <= 0 or (n_learners and time.perf_counter() > end):
                    return
                # One slow learner must not take the turns of many, unless all are slow.
                limit = share / (8 if n_learners >= _FINALISTS else 2 if n_learners else 1)
                yield Turn(entry, limit, self._time_left())

        for entry in self._finishers(turns(), 0, self.rounds[0], self._track):
            finished[:] = sorted([*finished, entry], key=entries.index)
            for loser in _ranked(finished)[1:]:
                loser.model = None
        return _ranked(finished)

    def _later_round(
        self, entries: list[Entry], number: int, stage: Round, share: float
    ) -> list[Entry]:
        end, finished = time.perf_counter() + share, list[Entry]()
        finalists = entries[:_FINALISTS]
        least = len(entries[0].marks) if entries and entries[0].size == stage.size else 1

        def duration(stage: Round) -> float:
            costs = [entry.cost(stage) for entry in finalists]
            return self.baseline.cost(stage) + max([sum(costs) / self._track.width, *costs])

        while stage.n_folds > least and duration(stage) > share:
            stage = stage._replace(n_folds=stage.n_folds - 1)

        def turns() -> Iterator[Turn]:
            for entry in entries:
                # A round's own share of the time binds once it has two candidates to compare.
                allowed = self._time_left() if len(finished) < 2 else end - time.perf_counter()
                if entry.cost(stage) + self.baseline.cost(stage) > max(allowed, 0):
                    entry.status, entry.reason = "out of time", f"too slow for round {number + 1}"
                    continue
                self._run_here(self.baseline, number, stage)
                yield Turn(entry, 2 * max(allowed, 0), self._time_left())

        for entry in self._finishers(turns(), number, stage, self._track):
            finished[:] = sorted([*finished, entry], key=entries.index)
        return _ranked(finished)

    def _time_left(self) -> float:
        return self.deadline - time.perf_counter()

    def _run_here(self, entry: Entry, number: int, stage: Round) -> None:
        list(self._finishers([Turn(entry, math.inf, math.inf)], number, stage, Track()))

    def _finishers(
        self, turns: Iterable[Turn], number: int, stage: Round, track: Track
    ) -> Iterator[Entry]:
        """Those that finish the round. The next turn is asked for once the track has room."""
        running: dict[Future[Outcome], Entry] = {}

        def make_room(most: int) -> Iterator[Entry]:
            while len(running) > most:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    entry = running.pop(future)
                    if (error := future.exception()) is not None:
                        entry.fail(error)
                    elif self._record(entry, number, stage, future.result()):
                        yield entry

        for entry, *times in turns:
            if entry.status == "failed":
                continue
            if entry.n_rounds > number:
                yield entry
                continue
            self.report(f"round {number + 1} of {len(self.rounds)}: {entry.name}")
            try:
                new = range(len(entry.marks_for(stage)), stage.n_folds)
                trial = Trial(entry.learner, [self._fold(i, stage.size) for i in new], *times)
                running[track.start(self.exam, trial)] = entry
            except Exception as error:  # A fold may have nothing to train on.
                entry.fail(error)
            yield from make_room(track.width - 1)
        yield from make_room(0)

    def _record(self, entry: Entry, number: int, stage: Round, outcome: Outcome) -> bool:
        """Whether the candidate finished the round."""
        entry.spent += outcome.seconds
        if outcome.is_out_of_time:
            entry.status, entry.reason = "out of time", f"{outcome.reason} in round {number + 1}"
            return False
        marks = entry.marks_for(stage) + outcome.marks
        if outcome.reason or not Marks.joined(marks).weights.any():
            entry.status = "failed"
            entry.reason = outcome.reason or "the held-out items have nothing to score"
            return False
        if n_new := len(outcome.marks):
            entry.fit_seconds, entry.model = outcome.fit_seconds / n_new, outcome.model
            entry.fold_seconds = outcome.seconds / n_new
        entry.marks, entry.size, entry.n_rounds = marks, stage.size, number + 1
        entry.status, entry.reason, entry.score = "beaten", "", Marks.joined(marks).estimate()
        if self.baseline.status != "failed":
            entry.gain = Marks.joined(marks).gain_over(Marks.joined(self.baseline.marks))
        return True

    def _fold(self, number: int, size: int) -> Fold:
        if (number, size) not in self._folds:
            whole = size == self.exam.n_train
            self._folds[number, size] = self.exam.fold(number, None if whole else size)
        return self._folds[number, size]


def _ranked(entries: list[Entry]) -> list[Entry]:
    """Best first; of equals, the earlier."""
    return sorted(entries, key=lambda entry: -np.round(entry.score.value, 12))
