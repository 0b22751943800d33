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
    with _bar(title, total, show=show) as draw:

        def report(note: str, value: float | None = None, /) -> None:
            draw(note, value)
            _tell(note, value)

        yield report


@contextmanager
def _bar(title: str, total: int, *, show: bool) -> Iterator[Watcher]:
    if not show:
        yield lambda note, value: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    notes = TextColumn("{task.fields[note]}", markup=False)
    columns = ("{task.description}", BarColumn(), TimeElapsedColumn(), notes)
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, note="")

        def draw(note: str, value: float | None) -> None:
            if note:
                bar.update(task, advance=1, note=note if value is None else f"{note} {value:.6g}")

        yield draw
        bar.update(task, completed=total)


@contextmanager
def following(title: str, total: int, *, show: bool) -> Iterator[None]:
    """A bar of its own title, for the steps of work that shows none."""
    with _bar(title, total, show=show) as draw, watching(draw):
        yield
