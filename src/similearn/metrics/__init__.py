"""Distances and similarities: the metric object, and the fixed metrics of the book's 2.2."""

from .base import Metric
from .bounded import Bounded
from .function import FunctionMetric
from .histogram import ChiSquared
from .inner_product import Bilinear, Cosine, LinearKernel, PolynomialKernel
from .kernel_pca import KernelPCAMap
from .mahalanobis import Euclidean, Mahalanobis
from .mapped import Mapped
from .maps import BallMap, ColumnMap, SphereMap
from .matrices import DiagonalPlusLowRank
from .minkowski import Minkowski
from .multiview import MultiviewMahalanobis
from .quadratic import QuadraticSimilarity
from .rbf import RBFKernel
from .strings.alignment import Alignment
from .strings.unit_cost import Hamming, Levenshtein

__all__ = [
    "Alignment",
    "BallMap",
    "Bilinear",
    "Bounded",
    "ChiSquared",
    "ColumnMap",
    "Cosine",
    "DiagonalPlusLowRank",
    "Euclidean",
    "FunctionMetric",
    "Hamming",
    "KernelPCAMap",
    "Levenshtein",
    "LinearKernel",
    "Mahalanobis",
    "Mapped",
    "Metric",
    "Minkowski",
    "MultiviewMahalanobis",
    "PolynomialKernel",
    "QuadraticSimilarity",
    "RBFKernel",
    "SphereMap",
]
