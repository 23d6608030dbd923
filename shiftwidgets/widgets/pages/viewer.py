"""Results and charts as cell outputs that need no network."""

from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt
from IPython.display import display

from ...charts.figure import Figure, WholeChart, own_settings, stack, styled
from ...charts.pictures import picture
from ...data.errors import InputError, check_choice
from ..core import static_copy
from ..core.blocks import Block, Tab, Text, encode
from ..core.presenter import build_tab
from ..core.view import View, page
from ..tabs.presenters import presenter_of


class _Offline:
    """Shows an Altair chart with the bundled runtime; Altair's own display needs a CDN."""

    def to_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The spec, with our look. Altair cannot combine charts that carry it as a property."""
        with own_settings():
            spec = super().to_dict(*args, **kwargs)  # type: ignore[misc]
        return styled(spec) if "$schema" in spec else spec

    def save(self, fp: Any, format: Any = None, *more: Any, **options: Any) -> None:
        """As Altair's, but a picture is drawn in another process."""
        is_path = isinstance(fp, str | PathLike)
        form = format or (Path(fp).suffix[1:].lower() if is_path else None)
        if form not in ("svg", "png", "pdf"):
            with own_settings():
                return super().save(fp, format, *more, **options)  # type: ignore[misc]
        sizes = {"scale": options.get("scale_factor"), "ppi": options.get("ppi")}
        given = {name: size for name, size in sizes.items() if size and form == "png"}
        drawn = picture(form, self.to_dict(), **given)
        if is_path:
            Path(fp).write_bytes(drawn.encode() if form == "svg" else drawn)
        else:
            fp.write(drawn)

    def _as_view(self) -> View:
        specs: dict[str, Any] = {}
        return View(_page=page(encode([WholeChart(self)], specs), specs))

    # marimo's name for the same thing.
    _display_ = _as_view

    def _ipython_display_(self) -> None:
        view = self._as_view()
        view._display_live()
        view._display_static([WholeChart(self)], "")

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        return {"text/html": static_copy.to_html([WholeChart(self)])}

    def __or__(self: Any, other: Any) -> Any:
        return offline(alt.hconcat(self, other))

    def __and__(self: Any, other: Any) -> Any:
        return offline(alt.vconcat(self, other))

    def __add__(self: Any, other: Any) -> Any:
        return offline(alt.layer(self, other))


class Chart(_Offline, alt.Chart): ...


class LayerChart(_Offline, alt.LayerChart): ...


class FacetChart(_Offline, alt.FacetChart): ...


class HConcatChart(_Offline, alt.HConcatChart): ...


class VConcatChart(_Offline, alt.VConcatChart): ...


def offline(chart: Any) -> Any:
    classes = {subclass.__name__: subclass for subclass in _Offline.__subclasses__()}
    # Not by assignment, which Altair would take for a property of the chart.
    object.__setattr__(chart, "__class__", classes[type(chart).__name__])
    return chart


def chart_of(result: Any, kind: str | None, options: dict[str, Any]) -> Any:
    charts = presenter_of(result).charts
    figures = charts[check_choice("kind", kind, charts, 0)](result, **options)
    if not figures:
        raise InputError(f'This result has nothing to draw as "{kind}".')
    caveat = presenter_of(result).caveat(result, options.get("shift"))
    return offline(stack([figures] if isinstance(figures, Figure) else figures, caveat))


def _blocks_of(result: Any) -> list[Block]:
    presenter = presenter_of(result)
    tabs = presenter.tabs(result)
    assumed = [Text(f"{term}: {text}") for term, text in presenter.assumptions(result).items()]
    shown = [name for at, name in enumerate(tabs) if at == 0 or name == "Groups"]
    content = [*build_tab(tabs, name, Tab()) for name in shown]
    return [*assumed, *presenter.headline(result), *content]


def html_of(result: Any) -> str:
    return static_copy.to_html(_blocks_of(result))


def display_result(result: Any) -> None:
    for data, metadata in static_copy.outputs(_blocks_of(result), repr(result)):
        if any(data.values()):
            display(data, metadata=metadata, raw=True)
