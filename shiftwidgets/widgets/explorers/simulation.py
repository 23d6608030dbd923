"""The simulation explorer."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from ...data.errors import InputError, listing
from ...risk.shift import PRESETS
from ...runtime.progress import Progress
from ...simulation.api import SCENARIOS, defaults_of, simulate
from ...simulation.resampling import KEYWORDS
from ...simulation.result import ReplicatesDone, SimulationResult
from ..core.blocks import Block, Tab
from ..core.controls import Control, Multi, Select, Slider
from ..tabs import simulation as simulation_tabs
from . import snippets
from .explorer import Explorer
from .history import Settings
from .own_table import OwnTable
from .pickers import level_and_seed
from .reporter import Reporter

_SLIDERS: dict[str, tuple[str, Sequence[float], str]] = {
    "n_target": ("Target rows", (20, 30, 50, 100, 200, 500, 1000, 2000), ""),
    "n_source": ("Source rows", (100, 200, 450, 1000, 2000, 5000, 10_000), ""),
    "noise": ("Noise", [step / 10 for step in (*range(11), 15, 20, 30)], "In the outcome"),
    "model_quality": ("Model quality", [step / 20 for step in range(21)], "1 is the truth"),
    "violation": ("Violation", [step / 10 for step in (*range(11), 15, 20)], "0: assumption true"),
    "spread": ("Spread", [step / 20 for step in (*range(11), 15, 20)], "Between the sites"),
    "intensity": ("Shift intensity", [step / 4 for step in range(9)], "How far the source drifts"),
    "replicates": ("Replicates", (5, 10, 20, 50, 100, 200, 500, 1000, 2000), ""),
}
_OF_A_MODEL = ("model", "loss", "threshold")
_SHORT_RUN = 200
_SIZES = ("n_target", "n_source", "replicates")


class SimulationExplorer(Explorer):
    """Watch sampling distributions and coverage fill in, where the truth is known.

    Parameters
    ----------
    scenario : str, optional
        One of the scenarios of `simulate`.
    **arguments
        The other arguments of `simulate`, all optional. The sliders start from them. With
        `data`, the outcome, features, model and loss can be picked in the widget.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> sw.SimulationExplorer("covariate_A", replicates=5).result.settings["replicates"]
    5
    """

    def __init__(self, scenario: str | None = None, **arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        self._data, self._listener = given.pop("data", None), given.pop("progress", None)
        scenario = scenario or ("covariate_B" if self._data is None else "covariate")
        shared = {"scenario": scenario, "level": 0.95, "random_state": 0}
        usable = [name for name in signature(simulate).parameters if name != "arguments"]
        usable += () if self._data is None else KEYWORDS
        if unknown := [name for name in given if name not in usable]:
            raise InputError(
                f"SimulationExplorer takes {listing(usable, 30)}, not {listing(unknown)}."
            )
        self._table = None if self._data is None else OwnTable(self._data, given)
        own = self._table.complete(given) if self._table else {}
        super().__init__({**shared, **self._defaults(scenario), **given, **own})

    def _prompt(self, settings: Settings) -> str | None:
        return self._table.prompt(settings) if self._table else None

    def _defaults(self, scenario: str) -> Settings:
        return defaults_of(scenario, self._data is not None)

    def _release(self) -> None:
        self._data = self._table = None

    def _controls_for(self, settings: Settings) -> Sequence[Control]:
        names = SCENARIOS if self._data is None else (*PRESETS, "adaptability")
        scenarios = {name.replace("_", " "): name for name in names}
        controls: list[Control] = [Select("scenario", "Scenario", scenarios, settings["scenario"])]
        controls += self._table.controls(settings) if self._table else []
        for name in self._defaults(settings["scenario"]):
            label, stops, hint = _SLIDERS[name]
            several = isinstance(settings[name], list | tuple)
            controls.append(
                (Multi if several else Slider)(name, label, stops, settings[name], help=hint)
            )
        return [*controls, *level_and_seed(settings)]

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        if self._table and name in KEYWORDS:
            return self._table.revise(settings, name, value)
        if name != "scenario":
            return {**settings, name: sorted(value) if isinstance(value, list) else value}
        old, new = self._defaults(settings["scenario"]), self._defaults(value)
        # A scenario is its dials. The user's sizes carry over between scenarios of one kind.
        kept = {size: settings[size] for size in _SIZES if old[size] == new[size]}
        others = {key: given for key, given in settings.items() if key not in _SLIDERS}
        return {**others, **new, **kept, "scenario": value}

    def _keywords(self, settings: Settings) -> Settings:
        keywords = {**settings, **(self._table.question(settings) if self._table else {})}
        keywords = {k: v for k, v in keywords.items() if v is not None} | {"data": self._data}
        if settings["scenario"] == "adaptability":
            keywords = {k: v for k, v in keywords.items() if k not in _OF_A_MODEL}
        return keywords

    def _fit(self, settings: Settings, report: Reporter) -> SimulationResult:
        def listen(event: Progress) -> None:
            def preview(tab: str) -> Sequence[Block] | None:
                if not isinstance(event, ReplicatesDone):
                    return None
                make = simulation_tabs.tabs(event.result).get(tab)
                return None if make is None else make(Tab(self._options))

            if callable(self._listener):
                self._listener(event)
            report(event, f"Draw {event.done:,} of {event.total:,}", preview=preview)

        # Worker processes take seconds to start, and each abandoned run ends them.
        is_short = settings["scenario"] != "adaptability" and settings["replicates"] <= _SHORT_RUN
        keywords = {"n_jobs": 1 if is_short else None, **self._keywords(settings)}
        return simulate(**keywords, progress=listen)

    def _code(self, settings: Settings) -> str:
        return snippets.call(simulate, {}, self._keywords(settings))
