# The public names. `__init__.py` loads each from here when it is first used.
from ._baselines.counts import CodeCounts as CodeCounts
from ._baselines.counts import HistoryLength as HistoryLength
from ._baselines.rivals import DiffusionAutoencoder as DiffusionAutoencoder
from ._baselines.rivals import DisentangledGuidance as DisentangledGuidance
from ._baselines.rivals import FixedVectors as FixedVectors
from ._baselines.self_supervised import BertEncoder as BertEncoder
from ._baselines.self_supervised import TabularEncoder as TabularEncoder
from ._datasets.covariates import read_covariates as read_covariates
from ._datasets.public import load_dataset as load_dataset
from ._datasets.simulated import simulate_circles as simulate_circles
from ._datasets.simulated import simulate_events as simulate_events
from ._encoder.estimator import CycleEncoder as CycleEncoder
from ._evaluation.histories import HistoryReport as HistoryReport
from ._evaluation.histories import evaluate_histories as evaluate_histories
from ._evaluation.prediction import evaluate as evaluate
from ._evaluation.reports import Report as Report
from ._evaluation.tables import TableReport as TableReport
from ._evaluation.tables import evaluate_table as evaluate_table
from ._evaluation.tables import without_near_copies as without_near_copies
from ._events.cohorts import build_cohort as build_cohort
from ._events.reading import read_events as read_events
from ._events.reading import stream_events as stream_events
from ._generation.estimator import HistoryGenerator as HistoryGenerator
from ._generation.estimator import SyntheticHistories as SyntheticHistories
from ._risk.estimator import CohortClassifier as CohortClassifier
from ._risk.estimator import CohortTransformer as CohortTransformer
from ._risk.estimator import RiskModel as RiskModel
from ._risk.estimator import SubjectKFold as SubjectKFold
from ._studies.running import reproduce as reproduce
from ._synthesizer.estimator import CoDi as CoDi
from ._tables.cells import read_table as read_table
from ._training.devices import single_process as single_process
from .errors import CollapseError as CollapseError
from .errors import InputError as InputError
from .errors import TrainingError as TrainingError

__all__: list[str]
__version__: str
