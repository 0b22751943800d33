"""Reweighting the links from each step of one series to the steps of several others."""

from similearn._kernels.compiler import helper, kernel
from similearn._utils.typing import Array

_HALVINGS = 4


@helper
def _residual(x: Array, values: Array, weights: Array, n_links: int, out: Array) -> float:
    """x less the weighted mean of the linked values, and its squared length."""
    square = 0.0
    for channel in range(len(x)):
        mean = 0.0
        for link in range(n_links):
            mean += weights[link] * values[channel, link]
        out[channel] = x[channel] - mean
        square += out[channel] ** 2
    return square


@helper
def _harms(
    x: Array, values: Array, weights: Array, n_links: int, residual: Array, square: float,
    sign: float, out: Array,
) -> float:  # fmt: skip
    """For each unit of a link's weight, how much `sign` × V would fall without it; and the most."""
    out[:n_links] = 0.0
    for channel in range(len(x)):
        for link in range(n_links):
            without = residual[channel] - weights[link] * (x[channel] - values[channel, link])
            out[link] += without**2
    most = 0.0
    for link in range(n_links):
        weight = weights[link]
        is_open = 1e-9 < weight < 1 - 1e-9
        out[link] = (
            max(sign * (square - out[link] / (1 - weight) ** 2) / weight, 0) if is_open else 0
        )
        most = max(most, out[link])
    return most


@kernel
def reweight(
    x: Array, partners: Array, links: Array, sign: float, n_steps: int, rate: float, values: Array,
    rows: Array, residual: Array,
) -> float:  # fmt: skip
    """Lower `sign` × V, where V is the sum of the steps' squared residuals. Returns V.

    `links[i, k]` is the weight from step i to step i + k - radius of the partners. Each partner
    starts with an equal share of it, and the shares are summed again at the end.
    """
    radius, length, total = links.shape[1] // 2, len(x), 0.0
    weights, trial, harms = rows[0], rows[1], rows[2]
    for i in range(length):
        first, width = max(0, i - radius), min(length, i + radius + 1) - max(0, i - radius)
        n_links, own = len(partners) * width, links[i, first - i + radius :]
        for link in range(n_links):
            weights[link] = own[link % width] / len(partners)
            for channel in range(x.shape[1]):
                values[channel, link] = partners[link // width, first + link % width, channel]
        square = _residual(x[i], values, weights, n_links, residual)
        for _ in range(n_steps):
            most = _harms(x[i], values, weights, n_links, residual, square, sign, harms)
            cut, accepted = rate / most, False
            for _ in range(_HALVINGS if most > 0 else 0):
                kept = 0.0
                for link in range(n_links):
                    trial[link] = weights[link] * (1 - cut * harms[link])
                    kept += trial[link]
                for link in range(n_links):
                    trial[link] /= kept
                moved = _residual(x[i], values, trial, n_links, residual)
                accepted, cut = sign * moved < sign * square, cut / 2
                if accepted:
                    square, weights, trial = moved, trial, weights
                    break
            if not accepted:
                break
        own[:width] = 0.0
        for link in range(n_links):
            own[link % width] += weights[link]
        total += square
    return total
