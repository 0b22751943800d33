"""The memory guard, and blocks of bounded size."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .typing import Array

LIMIT_VARIABLE = "SIMILEARN_MEMORY_LIMIT"
#: Entries in a block of values that is computed and reduced at once (16 MB of float64).
BLOCK_ENTRIES = 2**21
#: Cells of a dynamic programme between two returns to Python, where Ctrl-C is noticed.
CELLS_PER_CALL = 20_000_000


@functools.cache
def _machine_memory() -> int:
    total = 16 * 2**30  # Assumed where the system does not say.
    with contextlib.suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for container_limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            total = min(total, int(Path("/sys/fs/cgroup", container_limit).read_text()))
    return total


def memory_limit() -> int:
    """The most bytes that one job may ask for: half the machine's, unless the user says."""
    setting = os.environ.get(LIMIT_VARIABLE)
    if not setting:
        return _machine_memory() // 2
    try:
        return int(float(setting))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{LIMIT_VARIABLE} must be a number of bytes, such as 8e9; got {setting!r}."
        ) from None


def format_bytes(n_bytes: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= size:
            return f"{n_bytes / size:.1f} {unit}"
    return f"{n_bytes:.0f} bytes"


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Refuse a job before it starts, rather than let the system kill the process."""
    if n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {format_bytes(n_bytes)}, over the limit of {format_bytes(limit)}. "
            f"{cure}, or raise the limit with {LIMIT_VARIABLE}."
        )


def slices(length: int, step: int) -> Iterator[slice]:
    """Consecutive slices that cover range(length)."""
    step = max(1, step)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def row_blocks(n_rows: int, row_width: int) -> Iterator[slice]:
    """Slices of rows whose values, `row_width` to a row, fill at most one block."""
    return slices(n_rows, BLOCK_ENTRIES // max(1, row_width))


def cut_by_work(work: Array, most: float = CELLS_PER_CALL) -> Iterator[slice]:
    """Consecutive slices, each with about `most` of the work, and at least one entry."""
    if 0 < work.sum() <= most:
        return iter([slice(0, len(work))])
    firsts = np.unique((np.cumsum(work) - work) // most, return_index=True)[1].tolist()
    return map(slice, firsts, [*firsts[1:], len(work)])
