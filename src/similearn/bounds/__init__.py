"""Generalisation guarantees: what a model's risk on new data can be, at most.

`certify` bounds any model from held-out items. The other functions bound one learner each from its
training sample. All return a `Certificate`. Each theorem is also a class of its constants, for
planning without a model.
"""

from .certificate import Certificate
from .classifier_bounds import jsl, rademacher, similarity_classifier, sllc
from .classifier_theorems import JSLBound, LandmarkBound, SLLCBound
from .good_similarity import Goodness, goodness, landmark_count
from .held_out import certify
from .held_out_theorems import ClopperPearsonBound, HeldOutBound
from .hinge_loss import HingeLoss
from .metric_bounds import pseudo_robustness, robustness, stability, uniform
from .partition_theorems import PseudoRobustnessBound, RobustnessBound
from .rademacher_average import RademacherBound
from .theorem import Theorem
from .tuple_theorems import StabilityBound, UniformBound

__all__ = [
    "Certificate",
    "ClopperPearsonBound",
    "Goodness",
    "HeldOutBound",
    "HingeLoss",
    "JSLBound",
    "LandmarkBound",
    "PseudoRobustnessBound",
    "RademacherBound",
    "RobustnessBound",
    "SLLCBound",
    "StabilityBound",
    "Theorem",
    "UniformBound",
    "certify",
    "goodness",
    "jsl",
    "landmark_count",
    "pseudo_robustness",
    "rademacher",
    "robustness",
    "similarity_classifier",
    "sllc",
    "stability",
    "uniform",
]
