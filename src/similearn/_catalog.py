"""The list of learners."""

from dataclasses import dataclass

from .learners.adaptation.arct import ARCt
from .learners.adaptation.cdml import CDML
from .learners.adaptation.cross_domain_itml import CrossDomainITML
from .learners.adaptation.daml import DAML
from .learners.base import Description, MetricLearner
from .learners.classifiers.guo_ying import GuoYing
from .learners.classifiers.jsl import JSL
from .learners.classifiers.sllc import SLLC
from .learners.deep.ddml import DDML
from .learners.deep.deep_nca import DeepNCA
from .learners.deep.lsmd import LSMD
from .learners.graphs.neuhaus_bunke import NeuhausBunkeGraphEdit
from .learners.highdim.dual_random_projection import DualRandomProjection
from .learners.highdim.hdsl import HDSL
from .learners.highdim.low_rank_itml import LowRankITML
from .learners.histogram.chi2_lmnn import Chi2LMNN
from .learners.histogram.emdl import EMDL
from .learners.histogram.gml import GML
from .learners.histogram.lebanon import LebanonSimplex
from .learners.local.bregman_kmeans import BregmanKMeans
from .learners.local.metric_regression import LocalMetricRegression
from .learners.local.multi_metric_lmnn import MultiMetricLMNN
from .learners.local.plml import PLML
from .learners.local.rfd import RFD
from .learners.local.scml import SCML
from .learners.mahalanobis.boost_metric import BoostMetric
from .learners.mahalanobis.covariance import Covariance
from .learners.mahalanobis.dml_eig import DMLEig
from .learners.mahalanobis.dynamic_lmnn import DynamicLMNN
from .learners.mahalanobis.itml import ITML
from .learners.mahalanobis.knca import KNCA
from .learners.mahalanobis.ldm import LDM
from .learners.mahalanobis.ldml import LDML
from .learners.mahalanobis.lfda import LFDA
from .learners.mahalanobis.lmnn import LMNN
from .learners.mahalanobis.lsml import LSML
from .learners.mahalanobis.mcml import MCML
from .learners.mahalanobis.mlkr import MLKR
from .learners.mahalanobis.mmc import MMC
from .learners.mahalanobis.multiview_nrml import MultiviewNRML
from .learners.mahalanobis.nca import NCA
from .learners.mahalanobis.ncm import NCM
from .learners.mahalanobis.nrml import NRML
from .learners.mahalanobis.rca import RCA
from .learners.mahalanobis.regularized import RegularizedMahalanobis
from .learners.mahalanobis.regularized_pair import RegularizedPairMetric
from .learners.mahalanobis.rosales_fung import RosalesFung
from .learners.mahalanobis.schultz_joachims import SchultzJoachims
from .learners.mahalanobis.sdml import SDML
from .learners.mahalanobis.sml import SML
from .learners.mahalanobis.tagprop import TagProp
from .learners.multitask.gpml import GPML
from .learners.multitask.mlcs import MLCS
from .learners.multitask.multi_task_lmnn import MultiTaskLMNN
from .learners.multitask.tml import TML
from .learners.nonlinear.gblmnn import GBLMNN
from .learners.nonlinear.hdml import HDML
from .learners.nonlinear.kernel_metric import KernelMetric
from .learners.nonlinear.mknn import MkNN
from .learners.online.aroma import AROMA
from .learners.online.gcosla import GCosLA
from .learners.online.lego import LEGO
from .learners.online.loreta import LORETA
from .learners.online.oasis import OASIS
from .learners.online.pola import POLA
from .learners.online.rdml import RDML
from .learners.online.sila import SiLA
from .learners.online.stochastic import StochasticMetric
from .learners.ranking.mlr import MLR
from .learners.ranking.rank_based import RankBasedMetric
from .learners.ranking.warp import WARPMetric
from .learners.semisupervised.lrml import LRML
from .learners.semisupervised.mdml import MDML
from .learners.semisupervised.mpck_means import MPCKMeans
from .learners.sets.image_to_class import ImageToClass
from .learners.sets.kato_nagano import KatoNagano
from .learners.sets.mildml import MildML
from .learners.similarity.centroid_cosine import CentroidCosine
from .learners.similarity.csml import CSML
from .learners.similarity.low_rank_bilinear import LowRankBilinear
from .learners.similarity.query_adapter import QueryAdapter
from .learners.similarity.s2net import S2Net
from .learners.strings.bilenko_mooney import BilenkoMooney
from .learners.strings.edit_crf import EditCRF
from .learners.strings.gesl import GESL
from .learners.strings.oncina_sebban import OncinaSebban
from .learners.strings.ristad_yianilos import RistadYianilos
from .learners.strings.saigo import SaigoAlignment
from .learners.strings.state_machine import ConstrainedStateMachine
from .learners.timeseries.discriminative_matching import DiscriminativeMatching
from .learners.timeseries.learned_band import LearnedBandDTW
from .learners.timeseries.mltsa import MLTSA
from .learners.timeseries.weighted_dtw import WeightedDTW
from .learners.trees.bernard import BernardTreeEdit
from .learners.trees.boyer import BoyerTreeEdit
from .learners.trees.dalvi import DalviTreeEdit
from .learners.trees.emms import EmmsTreeEdit

