"""Distances and similarities: the metric object, and the fixed metrics of the book's 2.2."""

from .base import Metric
from .binary import PackedHamming, SignMap
from .bounded import Bounded
from .bregman import BregmanDistance
from .earth_movers import EarthMovers
from .forest import ForestDistance
from .function import FunctionMetric
from .graphs.edit_distance import GraphEditDistance
from .graphs.mixture import MixtureGraphDistance
from .histogram import ChiSquared, SimplexMap
from .inner_product import Bilinear, Cosine, LinearKernel, PolynomialKernel
from .kernel_pca import KernelPCAMap
from .kernel_sum import KernelSum
from .local import LocalMahalanobis, NearestMap
from .mahalanobis import Euclidean, Mahalanobis
from .mapped import Mapped
from .mapping import NodeMapping
from .mapping_distance import MappingDistance
from .maps import BallMap, ColumnMap, FlatMap, SphereMap
from .matrices import DiagonalPlusLowRank
from .minkowski import Minkowski
from .multiview import MultiviewMahalanobis
from .network import NetworkMap
from .quadratic import QuadraticSimilarity
from .rbf import RBFKernel
from .series.dtw import DTW, ClassBandDTW
from .series.linked import LinkedDistance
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
from .trees.edit_distance import Selkow, ZhangShasha
from .trees.stochastic import StochasticSelkow, StochasticZhangShasha

__all__ = [
    "DTW",
    "Alignment",
    "BallMap",
    "Bilinear",
    "Bounded",
    "BregmanDistance",
    "ChiSquared",
    "ClassBandDTW",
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
    "GraphEditDistance",
    "Hamming",
    "KernelPCAMap",
    "KernelSum",
    "Levenshtein",
    "LinearKernel",
    "LinkedDistance",
    "LocalAlignmentKernel",
    "LocalMahalanobis",
    "Mahalanobis",
    "Mapped",
    "MappingDistance",
    "Metric",
    "Minkowski",
    "MismatchKernel",
    "MixtureGraphDistance",
    "MultiviewMahalanobis",
    "NearestMap",
    "NeedlemanWunsch",
    "NetworkMap",
    "NodeMapping",
    "PackedHamming",
    "PolynomialKernel",
    "QuadraticSimilarity",
    "RBFKernel",
    "ScriptDistance",
    "Selkow",
    "SignMap",
    "SimplexMap",
    "SmithWaterman",
    "SpectrumKernel",
    "SphereMap",
    "StochasticEditDistance",
    "StochasticSelkow",
    "StochasticZhangShasha",
    "SubsequenceKernel",
    "TorchMap",
    "TreeMap",
    "ZhangShasha",
]
