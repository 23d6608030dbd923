"""What all explorers offer to Python, to the notebook and to the browser."""

import threading
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from IPython import get_ipython

from ...charts.pictures import picture
from ...data.errors import InputError
from ..core.blocks import Block, Choices, Tab, Text
from ..core.controls import Control, same
from ..core.presenter import Item, SavedView, build_tab
from ..pages.report import save_report
from ..tabs.presenters import presenter_of
from .history import Settings
from .state import ExplorerState, FinishedFit, describe

# The static copy is redrawn only once the user pauses, so that it never delays a click.
_STATIC_DELAY_SECONDS = 1.0
_FITS_AHEAD = 4
_PICKS_KEPT = 20


class _Picks(NamedTuple):
    """The settings and label before some picks of one control, and the settings that they gave."""

    name: str
    before: Settings
    label: Any
    reached: list[Settings]


class Explorer(ExplorerState):
    """An interactive view of one function. Nothing is fitted until it is displayed or read."""

    def __init__(self, settings: Settings) -> None:
        self._started = False
        self._picks: _Picks | None = None
        self._has_static_copy = False
        self._static_timer: threading.Timer | None = None
        super().__init__(settings)
        self.on_msg(self._receive)

    @property
    def result(self) -> Any:
        """The result for the present settings, once any running fit has ended.

        None while something has yet to be picked, or if the first fit was stopped.
        """
        self._finish()
        with self._runner.lock:
            if self._shown is None and self._error is not None:
                raise self._error
            return self._shown and self._shown.result

    def save_html(
        self, path: str | PathLike[str], *, title: str | None = None, max_designs: int = 128
    ) -> Path:
        """Write the present state as one interactive page that needs no Python and no network.

        The arguments are those of `save_report`.
        """
        return save_report(path, self, title=title, max_designs=max_designs)

    def close(self) -> None:
        """Remove the widget from the page, stop its work and let go of its data."""
        # A failed constructor ends here too, through `__del__`.
        if getattr(self, "comm", None) is None:
            return
        with self._runner.lock:
            self._runner.cancel()
            self._cancel_static()
            self._fits.clear()
            self._shown = self._error = self._picks = self._unusable = None
            self._history.forget()
            self._release()
            self.on_msg(self._receive, remove=True)
            super().close()

    # What a subclass may provide.

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        """The settings after one control changed."""
        return {**settings, name: value}

    def _edit(self, settings: Settings, command: dict[str, Any]) -> Settings:
        """The settings after a command that only the subclass knows."""
        raise InputError(f"Unknown command {command['type']!r}.")

    def _command_leading_to(self, fit: FinishedFit) -> dict[str, Any] | None:
        """The one command that turns the present settings into those of an earlier fit."""
        return None

    def _release(self) -> None:
        """Drop the references to the user's tables."""

    # Commands.

    def _receive(self, _: Any, command: dict[str, Any], buffers: Any) -> None:
        with self._runner.lock, self.hold_sync():
            try:
                self._obey(command)
            except Exception as error:
                self._set_status(message=describe(error))
                # Unchanged, but the browser shows the refused value until it hears otherwise.
                self.send_state("_controls")
        self.send({"type": "received"})
        if not self._fitting:
            self._look_ahead()

    def _look_ahead(self) -> None:
        """Send what a click back to a recent fit will show, for the browser to paint at once."""
        with self._runner.lock:
            if self._shown is None or self._fitting or self._tab != self._first_tab:
                return
            self._ahead = [
                {
                    "command": command,
                    "grid": self._grid_for(fit.settings),
                    "page": self._page_of(fit, build_tab(self._tabs(fit), self._tab, Tab())),
                }
                for fit in list(self._fits)[-_FITS_AHEAD - 1 : -1]
                if (command := self._command_leading_to(fit)) is not None
            ]

    def _after_fit(self) -> None:
        self._look_ahead()

    def _obey(self, command: dict[str, Any]) -> None:
        match command["type"]:
            case "start":
                self._start()
            case "run":
                self._refresh()
            case "cancel":
                self._stop()
            case "dismiss":
                self._set_status(message="")
            case "undo" | "redo" as way:
                self._history.step(-1 if way == "undo" else 1)
                self._refresh()
            case "tab":
                self._tab = command["name"]
                self._reopen_tab()
            case "set":
                self._set(command["name"], command["value"])
            case _:
                self._change(self._edit(self._history.present, command), command.get("gesture"))

    def _set(self, name: str, label: Any) -> None:
        blocks = self._shown.opened.get(self._tab, []) if self._shown else []
        local = [*block.controls for block in blocks if isinstance(block, Choices)]
        for control in local:
            if control.name == name:
                self._options[name] = control.decode(label)
                for fit in self._fits:
                    fit.opened.pop(self._tab, None)
                return self._reopen_tab()
        for control in self._controls_for(self._history.present):
            if control.name == name:
                return self._pick(control, label)

    def _pick(self, control: Control, label: Any) -> None:
        """Picks in a row of one control all start from before the first, so none leaves a trace."""
        value, run = control.decode(label), self._picks
        if (
            run is None
            or run.name != control.name
            or not any(same(self._history.present, each) for each in run.reached)
        ):
            run = _Picks(control.name, self._history.present, control.json()["value"], [])
        is_back = {*label} == {*run.label} if isinstance(label, list) else label == run.label
        settings = run.before if is_back else self._revise(run.before, control.name, value)
        self._picks = run._replace(reached=[*run.reached[-_PICKS_KEPT:], settings])
        self._change(settings)

    def _reopen_tab(self) -> None:
        if not self._fitting:
            self._runner.cancel()
        self._open_tab()

    def _change(self, settings: Settings, gesture: Any = None) -> None:
        self._started = True
        self._history.add(settings, gesture)
        self._refresh()

    def _start(self) -> None:
        if not self._started:
            self._change(self._history.present)

    # Blocking, for cells and scripts.

    def _finish(self, settings: Settings | None = None) -> None:
        """Start, or change to `settings`, and block while the fit streams to the browser."""
        if self.comm is None:
            raise RuntimeError(f"This {type(self).__name__} is closed; make a new one.")
        try:
            with self._runner.lock, self.hold_sync():
                self._start() if settings is None else self._change(settings)
                self._set_status(blocking=self._status["running"])
            self._runner.wait()
        except KeyboardInterrupt:
            with self._runner.lock:
                self._stop()
            raise
        finally:
            with self._runner.lock:
                self._set_status(blocking=False)
            if self._static_timer and (shell := get_ipython()):
                shell.events.register("post_execute", self._after_cell)

    def _after_cell(self) -> None:
        """Redraw the static copy once for all of a cell's edits, before the notebook is saved."""
        get_ipython().events.unregister("post_execute", self._after_cell)
        if self._cancel_static():
            self._publish_static(update=True)

    def _ipython_display_(self) -> None:
        if self.comm is None:
            print(f"{self!r} (closed)")
            return
        picture.start()
        self._display_live()
        try:
            self._finish()
        finally:
            self._publish_static(update=False)
            self._has_static_copy = True

    # The static copy.

    def _static_blocks(self) -> list[Block]:
        with self._runner.lock:
            if (fit := self._shown) is None:
                reason = describe(self._error) if self._error else "Run the cell to explore."
                return [Text(f"No result. {reason}")]
            grid = self._grid_for(fit.settings)
            first = build_tab(self._tabs(fit), self._first_tab, Tab(self._options))
            return [*([Text(grid["sentence"])] if grid else []), *fit.headline, *first]

    def _publish_static(self, update: bool) -> None:
        fit = self._shown
        text = "No result." if fit is None else repr(fit.result)
        self._display_static(self._static_blocks(), text, update)

    def _cancel_static(self) -> bool:
        """Call off a planned redraw, and say whether there was one."""
        timer, self._static_timer = self._static_timer, None
        if timer is None or timer.finished.is_set():
            return False
        timer.cancel()
        return True

    def _on_rest(self) -> None:
        self._cancel_static()
        if self._has_static_copy:
            self._static_timer = threading.Timer(_STATIC_DELAY_SECONDS, self._redraw_static)
            self._static_timer.daemon = True
            self._static_timer.start()

    def _redraw_static(self) -> None:
        with self._runner.lock:
            if self._fitting:
                return self._on_rest()
        self._publish_static(update=True)

    # Reports.

    def _fit_to_report(self) -> FinishedFit:
        if self.result is None or self._shown is None:
            missing = self._prompt(self._history.present) or "Its fit was stopped."
            raise InputError(f"This explorer has no result to save. {missing}")
        result = self.result.for_publication()
        return replace(self._shown, result=result, headline=presenter_of(result).headline(result))

    def report_item(self) -> Item:
        """The present state, for `save_report`."""
        fit = self._fit_to_report()
        tabs = self._all_tabs(fit)
        contents = {name: build_tab(tabs, name, Tab(self._options)) for name in tabs}
        controls = [c for c in self._controls_for(fit.settings) if not c.secondary]
        about = presenter_of(fit.result).terms(fit.result)
        return Item(lambda _: [SavedView(fit.headline, contents)], about, controls)
