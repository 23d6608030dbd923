"""The risk explorer."""

from collections.abc import Sequence
from inspect import signature
from typing import Any
from weakref import WeakKeyDictionary

from ... import datasets
from ...charts.risk import fold_figure
from ...charts.tried import Tried
from ...data import numbers
from ...data.errors import InputError
from ...data.table import as_frame, as_list
from ...risk.api import estimate_risk
from ...risk.each_site import SitesResult
from ...risk.events import FoldDone
from ...risk.result import RiskResult
from ...risk.shift import PRESETS, TARGET_ONLY, Shift
from ...risk.study import Study
from ...runtime.cache import TableCache
from ...runtime.progress import Progress
from ..core.blocks import Block, Tabs
from ..core.controls import Control, same
from ..core.presenter import Item
from ..tabs import risk as risk_tabs
from ..tabs.grid import grid_json
from ..tabs.saved_grids import item_of
from . import snippets
from .explorer import Explorer
from .grid_edits import edited
from .history import Settings
from .reporter import Reporter
from .risk_pickers import RiskPickers
from .risk_revisions import revised
from .state import FinishedFit


def _grids(shift: Any) -> Settings:
    *beside, last = as_list(shift) or [TARGET_ONLY]
    return {"shift": last, "beside": beside, "left": {}}


