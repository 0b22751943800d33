"""What a metric is used for. Each task takes a learner or a metric object."""

from .auto import AutoMetric, PlainMetric
from .clustering import MetricClustering
from .landmarks import LandmarkTransformer
from .matching import RecordMatcher
from .neighbor_search import NeighborSearch
from .neighbors import NeighborsClassifier, NeighborsRegressor
from .similarity_classifier import SimilarityClassifier
from .verifier import PairVerifier

__all__ = [
    "AutoMetric",
    "LandmarkTransformer",
    "MetricClustering",
    "NeighborSearch",
    "NeighborsClassifier",
    "NeighborsRegressor",
    "PairVerifier",
    "PlainMetric",
    "RecordMatcher",
    "SimilarityClassifier",
]
