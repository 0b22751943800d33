"""Ruling out references by float32 products, so that few are left to measure exactly."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from similearn._utils.typing import Array

from .tensors import blocks, product_error, to_device, to_host


def contenders(
    queries: Array, references: Array, k: int, *, by_distance: bool, device: Any
) -> Iterator[tuple[slice, Array, Array]]:
    """Blocks of queries, each with the pairs (query, reference) that may be among its k best.

    The best are at the least Euclidean distance, or else have the greatest inner product. A pair is
    left out only if k others beat it whatever the rounding.
    """
    # Neither order changes under a shift or a scaling of the references.
    sample = references[:: -(-len(references) // 1024)]
    centre = np.median(sample, axis=0)
    unit = np.median(np.linalg.norm(sample - centre, axis=1)) or 1.0
    if by_distance:
        queries = (queries - centre) / unit
    else:
        queries = queries / np.maximum(np.linalg.norm(queries, axis=1, keepdims=True), 1e-300)
    with np.errstate(over="ignore"):  # An infinite entry gives NaN, which rules nothing out.
        theirs = to_device((references - centre) / unit, device, np.float32)
        ours = to_device(queries, device, np.float32)
    error = 8 * product_error(device) + references.shape[1] * np.finfo(np.float32).eps
    norms = theirs.square().sum(dim=1)
    for rows in blocks(len(queries), len(references), device):
        highest = torch.addmm((by_distance + error) * norms, ours[rows], theirs.T, alpha=-2)
        limit = highest.topk(k, largest=False).values[:, -1]
        limit += 2 * error * ours[rows].square().sum(dim=1) + 1e-30
        pairs = to_host((~(highest.sub_(2 * error * norms) > limit[:, None])).nonzero())
        yield rows, pairs[:, 0] + rows.start, pairs[:, 1]