class RiskExplorer(Explorer):
    """Edit the grid of assumptions, and watch the risk estimate follow.

    Parameters
    ----------
    data
        One pandas, Polars or Arrow table with the rows of all populations.
    **arguments
        Those of `estimate_risk`, all optional: what is missing is picked in the widget. With no
        `shift`, nothing is shared until a cell is clicked. Of several shifts, the last is the
        one in the grid.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> data, arguments = sw.datasets.demo()
    >>> explorer = sw.RiskExplorer(data, **arguments)
    >>> explorer.shift = "label"
    >>> explorer.result.table()["shift"].tolist()
    ['none', 'label']
    """

    def __init__(self, data: Any, **arguments: Any) -> None:
        call = signature(estimate_risk).bind(data, **arguments)
        call.apply_defaults()
        given = dict(call.arguments)
        self._data, self._listener = given.pop("data"), given.pop("progress")
        self._data_name = snippets.variable_name(data)
        given |= _grids(given["shift"])
        self._pickers = RiskPickers(as_frame(data), given)
        self._cache = TableCache()
        # A study lives as long as it is the latest, or a kept result refers to it.
        self._studies: WeakKeyDictionary[Study, tuple[Settings, Tried]] = WeakKeyDictionary()
        self._latest: Study | None = None
        settings = self._pickers.complete(given, named=arguments)
        if self._has_grid(settings):
            study = self._study(settings)
            for shift in as_list(arguments.get("shift")):
                study.check(shift)
        super().__init__(settings)

    @classmethod
    def demo(cls) -> RiskExplorer:
        """The explorer of `%shift demo`."""
        data, arguments = datasets.demo()
        explorer = cls(data, **arguments)
        explorer._data_name = snippets.Expression("data", "data, _ = sw.datasets.demo()")
        return explorer

    @property
    def shift(self) -> Shift | None:
        """The grid, as a `Shift`; None until one target and the outcome are picked.

        Set it to a preset, a `Shift` or a list of them, and the estimate follows.
        """
        settings = self._history.present
        if not self._has_grid(settings):
            return None
        return self._study(settings).grid(settings["shift"]).shift

    @shift.setter
    def shift(self, shift: Any) -> None:
        settings = {**self._history.present, **_grids(shift)}
        if self._has_grid(settings):
            for each in as_list(shift):
                self._study(settings).check(each)
        self._finish(settings)
        if self._error is not None:
            raise self._error

    def _has_grid(self, settings: Settings) -> bool:
        """With several targets, each has a grid of its own, and none is shown."""
        return self._prompt(settings) is None and not self._pickers.is_several(settings)

    def _built_study(self, settings: Settings) -> Study | None:
        question = self._pickers.question(settings)
        # A snapshot, since the background may be adding one.
        studies = filter(None, (reference() for reference in self._studies.keyrefs()))
        return next((study for study in studies if same(self._studies[study][0], question)), None)

    def _study(self, settings: Settings) -> Study:
        if (study := self._built_study(settings)) is None:
            question = self._pickers.question(settings)
            study = Study(self._data, **question, cache=self._cache)
            self._studies[study] = question, Tried()
        self._latest = study
        return study

    def _tried(self, fit: FinishedFit) -> Tried:
        return self._studies[self._study(fit.settings)][1]

    def _release(self) -> None:
        del self._data, self._pickers, self._cache, self._latest

    def _prompt(self, settings: Settings) -> str | None:
        return self._pickers.prompt(settings)

    def _controls_for(self, settings: Settings) -> Sequence[Control]:
        return self._pickers.controls(settings, self._built_study(settings))

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        return revised(self._pickers, settings, name, value, self._built_study(settings))

    def _grid_for(self, settings: Settings) -> dict[str, Any] | None:
        if not self._has_grid(settings) or settings["population"] is None:
            return None
        if (study := self._built_study(settings)) is None:
            # Reading the table may train a model, so it is left to the background.
            return self._grid
        grid = study.grid(settings["shift"])
        if (
            fit := next((each for each in self._fits if same(each.settings, settings)), None)
        ) is None:
            return grid_json(grid)
        return grid_json(grid, fit.result.deviations(), risk_tabs.cell_tests_in(fit.opened))

    def _edit(self, settings: Settings, command: dict[str, Any]) -> Settings:
        study = self._study(settings)
        shift = edited(study.grid(settings["shift"]), command)
        named = _best_named(study, shift, self._studies[study][1])
        return {**settings, "shift": named, **self._pickers.trained_on(settings, study, shift)}

    def _command_leading_to(self, fit: FinishedFit) -> dict[str, Any] | None:
        present = self._history.present
        if not self._has_grid(present) or not same(
            {**fit.settings, "shift": None}, {**present, "shift": None}
        ):
            return None
        now, then = (
            self._study(fit.settings).grid(s["shift"]).shift for s in (present, fit.settings)
        )
        if list(now.blocks.items()) != list(then.blocks.items()):
            return None
        switched = [
            {"type": "toggle", "population": population, "block": block}
            for block in now.blocks
            for population in {*now.shared[block]} ^ {*then.shared[block]}
        ]
        return switched[0] if len(switched) == 1 else None

    def _fit(self, settings: Settings, report: Reporter) -> RiskResult | SitesResult:
        shifts = [*settings["beside"], settings["shift"]]
        if not self._has_grid(settings):
            return SitesResult(
                self._pickers.frame, shifts, self._pickers.question(settings), report
            )
        is_new = self._built_study(settings) is None
        study = self._study(settings)
        if is_new:
            report.run(self._publish_form)
        study.check(settings["shift"])
        folds: list[FoldDone] = []

        def preview(tab: str) -> list[Block] | None:
            # Once there are estimates they stay in view; the strip above them shows the folds.
            wanted = tab == "Folds" or (self._shown is None and tab == self._first_tab)
            return [fold_figure(folds, study.question.metrics[0].label)] if wanted else None

        def listen(event: Progress) -> None:
            if callable(self._listener):
                self._listener(event)
            if not isinstance(event, FoldDone):
                return report(event, "Fitting the weights…")
            folds[:] = [*(fold for fold in folds if fold.shift == event.shift), event]
            label = f"Fold {event.fold} of {event.folds}"
            label += f", repeat {event.repeat}" if study.repeats > 1 else ""
            label += f" ({event.shift})" if event.total > event.folds * study.repeats else ""
            marks = [numbers.number(fold.estimate) for fold in folds if fold.repeat == event.repeat]
            report(event, f"{label}: {numbers.number(event.running)} so far", marks, preview)

        return RiskResult(study, shifts, listen)

    def _on_result(self, fit: FinishedFit) -> None:
        if self._has_grid(fit.settings):
            self._tried(fit).add(fit.result)

    def _tabs(self, fit: FinishedFit) -> Tabs:
        if not self._has_grid(fit.settings):
            return super()._tabs(fit)
        return risk_tabs.tabs(fit.result, self._tried(fit), invite=True)

    def _code(self, settings: Settings) -> str:
        shifts = [*settings["beside"], settings["shift"]]
        keywords = {
            **self._pickers.question(settings),
            "shift": shifts if shifts[1:] else shifts[0],
        }
        if self._has_grid(settings):
            study = self._study(settings)
            keywords |= {"features": study.question.features, "random_state": study.seed}
        if settings["population"] is None and keywords["shift"] == TARGET_ONLY:
            keywords["shift"] = None
        data = {"data": self._data_name or self._data}
        return snippets.call(estimate_risk, data, keywords)

    def report_item(self) -> Item:
        fit = self._fit_to_report()
        if not self._has_grid(fit.settings):
            return super().report_item()

        def code(shift: Shift) -> str:
            named = _best_named(self._study(fit.settings), shift, self._tried(fit))
            is_reported = shift is [*fit.result.shifts.values()][-1]
            return self._code(fit.settings if is_reported else {**fit.settings, "shift": named})

        controls = [c for c in self._controls_for(fit.settings) if not c.secondary]
        fixed = [control for control in controls if control.name != "shift"]
        return item_of(fit.result, self._tried(fit), code, fixed, fit.opened, self._options)


def _best_named(study: Study, shift: Shift, tried: Tried) -> Shift | str:
    """The preset or earlier grid that an edit has led back to, or else "custom"."""
    shift = study.grid(shift).shift
    for name in (TARGET_ONLY, *PRESETS):
        try:
            if study.grid(name).shift == shift.replace(name=name):
                return name
        except InputError:
            continue
    earlier = (
        s for s in tried.shifts() if s == shift.replace(name=s.name) and s.name not in PRESETS
    )
    return next(earlier, shift.replace(name="custom"))
