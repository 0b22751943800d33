"""Distances and similarities: the metric object, and the fixed metrics of the book's 2.2."""

from .base import Metric
from .binary import PackedHamming, SignMap
from .bounded import Bounded
from .bregman import BregmanDistance
from .earth_movers import EarthMovers
from .forest import ForestDistance
from .function import FunctionMetric
from .histogram import ChiSquared, SimplexMap
from .inner_product import Bilinear, Cosine, LinearKernel, PolynomialKernel
from .kernel_pca import KernelPCAMap
from .kernel_sum import KernelSum
from .local import LocalMahalanobis, NearestMap
from .mahalanobis import Euclidean, Mahalanobis
from .mapped import Mapped
from .maps import BallMap, ColumnMap, FlatMap, SphereMap
from .matrices import DiagonalPlusLowRank
from .minkowski import Minkowski
from .multiview import MultiviewMahalanobis
from .network import NetworkMap
from .quadratic import QuadraticSimilarity
from .rbf import RBFKernel
from .strings.affine import NeedlemanWunsch, SmithWaterman
from .strings.alignment import Alignment, Edit
from .strings.edit_distance import EditDistance
from .strings.kernels import EditKernel, MismatchKernel, SpectrumKernel, SubsequenceKernel
from .strings.local_kernel import LocalAlignmentKernel
from .strings.log_odds import EditLogOdds
from .strings.script import ScriptDistance
from .strings.stochastic import StochasticEditDistance
from .strings.unit_cost import Hamming, Levenshtein
from .torch_map import TorchMap
from .tree_map import TreeMap

__all__ = [
    "Alignment",
    "BallMap",
    "Bilinear",
    "Bounded",
    "BregmanDistance",
    "ChiSquared",
    "ColumnMap",
    "Cosine",
    "DiagonalPlusLowRank",
    "EarthMovers",
    "Edit",
    "EditDistance",
    "EditKernel",
    "EditLogOdds",
    "Euclidean",
    "FlatMap",
    "ForestDistance",
    "FunctionMetric",
    "Hamming",
    "KernelPCAMap",
    "KernelSum",
    "Levenshtein",
    "LinearKernel",
    "LocalAlignmentKernel",
    "LocalMahalanobis",
    "Mahalanobis",
    "Mapped",
    "Metric",
    "Minkowski",
    "MismatchKernel",
    "MultiviewMahalanobis",
    "NearestMap",
    "NeedlemanWunsch",
    "NetworkMap",
    "PackedHamming",
    "PolynomialKernel",
    "QuadraticSimilarity",
    "RBFKernel",
    "ScriptDistance",
    "SignMap",
    "SimplexMap",
    "SmithWaterman",
    "SpectrumKernel",
    "SphereMap",
    "StochasticEditDistance",
    "SubsequenceKernel",
    "TorchMap",
    "TreeMap",
]
