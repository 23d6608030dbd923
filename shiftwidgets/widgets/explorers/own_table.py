"""The pickers for a simulation on the user's table: those of a risk in one population."""

from dataclasses import replace
from inspect import signature
from typing import Any

from ...data.table import as_frame
from ...risk.api import estimate_risk
from ...risk.shift import TARGET_ONLY
from ...simulation.resampling import KEYWORDS
from ..core.controls import Control, same
from .history import Settings
from .risk_pickers import RiskPickers
from .risk_revisions import revised

_DEFAULTS = {name: each.default for name, each in signature(estimate_risk).parameters.items()}


def _as_risk(settings: Settings) -> Settings:
    own = {name: settings[name] for name in KEYWORDS if settings.get(name) is not None}
    return _DEFAULTS | {"shift": TARGET_ONLY, "beside": [], "left": {}} | own


def _own(settings: Settings) -> Settings:
    return {k: None if same(settings[k], _DEFAULTS[k]) else settings[k] for k in KEYWORDS}


class OwnTable:
    def __init__(self, data: Any, given: Settings) -> None:
        self._pickers = RiskPickers(as_frame(data), _as_risk(given), trains=False)

    def complete(self, given: Settings) -> Settings:
        return _own(self._pickers.complete(_as_risk(given), named=["population"]))

    def prompt(self, settings: Settings) -> str | None:
        return self._pickers.prompt(_as_risk(settings))

    def question(self, settings: Settings) -> Settings:
        return _own(self._pickers.question(_as_risk(settings)))

    def controls(self, settings: Settings) -> list[Control]:
        asked = _as_risk(settings)
        names = ["outcome", "positive", "features"]
        names += [] if settings["scenario"] == "adaptability" else ["model", "loss", "threshold"]
        asked["features"] = self._pickers.likely_features(asked)
        controls = self._pickers.controls(asked, None)
        return [replace(control, help="") for control in controls if control.name in names]

    def revise(self, settings: Settings, name: str, value: Any) -> Settings:
        return settings | _own(revised(self._pickers, _as_risk(settings), name, value, None))
