"""Arrays to and from a device, and what its matrix products can be trusted with."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from similearn._utils.memory import BLOCK_ENTRIES, slices
from similearn._utils.progress import inner_step
from similearn._utils.typing import Array

#: Values in a block on a GPU. The temporaries of one take up to 2 GB.
_GPU_BLOCK = 2**25


def to_device(array: Array, device: Any, dtype: Any = None) -> Any:
    return torch.from_numpy(np.array(array, dtype, order="C")).to(device)


def to_host(tensor: Any) -> Array:
    return tensor.detach().cpu().numpy()


def blocks(n_rows: int, row_width: int, device: Any) -> Iterator[slice]:
    """Slices of rows whose values, `row_width` to a row, the device holds at once."""
    entries = BLOCK_ENTRIES if device.type == "cpu" else _GPU_BLOCK
    for rows in slices(n_rows, entries // max(1, row_width)):
        inner_step()
        yield rows


def product_error(device: Any) -> float:
    """The relative rounding of a float32 product. It is measured, since TF32 may be turned on."""
    values = np.random.default_rng(0).uniform(1, 2, (256, 256)).astype(np.float32)
    copied = to_device(values, device) @ torch.eye(256, device=device, dtype=torch.float32)
    return float(max(np.finfo(np.float32).eps, 2 * abs(to_host(copied) / values - 1).max()))


def precise_enough(points: Array, device: Any, allowed: float) -> Any:
    """float32, unless that is less than `points` have or its products miss a d² by `allowed`."""
    longest = float(np.einsum("ij,ij->i", points, points).max())
    suffices = points.dtype == np.float32 and longest * product_error(device) < allowed
    return np.float32 if suffices else np.float64
