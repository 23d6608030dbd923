"""The presenter of each kind of result, loaded when first needed."""

from ...result import Result
from ..core.presenter import Presenter


def presenter_of(result: Result) -> Presenter:
    match type(result).__name__:
        case "RiskResult":
            from .risk import PRESENTER
        case "SitesResult":
            from .sites import PRESENTER
        case "MeanResult":
            from .means import PRESENTER
        case "WeightsResult":
            from .weights import PRESENTER
        case "PredictionSets":
            from .labels import PRESENTER
        case "AuditResult":
            from .audit import PRESENTER
        case "SimulationResult":
            from .simulation import PRESENTER
    return PRESENTER
