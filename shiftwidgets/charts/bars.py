"""Labelled bars, each with a remark at the right."""

from typing import Any

import altair as alt
import pandas as pd

from .figure import Figure
from .style import BLUE, VERMILION


def _template(axis: str, form: str) -> Any:
    base = alt.Chart().encode(
        y=alt.Y("label:N", title=None, sort=alt.EncodingSortField("order", op="min")),
        tooltip=["label:N", alt.Tooltip("value:Q", title=axis, format=form), "remark:N"],
    )
    marks = base.mark_bar(size=14, cornerRadiusEnd=2).encode(
        x=alt.X("value:Q", title=axis).axis(format=form),
        color=alt.Color("flagged:N", legend=None).scale(
            domain=[False, True], range=[BLUE, VERMILION]
        ),
    )
    remarks = base.mark_text(align="left", dx=12).encode(x=alt.value("width"), text="remark:N")
    return alt.layer(marks, remarks).properties(height=alt.Step(22))


def bars(lines: pd.DataFrame, title: str, said: str, axis: str, form: str) -> Figure:
    """`lines` has label, value, flagged and remark; `form` is the values' d3 format."""
    drawn = lines[["label", "value", "flagged", "remark"]].assign(order=range(len(lines)))
    return Figure(_template, drawn, title, said, (axis, form))
