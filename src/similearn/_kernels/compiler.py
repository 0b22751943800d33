"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _digest_of_shared_code() -> str:
    folder = files(__package__)
    names = ("compiler.py", "heaps.py", "rows.py", "simd.py", "tiles.py", "strings/slots.py")
    return hashlib.sha256(b"".join((folder / n).read_bytes() for n in names)).hexdigest()[:8]


_DIGEST = _digest_of_shared_code()


def kernel(function: Function) -> Function:
    """Compile at first call, without the GIL, and keep the machine code on disk."""
    # Numba's cache watches only the kernel's own file. Cache entries are named after the
    # function, so this makes a change to the shared helpers miss the cache too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        compiled = numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # No folder can be written to: compile in each process.
        compiled = numba.njit(function, nogil=True, error_model="numpy")
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call; it is inlined into them."""
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True))
