"""The dense work on a GPU. Importing any module here but this one loads PyTorch."""

import functools
import os
from typing import Any

from similearn._utils.extras import import_extra


def accelerator(name: Any) -> Any:
    """The PyTorch device to work on; None for "cpu", where the compiled kernels are faster.

    "cpu:0" is PyTorch's own CPU device, which runs the code that a GPU would.
    """
    return None if str(name) == "cpu" else check_device(name)


def check_device(name: Any) -> Any:
    torch = import_extra("torch", "torch", f"device={name!r}")
    _guard_forks(torch)
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # PyTorch raises all sorts, AssertionError among them.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(f"device={name!r} cannot be used here: {cause}. Use 'cpu'.") from None
    return device


@functools.cache
def _guard_forks(torch: Any) -> None:
    """PyTorch's OpenMP threads do not survive a fork, and a child would wait for them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
