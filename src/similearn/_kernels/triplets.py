"""The hinge over listed triplets, in one pass."""

from numpy import uintp

from similearn._utils.typing import Array

from .compiler import kernel


@kernel
def dual_hinge_of_triplets(
    values: Array, ends: Array, weights: Array, duals: Array, width: float, pulls: Array
) -> float:
    """The weighted sum of `DualHinge` at 1 + values[near] - values[far].

    `ends` holds each triplet's near and far pair in turn. The derivatives in the values are added
    to `pulls`.
    """
    total, steepness = 0.0, 1 / width
    for triplet in range(len(weights)):
        near, far = uintp(ends[2 * triplet]), uintp(ends[2 * triplet + 1])
        excess = 1.0 + values[near] - values[far]
        # Most triplets are met with room to spare, and the sums below cost more than this test.
        if excess <= 0.0 and duals[triplet] == 0.0:
            continue
        slope = min(max(duals[triplet] + excess * steepness, 0.0), 1.0)
        total += weights[triplet] * (slope * excess - width / 2 * (slope - duals[triplet]) ** 2)
        pulls[near] += weights[triplet] * slope
        pulls[far] -= weights[triplet] * slope
    return total
