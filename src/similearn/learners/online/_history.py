"""The running total of an online learner's losses, in bounded memory."""

import numpy as np

from similearn._utils.typing import Array

MAX_POINTS = 10_000


def extend_history(steps: Array, totals: Array, losses: Array) -> tuple[Array, Array]:
    """The step numbers and totals, after more steps with these losses.

    They are kept at the last step and at every multiple of the smallest power of two that leaves
    no more than `MAX_POINTS`, so they do not depend on how the stream was cut.
    """
    first, before = (int(steps[-1]), totals[-1]) if len(steps) else (0, 0.0)
    last = first + len(losses)
    stride = 1 << ((last - 1) // MAX_POINTS).bit_length()
    added = np.r_[np.arange((first // stride + 1) * stride, last, stride), last]
    kept = steps % stride == 0
    return np.r_[steps[kept], added], np.r_[
        totals[kept], before + losses.cumsum()[added - first - 1]
    ]
