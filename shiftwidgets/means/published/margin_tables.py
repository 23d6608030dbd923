"""The shapes in which people write margins down, each as a list of levels with figures."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from ...data.errors import InputError, listing
from ...data.table import as_frame, column_if_present
from ...data.text import MISSING_WORDS, label_key

# A mean has the level ().
Cells = list[tuple[tuple[Any, ...], Any]]
Entry = tuple[tuple[Hashable, ...], Cells]

_VARIABLE = (
    "variable",
    "column",
    "margin",
    "feature",
    "var",
    "characteristic",
    "dimension",
    "name",
)
_LEVEL = ("level", "category", "label", "value", "group")
_FIGURE = ("share", "proportion", "prop", "percent", "percentage", "pct", "count", "n", "freq")
_FIGURE += ("frequency", "people", "population", "total", "target", "mean", "figure", "value")  # type: ignore[assignment]


def entries_of(margins: Any) -> list[Entry]:
    if isinstance(margins, Mapping):
        return [_entry(name, figures) for name, figures in margins.items()]
    if isinstance(margins, list | tuple):
        return [*entries_of(part) for part in margins]
    if isinstance(margins, pd.Series) and None not in margins.index.names:
        return [_entry(tuple(margins.index.names), margins)]
    if not hasattr(margins, "columns"):
        raise InputError(
            'Margins takes a dict such as {"sex": {"f": 0.52, "m": 0.48}}, or a tidy table; '
            f"got a {type(margins).__name__}."
        )
    frame = as_frame(margins, "Margins").dropna(how="all")
    variable, level = (_named(frame, names) for names in (_VARIABLE, _LEVEL))
    if variable and level:
        return _long(frame, variable[0], level[0])
    return _wide(frame)


def _columns(name: Any) -> tuple[Hashable, ...]:
    return tuple(name) if isinstance(name, tuple | list) else (name,)


def _entry(name: Any, figures: Any) -> Entry:
    columns = _columns(name)
    if isinstance(figures, pd.DataFrame):
        is_crossed = [figures.index.name, figures.columns.name] == [*columns[::-1]]
        figures = (figures.T if is_crossed else figures).T.to_dict()
    if not hasattr(figures, "items"):
        return columns, [((), figures)]
    cells: Cells = []
    for level, figure in figures.items():
        inner = _entry(None, figure)[1]
        cells += [((*_columns(level), *rest), value) for rest, value in inner]
    if len(cells) == 1 and _is_mean(cells[0][0]):
        return columns, [((), cells[0][1])]
    return _split(columns, cells)


def _split(columns: tuple[Hashable, ...], cells: Cells) -> Entry:
    """Crossed columns may be written "sex*age", and then their levels "f*18-34"."""
    if len(columns) > 1 or "*" not in str(columns[0]) or not all(level for level, _ in cells):
        return columns, cells
    split = [
        (level if level[1:] else tuple(str(level[0]).split("*")), figure) for level, figure in cells
    ]
    names = tuple(part.strip() for part in str(columns[0]).split("*"))
    return (names, split) if len(split[0][0]) == len(names) else (columns, cells)


def _is_empty(cell: Any) -> bool:
    return label_key(cell) in MISSING_WORDS or cell is None


def _is_mean(level: tuple[Any, ...]) -> bool:
    return len(level) == 1 and (_is_empty(level[0]) or label_key(level[0]) in ("mean", "average"))


def _named(frame: pd.DataFrame, names: tuple[str, ...]) -> list[Hashable]:
    return [found for name in names if (found := column_if_present(frame, name)) is not None]


def _figures(frame: pd.DataFrame) -> pd.Series:
    """Each row's figure, from the first column of figures that has one."""
    names = _named(frame, _FIGURE) or [name for name in frame if frame[name].notna().all()][-1:]
    if not names:
        raise InputError(
            f"Margins: none of {listing(frame.columns)} holds a figure in every row. Name the one "
            'that should "share" or "count".'
        )
    figures = frame[names[0]].astype(object)
    for name in names[1:]:
        figures = figures.where(figures.notna(), frame[name])
    return figures.rename(tuple(names))


def _long(frame: pd.DataFrame, variable: Hashable, level: Hashable) -> list[Entry]:
    found: dict[tuple[Hashable, ...], Cells] = {}
    # A report names a variable only in its first row.
    names = frame[variable].mask(frame[variable].map(_is_empty)).ffill()
    figures = _figures(frame.drop(columns=[variable, level]))
    for name, label, figure in zip(names, frame[level], figures, strict=True):
        found.setdefault(_columns(name), []).append((_columns(label), figure))
    return [
        (columns, [((), cells[0][1])])
        if len(cells) == 1 and _is_mean(cells[0][0])
        else _split(columns, cells)
        for columns, cells in found.items()
    ]


def _wide(frame: pd.DataFrame) -> list[Entry]:
    figures = _figures(frame)
    labels, found = frame.drop(columns=list(figures.name)), {}  # type: ignore[var-annotated]
    for row, figure in zip(labels.astype(object).to_numpy(), figures, strict=True):
        used = {name: x for name, x in zip(labels, row, strict=True) if not _is_empty(x)}
        if not used:
            raise InputError(f"Margins: the row with the figure {figure} names no level. Drop it.")
        found.setdefault(tuple(used), []).append((tuple(used.values()), figure))
    return [
        _entry(columns, dict(cells)) if not cells[1:] else (columns, cells)
        for columns, cells in found.items()
    ]
