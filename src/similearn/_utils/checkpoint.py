"""The progress of a long fit, kept in a folder so that the same fit can go on from there.

A solver is not saved. The answers to its costly questions are, and a fit that is run again gets
them back in order, so it retraces its path at no cost. A stream of cheap steps has too many answers
for that, and saves its state instead.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import joblib
import numpy as np

import similearn

from .files import atomic_file
from .memory import row_blocks
from .typing import Array
from .validation import warn

Answer = TypeVar("Answer", bound=tuple[Any, ...])
#: Seconds between two writes: the most work that a kill can cost, beyond the step under way.
INTERVAL = 10.0
_MOST_UNWRITTEN_BYTES = 2**26
_STATE = "state.npz"


def checkpoint_of(learner: Any, *data: Any, folder: Any = None) -> "Checkpoint":
    """In `folder` or else the learner's own, under a name that only the same fit has."""
    folder = getattr(learner, "checkpoint", None) if folder is None else folder
    if folder is None:
        return Checkpoint()
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a folder, or None; got {folder!r}.")
    if Path(folder).exists() and not Path(folder).is_dir():
        raise NotADirectoryError(f"checkpoint must be a folder, and {folder} is a file.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    settings = learner.get_params(deep=False)
    for name in ("checkpoint", "device", "n_jobs", "verbose"):
        settings.pop(name, None)
    last = getattr(learner, "metric_", None) if settings.get("warm_start") else None
    identity = joblib.hash([similearn.__version__, settings, last, *map(_digest, data)])
    return Checkpoint(Path(folder, f"{type(learner).__name__}-{identity}"))


def _digest(data: Any) -> Any:
    """A block at a time, between which Ctrl-C is noticed."""
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        return joblib.hash(data, coerce_mmap=True)
    return [joblib.hash(np.ascontiguousarray(data[rows])) for rows in row_blocks(*data.shape)]


class Checkpoint:
    """A context that removes its folder if the fit ends well. Without one, it keeps nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._written_at = folder, time.monotonic()
        self._recorded = self._read_answers()
        self._n_answers = self._n_bytes = 0
        self._unwritten: list[list[Array]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type | None, *details: Any) -> None:
        if error is not None:
            self._write_answers()
        elif self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def recall(self, question: str, at: Any, compute: Callable[[], Answer]) -> Answer:
        """`compute()`, a tuple of numbers and arrays; or what it gave here in an earlier run.

        If that run had another `question` or was `at` another point, as rounding on another
        processor can bring about, the rest of its answers are dropped.
        """
        if self._folder is None:
            return compute()
        size = np.linalg.norm(np.asarray(at, np.float64))
        if (found := next(self._recorded, None)) is not None:
            if found[0] == question and np.isclose(found[1], size, rtol=1e-7, atol=0):
                self._n_answers += 1
                return cast(Answer, tuple(map(_plain, found[2:])))
            self._recorded = iter(())
            for first, path in self._segments():
                if first >= self._n_answers:
                    path.unlink(missing_ok=True)
        answer = compute()
        self._unwritten.append([np.array(part) for part in (question, size, *answer)])
        self._n_answers += 1
        self._n_bytes += sum(part.nbytes for part in self._unwritten[-1])
        if self._is_due() or self._n_bytes > _MOST_UNWRITTEN_BYTES:
            self._write_answers()
        return answer

    def last_state(self) -> dict[str, Any] | None:
        """What an earlier run last wrote of those that it offered."""
        if self._folder is None or not (self._folder / _STATE).exists():
            return None
        arrays = _read(self._folder / _STATE)
        return {name: _plain(array) for name, array in arrays.items()} or None

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        """Write these numbers and arrays if a write is due."""
        if self._is_due():
            self._write(_STATE, state())

    def _is_due(self) -> bool:
        return self._folder is not None and time.monotonic() - self._written_at >= INTERVAL

    def _segments(self) -> list[tuple[int, Path]]:
        """Each file of answers is named by the number of its first."""
        paths = self._folder.glob("*.npz") if self._folder else ()
        return sorted((int(path.stem), path) for path in paths if path.stem.isdecimal())

    def _read_answers(self) -> Iterator[list[Array]]:
        number = 0
        for (first, path), (stop, _) in pairwise([*self._segments(), (2**62, Path())]):
            if first != number:
                return
            answers: dict[str, list[Array]] = {}
            for name, array in _read(path).items():
                answers.setdefault(name.partition("-")[0], []).append(array)
            kept = list(answers.values())[: stop - first]
            number += len(kept)
            yield from kept

    def _write_answers(self) -> None:
        if answers := self._unwritten:
            named = {f"{i}-{j}": a for i, parts in enumerate(answers) for j, a in enumerate(parts)}
            self._write(f"{self._n_answers - len(answers)}.npz", named)
            self._unwritten, self._n_bytes = [], 0

    def _write(self, name: str, arrays: dict[str, Any]) -> None:
        assert self._folder is not None
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_file(self._folder / name) as file:
            np.savez(file, **arrays)
        self._written_at = time.monotonic()


def _read(path: Path) -> dict[str, Array]:
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except Exception as error:  # A damaged archive fails in all sorts of ways.
        warn(f"The checkpoint {path} cannot be read ({error}), so its work is done again.")
        return {}


def _plain(array: Array) -> Any:
    return array if array.ndim else array.item()
