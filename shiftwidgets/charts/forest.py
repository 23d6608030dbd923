"""The forest plot: estimates with their intervals, one to a line."""

import math
from typing import Any

import altair as alt
import pandas as pd

from ..data import numbers
from .figure import Figure
from .marks import IN_ORDER, words
from .style import BLUE, GREY, INK, MUTED, PAPER, VERMILION

_COLOURS = {"reference": INK, "current": BLUE, "other": GREY, "alarm": VERMILION}
_FEW_LINES = 12


def _template(axis: str, is_long: bool) -> Any:
    base = alt.Chart().encode(
        y=alt.Y("label:N", title=None, sort=IN_ORDER).axis(
            labelLimit=300, labelPadding=12, labelExpr="stacked ? '' : datum.label"
        ),
        color=alt.Color("role:N", legend=None).scale(
            domain=list(_COLOURS), range=list(_COLOURS.values())
        ),
        tooltip=words(label="Line", figures="Estimate", detail="Detail"),
    )
    scale = alt.Scale(zero=False, padding=16, nice=False)
    guide = (
        alt.Chart()
        .transform_filter("datum.order == 0")
        .mark_rule(strokeDash=[4, 4], color=MUTED)
        .encode(x=alt.X("guide:Q", title=axis, scale=scale))
    )
    bars = base.mark_rule(strokeWidth=3, strokeCap="round").encode(x="ci_low:Q", x2="ci_high:Q")
    inner = base.transform_filter("isValid(datum.exact_low)").mark_rule(
        strokeWidth=13, opacity=0.35
    )
    inner = inner.encode(x="exact_low:Q", x2="exact_high:Q")
    points = base.mark_point(filled=True, size=150, stroke=PAPER, strokeWidth=1.5).encode(
        x="estimate:Q",
        shape=alt.Shape("role:N", legend=None).scale(
            domain=list(_COLOURS), range=["square", "circle", "circle", "triangle"]
        ),
    )
    remarks = (
        base.transform_filter("!stacked")
        .mark_text(align="left", dx=12)
        .encode(x=alt.value("width"), text="remark:N", color=alt.value(MUTED))
    )
    above = [
        base.transform_filter("stacked")
        .mark_text(align="left", dy=rise, fontSize=size, limit=alt.ExprRef("width"))
        .encode(x=alt.value(0), text=field, color=alt.value(colour))
        for field, rise, size, colour in (("label:N", -28, 12, INK), ("remark:N", -14, 11, MUTED))
    ]
    return (
        alt.layer(guide, inner, bars, points, remarks, *above)
        .properties(height=alt.Step(20 if is_long else 30))
        .add_params(alt.param(name="stacked", value=False))
    )


def forest(lines: pd.DataFrame, title: str, axis: str, guide: float | None = None) -> Figure:
    """Plot `lines`, top to bottom, with a dashed rule at `guide`.

    `lines` has label, estimate, ci_low and ci_high. It may have role (reference, current, other
    or alarm), remark (at the right, in place of the figures), flag (after the figures) and detail
    (in the tooltip), and exact_low and exact_high (a band behind the interval).
    """
    columns = {name: lines[name].tolist() for name in ("label", "estimate", "ci_low", "ci_high")}
    show = numbers.alike(columns["ci_low"], columns["ci_high"])
    figures = [
        f"{show(value)} ({numbers.interval(low, high, show)})"
        for _, value, low, high in zip(*columns.values(), strict=True)
    ]
    flags = lines["flag"] if "flag" in lines else [""] * len(lines)
    remarks = [f"{text}  {flag}".strip() for text, flag in zip(figures, flags, strict=True)]
    optional: dict[str, Any] = {"role": "current", "remark": remarks, "detail": numbers.MISSING}
    optional |= dict.fromkeys(("exact_low", "exact_high"), math.nan)
    columns |= {name: list(lines[name]) if name in lines else v for name, v in optional.items()}
    table = pd.DataFrame(
        {**columns, "figures": figures, "order": range(len(lines)), "guide": guide}
    )
    said = [f"{label}: {text}" for label, text in zip(columns["label"], figures, strict=True)]
    alt_text = f"Forest plot of {axis}. {'; '.join(said[:_FEW_LINES])}."
    return Figure(_template, table, title, alt_text, (axis, len(table) > _FEW_LINES))
