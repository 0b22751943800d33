"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _digest_of_shared_code() -> str:
    folder = files(__package__)
    names: tuple[str, ...] = ("compiler.py", "heaps.py", "rows.py", "simd.py", "tiles.py")
    names += ("strings/lane_rows.py", "strings/slots.py", "trees/layout.py", "trees/semiring.py")
    names += ("graphs/assignment.py", "graphs/bound.py", "graphs/exact.py", "graphs/problem.py")
    names += ("series/lanes.py",)
    return hashlib.sha256(b"".join((folder / n).read_bytes() for n in names)).hexdigest()[:8]


_DIGEST = _digest_of_shared_code()
# Kernels allocate nothing, so they can do without counting references to their arrays.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile at first call, without the GIL, and keep the machine code on disk."""
    # Numba's cache watches only the kernel's own file. Cache entries are named after the
    # function, so this makes a change to the shared helpers miss the cache too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        compiled = numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # No folder can be written to: compile in each process.
        compiled = numba.njit(function, nogil=True, **_OPTIONS)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call; it is inlined into them."""
    return cast(Function, numba.njit(function, forceinline=True, **_OPTIONS))


def view_helper(function: Function) -> Function:
    """A `helper` that returns slices of arrays, which it can only do as part of its caller."""
    return cast(Function, numba.njit(function, inline="always", **_OPTIONS))
