"""The presenter of each kind of result."""

from ...mcboost.audit import AuditResult
from ...means.result import MeanResult
from ...means.weights_result import WeightsResult
from ...result import Result
from ...risk.each_site import SitesResult
from ...risk.followup.sets import PredictionSets
from ...risk.result import RiskResult
from ...simulation.result import SimulationResult
from ..core.presenter import Presenter
from . import audit, labels, means, risk, simulation, sites, weights

_PRESENTERS = {
    RiskResult: risk.PRESENTER,
    SitesResult: sites.PRESENTER,
    MeanResult: means.PRESENTER,
    WeightsResult: weights.PRESENTER,
    PredictionSets: labels.SETS_PRESENTER,
    AuditResult: audit.PRESENTER,
    SimulationResult: simulation.PRESENTER,
}


def presenter_of(result: Result) -> Presenter:
    return _PRESENTERS[type(result)]
