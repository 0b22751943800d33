"""Distances and similarities: the metric object, and the fixed metrics of the book's 2.2."""

from .bags import ClosestPair, NearestDescriptors
from .base import Metric
from .binary import PackedHamming, SignMap
from .bounded import Bounded
from .bregman import BregmanDistance
from .class_cosine import ClassCosine
from .divergences import BregmanDivergence, KullbackLeibler
from .earth_movers import EarthMovers
from .forest import ForestDistance
from .function import FunctionMetric
from .geodesic import FisherGeodesic
from .graphs.edit_distance import GraphEditDistance
from .graphs.mixture import MixtureGraphDistance
from .histogram import ChiSquared, SimplexMap
from .inner_product import Bilinear, Cosine, LinearKernel, PolynomialKernel
from .kernel_pca import KernelPCAMap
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
from .regional import RegionalMahalanobis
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
from .sums import DistanceSum, KernelSum
from .superposition import WeightedRMSD
from .torch_map import TorchMap
from .tree_map import TreeMap
from .trees.edit_distance import Selkow, ZhangShasha
from .trees.stochastic import StochasticSelkow, StochasticZhangShasha
from .votes import VoteMap

__all__ = [
    "DTW",
    "Alignment",
    "BallMap",
    "Bilinear",
    "Bounded",
    "BregmanDistance",
    "BregmanDivergence",
    "ChiSquared",
    "ClassBandDTW",
    "ClassCosine",
    "ClosestPair",
    "ColumnMap",
    "Cosine",
    "DiagonalPlusLowRank",
    "DistanceSum",
    "EarthMovers",
    "Edit",
    "EditDistance",
    "EditKernel",
    "EditLogOdds",
    "Euclidean",
    "FisherGeodesic",
    "FlatMap",
    "ForestDistance",
    "FunctionMetric",
    "GraphEditDistance",
    "Hamming",
    "KernelPCAMap",
    "KernelSum",
    "KullbackLeibler",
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
    "NearestDescriptors",
    "NearestMap",
    "NeedlemanWunsch",
    "NetworkMap",
    "NodeMapping",
    "PackedHamming",
    "PolynomialKernel",
    "QuadraticSimilarity",
    "RBFKernel",
    "RegionalMahalanobis",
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
    "VoteMap",
    "WeightedRMSD",
    "ZhangShasha",
]
