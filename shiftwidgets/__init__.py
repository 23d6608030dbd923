"""Risk and mean estimation under dataset shift, with interactive notebook widgets."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `%load_ext shiftwidgets` does not wait for scikit-learn.
_MODULE_OF = {
    "AdaptExplorer": "widgets.adapt",
    "audit": "adapt.score_audit",
    "Adapter": "adapt.adapter",
    "MeanResult": "adapt.result",
    "estimate_mean": "adapt.api",
    "MCBoostClassifier": "adapt.mcboost",
    "MCBoostRegressor": "adapt.mcboost",
    "InputError": "data.errors",
    "ShiftError": "data.errors",
    "ShiftWarning": "data.errors",
    "RiskExplorer": "widgets.risk",
    "RiskResult": "risk.result",
    "SimulationExplorer": "widgets.simulation",
    "Shift": "risk.shift",
    "estimate_risk": "risk.api",
    "quantile": "risk.quantiles",
    "SimulationResult": "simulation.result",
    "simulate": "simulation.api",
    "save_report": "widgets.report",
}
__all__ = sorted([*_MODULE_OF, "datasets"])


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module(".datasets", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """Register `%shift`."""
    shell.register_magics(import_module(".magics", __name__).ShiftMagics)
