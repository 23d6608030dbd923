"""A chart as a reusable template and one table, so that a refit rebuilds only the table."""

import json
import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import xxhash

from .pictures import picture
from .style import CONFIG, VERMILION, WIDTH

# Altair validates or not by one global switch, which `to_dict` flips as it works.
_altair_lock = threading.RLock()
# A browser's font may be wider than the one that a picture was measured in.
_SPACING = 28
_ROOM = {"padding": {"left": 40, "right": 40, "top": 5, "bottom": 5}}


@dataclass(frozen=True, eq=False)
class Figure:
    """What a chart shows.

    Parameters
    ----------
    template : callable
        Returns an Altair chart that has no data. It is built once for each value of `arguments`.
    table : DataFrame, or its rows as dicts
        Summaries, never data rows. Column names are ours; users' names are only ever values.
    title : str
    alt : str
        What the chart says, for a reader who cannot see it.
    arguments : tuple
        Passed to `template`: axis titles and the like, but nothing that a refit changes.
    """

    template: Callable[..., Any]
    table: pd.DataFrame | list[dict[str, Any]]
    title: str
    alt: str
    arguments: tuple[Hashable, ...] = ()

    def spec(self) -> tuple[str, dict[str, Any]]:
        """A key for the Vega-Lite spec, and the spec, which reads the data set "table"."""
        return _spec(self.template, tuple(map(_plain, self.arguments)))

    def values(self) -> list[dict[str, Any]]:
        """The table as strict JSON: NaN and infinity are null."""
        if isinstance(self.table, list):
            return [{name: _strict(cell) for name, cell in row.items()} for row in self.table]
        names, rows = self.table.columns.tolist(), self.table.to_numpy(dtype=object).tolist()
        return [dict(zip(names, map(_strict, row), strict=True)) for row in rows]

    def chart(self, caveat: str = "") -> Any:
        """A whole Altair chart, with its data."""
        with _altair_lock:
            chart = _sized(self.template(*map(_plain, self.arguments)))
            chart.data = pd.DataFrame(self.table).reset_index(drop=True)
            warned = alt.Title(self.title, subtitle=f"⚠ {caveat}", subtitleColor=VERMILION)
            title, said = warned if caveat else self.title, f"{self.alt} {caveat}".strip()
            return chart.properties(title=title, description=said)

    def svg(self) -> str:
        return picture("svg", {**self.spec()[1], **_ROOM, "datasets": {"table": self.values()}})


class WholeChart:
    """An Altair chart that already has its data, shown where a `Figure` could be."""

    title = ""

    def __init__(self, chart: Any) -> None:
        with own_settings(themed=True):
            spec = chart.to_dict(validate=False)
        # Neither a picture nor a view that is scaled to fit has a container to measure.
        spec |= {"width": WIDTH} if spec.get("width") == "container" else {}
        spec |= {"height": WIDTH // 2} if spec.get("height") == "container" else {}
        parts = [spec, *spec.get("vconcat", []), *spec.get("hconcat", [])]
        self.alt = " ".join(part.get("description", "") for part in parts).strip() or "A chart."
        # The front end leaves the size of a spec with `usermeta` alone.
        self._spec = {**styled(spec), "usermeta": {"whole": True}}

    def spec(self) -> tuple[str, dict[str, Any]]:
        return _key(self._spec), self._spec

    def values(self) -> list[dict[str, Any]]:
        return []

    def svg(self) -> str:
        return picture("svg", self._spec)


def styled(spec: dict[str, Any]) -> dict[str, Any]:
    """The spec with our look, under whatever it configures itself."""
    return {**spec, "config": alt.utils.update_nested(CONFIG, spec.get("config", {}), copy=True)}


def _key(spec: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(spec).encode())


def _sized(chart: Any) -> Any:
    is_single = isinstance(chart, alt.Chart | alt.LayerChart)
    return chart.properties(width=WIDTH) if is_single and chart.width is alt.Undefined else chart


@lru_cache(maxsize=256)
def _spec(template: Callable[..., Any], arguments: tuple[Hashable, ...]) -> tuple[str, Any]:
    with own_settings():
        chart = _sized(template(*arguments))
        chart.data = alt.NamedData("table")
        spec = {**chart.to_dict(validate=False), "config": CONFIG}
    return _key(spec), spec


def stack(figures: Sequence[Figure], caveat: str = "") -> Any:
    """One Altair chart of all the figures, top to bottom."""
    charts = [figure.chart(caveat) for figure in figures]
    if len(charts) == 1:
        return charts[0]
    return alt.vconcat(*charts, spacing=_SPACING).resolve_scale(color="independent")


def stacked_spec(figures: Sequence[Figure]) -> dict[str, Any]:
    """What `stack` would draw, from the kept specs, which is several times as fast."""
    parts = [{**x.spec()[1], "data": {"values": x.values()}, "title": x.title} for x in figures]
    if len(parts) == 1:
        return parts[0]
    params = {each["name"]: each for part in parts for each in part.pop("params", [])}
    whole = {"params": [*params.values()], "config": CONFIG, "spacing": _SPACING}
    return {**whole, "vconcat": parts, "resolve": {"scale": {"color": "independent"}}}


@contextmanager
def own_settings(themed: bool = False) -> Iterator[None]:
    """Altair with its data inline and no theme, whatever the user has enabled."""
    with (
        _altair_lock,
        alt.data_transformers.enable("default", max_rows=None),
        nullcontext() if themed else alt.theme.enable("default"),
    ):
        yield


def _plain(argument: Any) -> Any:
    """Vega-Lite writes titles into expressions, which a line break or a backslash would end."""
    return (
        " ".join(argument.split()).replace("\\", "\u29f5")
        if isinstance(argument, str)
        else argument
    )


def _strict(cell: Any) -> Any:
    if isinstance(cell, float):
        return float(f"{cell:.9g}") if math.isfinite(cell) else None
    if isinstance(cell, np.number | np.bool_):
        return _strict(cell.item())
    return cell if isinstance(cell, str | int | None) else None if pd.isna(cell) else str(cell)
