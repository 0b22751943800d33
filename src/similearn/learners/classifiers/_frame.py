"""Bringing items into the unit ball, where the theory of good similarities is stated."""

from typing import Any

import numpy as np

from similearn._utils.typing import Items, Matrix
from similearn._utils.validation import check_real, is_auto
from similearn.learners._maps import standardiser
from similearn.learners.base import warn_of_clipping
from similearn.metrics import BallMap, Mapped, Metric
from similearn.metrics.mapped import apply_maps
from similearn.metrics.maps import FeatureMap, row_lengths

_CONSTANT = 0.5
# Without outliers, the longest row is at most about this many times the median.
_USUAL_REACH = 3


class Frame:
    """The maps fitted so far, and the training items as they come out of them.

    A declared `radius` turns off all scaling from the sample. `read_off_sample` names what was
    taken from it, which a guarantee cannot allow for.
    """

    def __init__(self, items: Items, scale: str | None, radius: Any) -> None:
        self.points, self._scale = items, scale
        self._radius = None if radius is None else check_real(radius, "radius", closed="neither")
        self._adapts = scale == "auto" and radius is None
        self.maps: list[FeatureMap] = []
        self.read_off_sample: list[str] = []
        #: Below 1 where a few long rows have squeezed the rest: by how much, in their squares.
        self.squeeze = 1.0

    def add(self, step: FeatureMap, read_off_sample: str | None = None) -> None:
        self.points = step.transform(self.points)
        self.maps.append(step)
        self.read_off_sample += [read_off_sample] if read_off_sample else []

    def standardise(self) -> None:
        columns = standardiser(self.points)  # It also refuses rows that are all equal.
        if self._adapts:
            self.add(columns, "the columns' means and deviations")

    def enclose(self, constant: Any) -> None:
        """Map into the unit ball, unless scale=None with no radius asks for X as it is."""
        if is_auto(constant, "constant"):
            constant = _CONSTANT if self._scale == "auto" else 0.0
        lengths, radius = row_lengths(self.points), self._radius
        if self._adapts:
            radius = float(lengths.max())
            self.squeeze = float(np.clip(_USUAL_REACH * np.median(lengths) / radius, 1e-3, 1)) ** 2
        elif radius is not None:
            warn_of_clipping(lengths, radius)
        ball = BallMap(radius, unit=radius or 1.0, constant=constant)
        self.add(ball, "the radius" if self._radius is None else None)

    def transform(self, items: Items) -> Matrix:
        return apply_maps(self.maps, items)

    def around(self, metric: Metric) -> Mapped:
        """A metric on the points, as one on the items."""
        return Mapped(self.maps, metric)
