"""One candidate's fits and tests in a round, and the place where they are run."""

import time
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, NamedTuple

from sklearn.base import clone

from similearn._utils.items import take
from similearn._utils.silence import ignoring_warnings
from similearn._utils.timing import OutOfTimeError, time_limit
from similearn._utils.validation import collecting_warnings

from .exams import Exam, Fold
from .scores import Marks


class Trial(NamedTuple):
    learner: Any
    folds: list[Fold]
    #: Seconds: of its own work, and until the race ends.
    limit: float
    time_left: float


class Outcome(NamedTuple):
    marks: list[Marks]
    #: The last fold's fitted learner.
    model: Any
    fit_seconds: float
    seconds: float
    #: Why it did not finish.
    reason: str | None = None
    is_out_of_time: bool = False


def run_trial(exam: Exam, trial: Trial) -> Outcome:
    marks, model, fit_seconds = [], None, 0.0
    deadline = time.perf_counter() + trial.time_left
    with time_limit(trial.limit, deadline) as watch, collecting_warnings():
        try:
            for fold in trial.folds:
                began = watch.seconds
                model = clone(trial.learner).fit(take(exam.X, fold.rows), fold.y)
                fit_seconds += watch.seconds - began
                marks.append(exam.marks(model, fold))
        except Exception as error:  # Whatever ends one candidate must not end the race.
            is_late = isinstance(error, OutOfTimeError)
            return Outcome([], None, 0.0, watch.seconds, reason_of(error), is_late)
        return Outcome(marks, model, fit_seconds, watch.seconds)


def reason_of(error: BaseException) -> str:
    return " ".join(str(error).split()) or repr(error)


class Track:
    """This process, which runs one trial at a time."""

    #: How many trials run at once.
    width = 1

    def start(self, exam: Exam, trial: Trial) -> Future[Outcome]:
        done: Future[Outcome] = Future()
        with ignoring_warnings():
            done.set_result(run_trial(exam, trial))
        return done


#: Where a race that begins in this thread runs its candidates; None for this process.
chosen_track: ContextVar[Track | None] = ContextVar("track", default=None)
