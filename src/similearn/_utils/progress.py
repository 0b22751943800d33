"""Following a long job: a progress bar on standard error, and watchers that may stop it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeAlias


class Report(Protocol):
    """Called once a step, with a short note on where the work stands, and the value it names."""

    def __call__(self, note: str, value: float | None = None, /) -> None: ...


Watcher: TypeAlias = Callable[[str, float | None], None]
_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Tell `watcher` of each step that this thread takes. It stops the work by raising."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def _tell(note: str, value: float | None = None) -> None:
    for watcher in _watchers.get():
        watcher(note, value)


def inner_step(note: str = "", value: float | None = None, /) -> None:
    """The `Report` of work that is no step of the job itself. A watcher can still stop it."""
    _tell("")


@contextmanager
def progress_bar(title: str, total: int, *, show: bool) -> Iterator[Report]:
    """`total` is the most steps there can be; work that ends sooner fills the bar."""
    if not show:
        yield _tell
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    notes = TextColumn("{task.fields[note]}", markup=False)
    columns = ("{task.description}", BarColumn(), TimeElapsedColumn(), notes)
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, note="")

        def report(note: str, value: float | None = None, /) -> None:
            bar.update(task, advance=1, note=note if value is None else f"{note} {value:.6g}")
            _tell(note, value)

        yield report
        bar.update(task, completed=total)
