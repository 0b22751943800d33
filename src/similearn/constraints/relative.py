"""Constraints that compare one pair with another."""

from .base import Constraints


class Triplets(Constraints):
    """Rows (anchor, near, far) of X: the anchor is closer to `near` than to `far`.

    Parameters
    ----------
    indices : array of shape (m, 3)
        Row numbers. The anchor is the query of both pairs.
    n_samples : int
        The number of rows of X.
    weights : array of shape (m,), optional
        How much each triplet counts; ones by default.
    """

    kind = "triplets"
    arity = 3


class Quadruplets(Constraints):
    """Rows (a, b, c, d) of X: the pair (a, b) is closer than the pair (c, d).

    Parameters
    ----------
    indices : array of shape (m, 4)
        Row numbers.
    n_samples : int
        The number of rows of X.
    weights : array of shape (m,), optional
        How much each quadruplet counts; ones by default.
    """

    kind = "quadruplets"
    arity = 4
