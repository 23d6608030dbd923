"""Risk and mean estimation under dataset shift, with interactive notebook widgets."""

from typing import Any

# Each name loads on first use, so `%load_ext` does not wait for scikit-learn.
lazy from . import datasets
lazy from .crossfit.quantiles import quantile
lazy from .data.errors import InputError, ShiftError, ShiftWarning
lazy from .data.replicates import Replicates
lazy from .magics import ShiftMagics
lazy from .mcboost.audit import AuditResult, audit
lazy from .mcboost.estimators import MCBoostClassifier, MCBoostRegressor
lazy from .means.adapter.adapter import Adapter
lazy from .means.api import estimate_mean
lazy from .means.published.counts import Counts
lazy from .means.published.margins import Margins
lazy from .means.result import MeanResult
lazy from .means.weights_result import WeightsResult
lazy from .risk.api import estimate_risk
lazy from .risk.each_site import SitesResult
lazy from .risk.followup.recalibration import Recalibrated
lazy from .risk.followup.sets import PredictionSets
lazy from .risk.metrics.named import metric
lazy from .risk.metrics.regression import regression
lazy from .risk.result import RiskResult
lazy from .risk.shift import Shift
lazy from .simulation.api import simulate
lazy from .simulation.result import SimulationResult
lazy from .widgets.explorers.means import AdaptExplorer
lazy from .widgets.explorers.risk import RiskExplorer
lazy from .widgets.explorers.simulation import SimulationExplorer
lazy from .widgets.pages.report import save_report

__version__ = "0.1.0"
__all__ = [
    "AdaptExplorer",
    "Adapter",
    "AuditResult",
    "Counts",
    "InputError",
    "MCBoostClassifier",
    "MCBoostRegressor",
    "Margins",
    "MeanResult",
    "PredictionSets",
    "Recalibrated",
    "Replicates",
    "RiskExplorer",
    "RiskResult",
    "Shift",
    "ShiftError",
    "ShiftWarning",
    "SimulationExplorer",
    "SimulationResult",
    "SitesResult",
    "WeightsResult",
    "audit",
    "datasets",
    "estimate_mean",
    "estimate_risk",
    "metric",
    "quantile",
    "regression",
    "save_report",
    "simulate",
]


def load_ipython_extension(shell: Any) -> None:
    """Register `%shift`."""
    shell.register_magics(ShiftMagics)
