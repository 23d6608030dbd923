"""The state machine of an explorer: settings in, background fits, widget state out."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...data.errors import InputError
from ...data.notes import Note, Topic
from ...runtime.progress import Cancelled
from ..core.blocks import Block, Code, Tab, Tabs, Text, encode
from ..core.controls import Control, same
from ..core.presenter import build_tab, sections_of
from ..core.view import View, page
from ..tabs.presenters import presenter_of
from .history import History, Settings
from .reporter import Preview, Reporter
from .runner import Job, Runner, background_warnings

_MOST_FITS_KEPT = 12
_IDLE = {"running": False, "stopped": False, "done": 0, "total": 1, "label": "", "marks": []}


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@dataclass(eq=False)
class FinishedFit:
    """A finished fit, with the tabs that have been opened on it."""

    settings: Settings
    result: Any
    seconds: float
    warnings: list[Note]
    status: dict[str, Any]
    headline: Sequence[Block] = ()
    opened: dict[str, Sequence[Block]] = field(default_factory=dict)


class ExplorerState(View):
    """Keeps one promise: at rest, the controls, the grid and the figures belong together.

    An edit that fails is therefore undone, and one that is cancelled goes back to the last result.
    Apart from the jobs, every method here runs with the runner's lock held.
    """

    _first_tab = "Estimates"

    def __init__(self, settings: Settings) -> None:
        self._runner = Runner()
        self._history = History(settings)
        self._fits: deque[FinishedFit] = deque(maxlen=_MOST_FITS_KEPT)
        self._shown: FinishedFit | None = None
        self._error: Exception | None = None
        self._unusable: Settings | None = None
        self._fitting = False
        self._tab = self._first_tab
        self._options: dict[str, Any] = {}
        flags = {"blocking": False, "message": "", "undo": False, "redo": False}
        super().__init__(_status={**_IDLE, **flags}, _page=page(None, {}))

    # What a subclass provides.

    def _controls_for(self, settings: Settings) -> Sequence[Control]:
        raise NotImplementedError

    def _fit(self, settings: Settings, report: Reporter) -> Any:
        """Compute the result. This runs in the background: it must not print, warn or display."""
        raise NotImplementedError

    def _code(self, settings: Settings) -> str:
        raise NotImplementedError

    def _prompt(self, settings: Settings) -> str | None:
        """What the user has yet to pick, or None when a fit can start."""
        return None

    def _grid_for(self, settings: Settings) -> dict[str, Any] | None:
        return None

    def _headline(self, fit: FinishedFit) -> Sequence[Block]:
        return presenter_of(fit.result).headline(fit.result)

    def _tabs(self, fit: FinishedFit) -> Tabs:
        return presenter_of(fit.result).tabs(fit.result)

    def _on_result(self, fit: FinishedFit) -> None:
        """Called when `fit` becomes the one on show."""

    def _on_rest(self) -> None:
        """Called when the figures on show are final."""

    def _after_fit(self) -> None:
        """Called in the background, without the lock, once a new result has been sent."""

    # From settings to a result.

    def _all_tabs(self, fit: FinishedFit) -> Tabs:
        return {**self._tabs(fit), "Code": lambda _: [Code(self._code(fit.settings))]}

    def _refresh(self) -> None:
        """Bring everything in line with the present settings."""
        settings = self._history.present
        self._runner.cancel()
        self._fitting, self._error = False, None
        self._set_status(message="")
        self._ahead = []
        known = next((fit for fit in self._fits if same(fit.settings, settings)), None)
        try:
            prompt = self._prompt(settings)
            self._publish_form()
        except Exception as error:
            return self._fail(error)
        if prompt is not None:
            self._shown = None
            self._set_status(**{**_IDLE, "label": "Not run yet"})
            self._publish_page([Text(prompt, "lead")])
            self._on_rest()
        elif known is not None:
            self._fits.remove(known)
            self._show(known)
        else:
            self._fitting = True
            self._set_status(**{**_IDLE, "running": True, "label": "Starting…"})
            self._runner.submit(partial(self._fit_job, settings))

    def _fit_job(self, settings: Settings, job: Job) -> None:
        report = Reporter(job, self._set_status, self._draw_preview, eager=self._shown is None)
        began = time.perf_counter()
        try:
            with background_warnings() as warned:
                result = self._fit(settings, report)
            notes = [Note(Topic.ERROR, text) for text in warned[:3]]
            fit = FinishedFit(settings, result, time.perf_counter() - began, notes, report.last)
            with job.current(), self.hold_sync():
                self._show(fit)
            self._after_fit()
        except Cancelled:
            raise
        except Exception as error:
            with job.current(), self.hold_sync():
                self._fail(error)

    def _show(self, fit: FinishedFit) -> None:
        self._on_result(fit)
        fit.headline = fit.headline or [*self._headline(fit), *fit.warnings]
        self._shown, self._fitting = fit, False
        self._fits.append(fit)
        self._publish_form()
        self._open_tab()
        self._on_rest()

    def _fail(self, error: Exception) -> None:
        if (previous := self._history.previous) is not None and previous is not self._unusable:
            # Only this edit is undone; one that it overtook is fitted again.
            self._history.drop_present()
            self._refresh()
        else:
            self._unusable, self._grid = self._history.present, None
            self._step_back()
            with suppress(InputError):
                self._publish_form()
        # Its traceback holds the fit's arrays.
        self._error = error.with_traceback(None) if isinstance(error, InputError) else error
        self._set_status(message=describe(error))

    def _stop(self) -> None:
        was_fitting = self._fitting
        self._runner.cancel()
        if was_fitting:
            self._step_back()
            kept = "" if self._shown is None else "; this is the last result"
            self._set_status(label=f"Cancelled{kept}")
        elif self._status["running"]:
            self._set_status(running=False, stopped=True, label="Cancelled")
            self._publish_page([Text("Cancelled. Run computes this tab.", "muted")])

    def _step_back(self) -> None:
        self._fitting = False
        if self._shown is None:
            self._set_status(**{**_IDLE, "stopped": True, "label": "No result"})
            self._publish_page([])
        else:
            self._history.return_to(self._shown.settings)
            self._publish_form()
            self._open_tab()

    # Tabs.

    def _open_tab(self) -> None:
        fit = self._shown
        if fit is None:
            return
        if self._tab not in self._all_tabs(fit):
            self._tab = self._first_tab
        self._ahead = []
        if not self._fitting:
            self._rest_status(fit)
        if self._tab in (self._first_tab, "Code"):
            # These are quick, and may depend on more than the fit.
            fit.opened[self._tab] = build_tab(self._all_tabs(fit), self._tab, Tab(self._options))
        self._publish_page(fit.opened.get(self._tab))
        if self._tab not in fit.opened and not self._fitting:
            self._set_status(running=True, label="Computing…", done=0, marks=[])
            self._runner.submit(partial(self._tab_job, fit, self._tab, dict(self._options)))

    def _tab_job(self, fit: FinishedFit, name: str, options: dict[str, Any], job: Job) -> None:
        report = Reporter(job, self._set_status, self._draw_preview, eager=False)
        try:
            blocks = build_tab(self._all_tabs(fit), name, Tab(options, report))
        except Cancelled:
            raise
        except Exception as error:
            blocks = [Note(Topic.ERROR, describe(error), serious=True)]
        with job.current(), self.hold_sync():
            fit.opened[name] = blocks
            self._rest_status(fit)
            self._publish_form()
            self._publish_page(blocks)

    def _draw_preview(self, preview: Preview) -> None:
        if (blocks := preview(self._tab)) is not None:
            self._publish_page(blocks)

    # Widget state.

    def _set_status(self, **changes: Any) -> None:
        steps = {"undo": self._history.can_step(-1), "redo": self._history.can_step(1)}
        self._status = {**self._status, **steps, **changes}

    def _rest_status(self, fit: FinishedFit) -> None:
        total = fit.status.get("total", 1)
        finished = {"done": total, "total": total, "label": f"Done in {fit.seconds:.2g} s"}
        if fit.seconds >= 10:
            finished["label"] = f"Done in {fit.seconds:,.0f} s"
        self._set_status(**{**_IDLE, **fit.status, **finished})

    def _publish_form(self) -> None:
        settings = self._history.present
        self._controls = [control.json() for control in self._controls_for(settings)]
        self._grid = self._grid_for(settings)

    def _publish_page(self, blocks: Sequence[Block] | None) -> None:
        self._page = self._page_of(self._shown, blocks)

    def _page_of(self, fit: FinishedFit | None, blocks: Sequence[Block] | None) -> dict[str, Any]:
        specs: dict[str, Any] = {}
        parts: dict[str, Any] = {"tab": self._tab}
        if fit is not None:
            parts["headline"] = encode(fit.headline, specs)
            parts["sections"] = sections_of(list(self._all_tabs(fit)))
        return page(None if blocks is None else encode(blocks, specs), specs, **parts)
