from . import datasets as datasets
from .data.errors import InputError as InputError
from .data.errors import ShiftError as ShiftError
from .data.errors import ShiftWarning as ShiftWarning
from .mcboost.audit import AuditResult as AuditResult
from .mcboost.audit import audit as audit
from .mcboost.estimators import MCBoostClassifier as MCBoostClassifier
from .mcboost.estimators import MCBoostRegressor as MCBoostRegressor
from .means.adapter.adapter import Adapter as Adapter
from .means.api import estimate_mean as estimate_mean
from .means.result import MeanResult as MeanResult
from .risk.api import estimate_risk as estimate_risk
from .risk.each_site import SitesResult as SitesResult
from .risk.followup.recalibration import Recalibrated as Recalibrated
from .risk.metrics.named import metric as metric
from .risk.metrics.quantiles import quantile as quantile
from .risk.metrics.regression import regression as regression
from .risk.result import RiskResult as RiskResult
from .risk.shift import Shift as Shift
from .simulation.api import simulate as simulate
from .simulation.result import SimulationResult as SimulationResult
from .widgets.explorers.means import AdaptExplorer as AdaptExplorer
from .widgets.explorers.risk import RiskExplorer as RiskExplorer
from .widgets.explorers.simulation import SimulationExplorer as SimulationExplorer
from .widgets.pages.report import save_report as save_report

__version__: str
