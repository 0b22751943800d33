"""Supervision as tuples of row numbers, and the items that they index."""

from .base import Constraints
from .pairs import Pairs
from .relative import Quadruplets, Triplets
from .stacking import stack_pairs, stack_triplets
from .two_sided import TwoSided

__all__ = [
    "Constraints",
    "Pairs",
    "Quadruplets",
    "Triplets",
    "TwoSided",
    "stack_pairs",
    "stack_triplets",
]
