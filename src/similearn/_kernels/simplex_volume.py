"""The coefficients of Π (1 - uᵢ z)^(-3/2), which normalise Lebanon's likelihood."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import kernel

_NEGLIGIBLE, _HUGE = 1e-20, 1e200


@kernel
def log_coefficient(u: Array, sums: Array, coefficients: Array, slopes: Array) -> float:
    """log c_k for k = len(`coefficients`) - 1; `slopes` gets its derivatives in each log uᵢ.

    Every u is below 1. `sums`, as long as `coefficients`, comes zeroed.
    """
    k, depth = len(coefficients) - 1, 1
    for value in u:
        power, j = value, 1
        while j <= k and power > _NEGLIGIBLE:
            sums[j] += power
            power, j = power * value, j + 1
        depth = max(depth, j - 1)

    coefficients[0], log_scale = 1.0, 0.0
    for m in range(1, k + 1):
        total = 0.0
        for j in range(1, min(m, depth) + 1):
            total += sums[j] * coefficients[m - j]
        coefficients[m] = 1.5 * total / m
        if coefficients[m] > _HUGE:
            log_scale += np.log(_HUGE)
            for j in range(m + 1):
                coefficients[j] = coefficients[j] / _HUGE if coefficients[j] > 1e-50 else 0.0

    for i in range(len(u)):
        total, power, j = 0.0, u[i], 1
        while j <= k and (j == 1 or power > _NEGLIGIBLE):
            total += power * coefficients[k - j]
            power, j = power * u[i], j + 1
        slopes[i] = 1.5 * total / coefficients[k]
    return log_scale + np.log(coefficients[k])
