"""How a running fit tells the browser what it has so far."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from ...runtime.progress import Progress
from ..core.blocks import Block
from .runner import Job

Preview = Callable[[str], Sequence[Block] | None]

# Drawing partial results may take at most about a tenth of the fit's time.
_PAUSE_SECONDS = 0.15
_PAUSE_PER_DRAWING = 10
_MOST_STATUS_MESSAGES = 100


class Reporter:
    """Call it with each progress event. It raises `Cancelled` once the fit is not wanted."""

    def __init__(
        self,
        job: Job,
        set_status: Callable[..., None],
        draw: Callable[[Preview], None],
        eager: bool,
    ) -> None:
        self._job = job
        self._set_status = set_status
        self._draw = draw
        self._next_drawing = time.monotonic() + (0 if eager else _PAUSE_SECONDS)
        self.last: dict[str, Any] = {}

    def run(self, update: Callable[[], None]) -> None:
        """Change the widget from inside the fit, if the fit is still wanted."""
        with self._job.current():
            update()

    def __call__(
        self,
        event: Progress,
        label: str | None = None,
        marks: Sequence[str] = (),
        preview: Preview | None = None,
    ) -> None:
        """Report a step.

        `label` goes beside the bar, and `marks` are a short figure for each finished step. Given
        the open tab's name, `preview` returns partial content or None; it is called only now and
        then, so put the work of building charts inside it.
        """
        done, total = int(event.done), int(event.total)
        label = label or f"{event.stage[:1].upper()}{event.stage[1:]} {done:,} of {total:,}"
        self.last = {"done": done, "total": total, "label": label, "marks": list(marks)}
        with self._job.current():
            if done % (total // _MOST_STATUS_MESSAGES + 1) == 0:
                self._set_status(**self.last)
            if preview is not None and (began := time.monotonic()) >= self._next_drawing:
                self._draw(preview)
                now = time.monotonic()
                self._next_drawing = now + min(_PAUSE_PER_DRAWING * (now - began), 1.0)
                self._next_drawing = max(self._next_drawing, now + _PAUSE_SECONDS)
