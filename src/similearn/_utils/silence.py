"""Ignoring other libraries' warnings, safely beside other threads.

`warnings.catch_warnings` swaps the process's list of filters. Two threads can swap it back in the
wrong order, and leave every warning ignored for good.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _InOneThread:
    """Stands where a filter has its pattern for the message."""

    def __init__(self, start: str) -> None:
        self.start = start
        self.thread: int | None = threading.get_ident()

    def match(self, message: str) -> bool:
        return self.thread == threading.get_ident() and message.startswith(self.start)


@contextmanager
def ignoring_warnings(start: str = "") -> Iterator[None]:
    """Those of this thread whose message has this `start`."""
    filters: Any = warnings.filters
    filters.insert(0, entry := ("ignore", pattern := _InOneThread(start), Warning, None, 0))
    try:
        yield
    finally:
        pattern.thread = None  # Someone's copy of the list may outlive this one.
        with suppress(ValueError):
            filters.remove(entry)
