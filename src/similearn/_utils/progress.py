"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Called once a step, with a short note on where the work stands.
Report = Callable[[str], None]


@contextmanager
def progress_bar(title: str, total: int, *, show: bool) -> Iterator[Report]:
    """`total` is the most steps there can be; work that ends sooner fills the bar."""
    if not show:
        yield lambda note: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn(), "{task.fields[note]}")
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda note: bar.update(task, advance=1, note=note)
        bar.update(task, completed=total)