_LEARNERS: tuple[type[MetricLearner], ...] = (
    LMNN,
    NCA,
    KNCA,
    MCML,
    MMC,
    DMLEig,
    ITML,
    SchultzJoachims,
    SML,
    RosalesFung,
    BoostMetric,
    RegularizedMahalanobis,
    LDML,
    NCM,
    DynamicLMNN,
    TagProp,
    NRML,
    MultiviewNRML,
    LDM,
    RegularizedPairMetric,
    SDML,
    LSML,
    LFDA,
    RCA,
    MLKR,
    Covariance,
    QueryAdapter,
    LowRankBilinear,
    CSML,
    S2Net,
    CentroidCosine,
    OASIS,
    AROMA,
    LORETA,
    SiLA,
    GCosLA,
    POLA,
    LEGO,
    RDML,
    StochasticMetric,
    HDSL,
    DualRandomProjection,
    LowRankITML,
    MultiMetricLMNN,
    GBLMNN,
    KernelMetric,
    PLML,
    SCML,
    BregmanKMeans,
    RFD,
    LocalMetricRegression,
    MkNN,
    HDML,
    LSMD,
    DeepNCA,
    DDML,
    MultiTaskLMNN,
    MLCS,
    GPML,
    TML,
    MLR,
    WARPMetric,
    RankBasedMetric,
    LRML,
    MDML,
    MPCKMeans,
    ARCt,
    CrossDomainITML,
    CDML,
    DAML,
    Chi2LMNN,
    GML,
    EMDL,
    LebanonSimplex,
    MildML,
    ImageToClass,
    KatoNagano,
    RistadYianilos,
    OncinaSebban,
    BilenkoMooney,
    ConstrainedStateMachine,
    EditCRF,
    GESL,
    SaigoAlignment,
    BernardTreeEdit,
    BoyerTreeEdit,
    DalviTreeEdit,
    EmmsTreeEdit,
    NeuhausBunkeGraphEdit,
    MLTSA,
    LearnedBandDTW,
    WeightedDTW,
    DiscriminativeMatching,
    JSL,
    SLLC,
    GuoYing,
)


@dataclass(frozen=True, kw_only=True)
class LearnerRecord(Description):
    """A learner's `name` and class `cls`, beside the fields of its `Description`."""

    name: str
    cls: type[MetricLearner]


def catalog() -> tuple[LearnerRecord, ...]:
    """One record for each learner.

    Examples
    --------
    >>> "ITML" in [record.name for record in catalog() if "pairs" in record.supervision]
    True
    """
    return tuple(
        LearnerRecord(name=cls.__name__, cls=cls, **vars(cls.description)) for cls in _LEARNERS
    )
