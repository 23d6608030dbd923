"""The link to the browser: one shared runtime, and the widget that it draws."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, ClassVar, Self
from uuid import uuid4

import anywidget
import traitlets
from IPython import display

from . import static_copy
from .blocks import Block

# A widget whose kernel is gone leaves the bare words "model not found" above its static copy.
# JupyterLab's export prints a style tag as text, so it sits in an element that Lab's classes hide.
_HIDE_DEAD_WIDGET = (
    '<div class="lm-Widget lm-mod-hidden"><style>'
    ".jp-OutputArea-child:has(+ * [class^=sw-still])"
    ":not(:has(.jp-OutputArea-output *)){display:none}"
    "</style></div>"
)


def bundle(name: str) -> str:
    return (files("shiftwidgets.widgets") / "static" / name).read_text(encoding="utf-8")


class Runtime(anywidget.AnyWidget):
    """Holds the large bundle, so that a notebook stores it once. It is never displayed."""

    _esm = bundle("runtime.js")
    _shared: ClassVar[Self | None] = None

    @classmethod
    def shared(cls) -> Self:
        comm = cls._shared and cls._shared.comm
        # marimo closes the comm, and not the widget, when the cell that made it runs again.
        if cls._shared is None or comm is None or getattr(comm, "_closed", False):
            cls._shared = cls()
        return cls._shared


def page(blocks: list[Any] | None, specs: dict[str, Any], **parts: Any) -> dict[str, Any]:
    empty = {"headline": [], "sections": [], "tab": ""}
    return {**empty, "blocks": blocks, "specs": specs, **parts}


class View(anywidget.AnyWidget):
    """State for the runtime to draw. Every trait is strict JSON, and is replaced whole."""

    _esm = bundle("loader.js")
    _runtime = anywidget.WidgetTrait().tag(sync=True)
    _fallback_class = traitlets.Unicode().tag(sync=True)
    _controls = traitlets.Any([]).tag(sync=True)
    _grid = traitlets.Any(None, allow_none=True).tag(sync=True)
    _status = traitlets.Any(None, allow_none=True).tag(sync=True)
    _ahead = traitlets.Any([]).tag(sync=True)
    _page = traitlets.Any(page([], {})).tag(sync=True)

    def __init__(self, **state: Any) -> None:
        name = f"sw-still-{uuid4().hex}"
        super().__init__(_runtime=Runtime.shared(), _fallback_class=name, **state)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _display_live(self) -> None:
        data, metadata = self._repr_mimebundle_()  # type: ignore[misc]
        display.display(data, metadata=metadata, raw=True)

    def _display_static(self, blocks: Sequence[Block], text: str, update: bool = False) -> None:
        """Two more outputs, for readers without a kernel. The live widget hides them by a class."""
        name, outputs = self._fallback_class, static_copy.outputs(blocks, text)
        words = outputs[0][0]
        words["text/html"] = f'<div class="{name}">{_HIDE_DEAD_WIDGET}{words["text/html"]}</div>'
        for at, (data, metadata) in enumerate(outputs):
            where = f"{name}-{at}"
            display.display(data, metadata=metadata, raw=True, display_id=where, update=update)
        if update:
            self.send(
                {"type": "still", "outputs": [{"data": x, "metadata": y} for x, y in outputs]}
            )

    def close(self) -> None:
        """Remove the widget from the page."""
        if self.comm is not None:
            self.layout.close()
        super().close()
