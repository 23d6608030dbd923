"""The presenter of each kind of result, loaded when first needed."""

from ...result import Result
from ..core.presenter import Presenter
lazy from . import audit, labels, means, risk, simulation, sites, weights


def presenter_of(result: Result) -> Presenter:
    match type(result).__name__:
        case "RiskResult":
            return risk.PRESENTER
        case "SitesResult":
            return sites.PRESENTER
        case "MeanResult":
            return means.PRESENTER
        case "WeightsResult":
            return weights.PRESENTER
        case "PredictionSets":
            return labels.PRESENTER
        case "AuditResult":
            return audit.PRESENTER
        case "SimulationResult":
            return simulation.PRESENTER
    raise TypeError(f"A {type(result).__name__} is no result of shiftwidgets.")
