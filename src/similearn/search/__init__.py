"""Finding close items, and making constraints from labels."""

from .conversion import as_constraints
from .index import ReferenceIndex
from .mining import mine_pairs, mine_triplets
from .sampling import sample_pairs, sample_quadruplets, sample_triplets
from .streaming import stream_pairs
from .top import top_k

__all__ = [
    "ReferenceIndex",
    "as_constraints",
    "mine_pairs",
    "mine_triplets",
    "sample_pairs",
    "sample_quadruplets",
    "sample_triplets",
    "stream_pairs",
    "top_k",
]
