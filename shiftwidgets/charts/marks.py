"""Small parts that many charts share."""

from typing import Any

import altair as alt

IN_ORDER = alt.EncodingSortField("order", op="min")
_SHAPES = ["circle", "diamond", "square", "triangle-up", "triangle-down", "cross"]


def shapes(count: int) -> list[str]:
    return [_SHAPES[at % len(_SHAPES)] for at in range(count)]


def part(name: str) -> Any:
    """A layer of the rows whose `part` is `name`."""
    return alt.Chart().transform_filter(f"datum.part == '{name}'")


def once() -> Any:
    """A layer that is drawn once, whatever the rows."""
    return alt.Chart().transform_aggregate(rows="count()")


def words(**titles: str) -> list[Any]:
    """Tooltip lines of text, by field."""
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles.items()]


def amounts(form: str = ".4~g", **titles: str) -> list[Any]:
    """Tooltip lines of numbers, by field."""
    return [alt.Tooltip(f"{field}:Q", title=title, format=form) for field, title in titles.items()]
