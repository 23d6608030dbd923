"""Curves with bands: decision curves, metrics by threshold, and smooth calibration."""

from typing import Any

import altair as alt
import pandas as pd

from ..data import numbers
from ..risk.followup.curves import TREAT_ALL, TREAT_NONE
from .figure import Figure
from .marks import IN_ORDER, amounts, words
from .style import BLUE, GREY, INK, MUTED, PALETTE

_SAID = 12


def _template(axis: str, colours: tuple[str, ...]) -> Any:
    colour = alt.Color("series:N", title=None, sort=IN_ORDER).scale(range=list(colours))
    base = alt.Chart().encode(
        x=alt.X("threshold:Q", title="threshold").scale(zero=False, nice=False, padding=8),
        color=colour.legend(columns=4, labelLimit=260, symbolOpacity=1),
        tooltip=words(series="Line", figures="Estimate") + amounts(threshold="Threshold"),
    )
    y = alt.Y("estimate:Q", title=axis).scale(zero=False)
    shown = base.transform_filter("isValid(datum.estimate)")
    return alt.layer(
        base.transform_filter("isValid(datum.ci_low)")
        .mark_area(opacity=0.14)
        .encode(y="ci_low:Q", y2="ci_high:Q"),
        shown.mark_line(strokeWidth=2).encode(y=y),
        shown.mark_point(size=26).encode(y=y),
    ).properties(height=260)


def by_threshold(
    lines: pd.DataFrame, title: str, axis: str, colours: tuple[str, ...] = ()
) -> Figure:
    """`lines` has series, threshold, estimate, ci_low and ci_high."""
    show = numbers.alike(lines["ci_low"], lines["ci_high"])
    figures = [
        f"{show(row.estimate)} ({numbers.interval(row.ci_low, row.ci_high, show)})"
        for row in lines.itertuples()
    ]
    table = lines[["series", "threshold", "estimate", "ci_low", "ci_high"]]
    table = table.assign(figures=figures, order=pd.factorize(table["series"])[0])
    some = table.iloc[:: len(table) // _SAID + 1].itertuples()
    said = "; ".join(f"{row.series} at {row.threshold:g}: {row.figures}" for row in some)
    return Figure(_template, table, title, f"{title}. {said}.", (axis, colours or tuple(PALETTE)))


def decisions(table: pd.DataFrame) -> Figure:
    """Treating all falls steeply, so the chart stops a little below zero."""
    floor = -0.2 * max(table["ci_high"].max(), 0.01)
    lines = table.rename(columns={"strategy": "series"})
    lines = lines[lines["estimate"] >= floor].assign(ci_low=lambda rows: rows["ci_low"].clip(floor))
    bright = iter(colour for colour in PALETTE * 10 if colour != GREY)
    fixed = {TREAT_ALL: GREY, TREAT_NONE: INK}
    colours = tuple(fixed.get(name) or next(bright) for name in lines["series"].unique())
    return by_threshold(
        lines, "Decision curve: the highest line is the best choice", "net benefit", colours
    )


def _calibration_template() -> Any:
    x = alt.X("predicted:Q", title="prediction").scale(zero=False, nice=False, padding=8)
    base = alt.Chart().encode(
        x=x,
        tooltip=amounts(predicted="Predicted", observed="Observed", ci_low="From", ci_high="to"),
    )
    y = alt.Y("observed:Q", title="mean outcome in the target").scale(zero=False)
    return alt.layer(
        base.mark_area(color=BLUE, opacity=0.16).encode(y="ci_low:Q", y2="ci_high:Q"),
        base.mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1).encode(y="predicted:Q"),
        base.mark_line(color=BLUE, strokeWidth=2.5).encode(y=y),
    ).properties(height=280)


def calibration_curve(table: pd.DataFrame) -> Figure:
    pairs = (
        f"predicted {numbers.number(row.predicted)}, observed {numbers.number(row.observed)}"
        for row in table.iloc[:: len(table) // 6 + 1].itertuples()
    )
    title = f"Smooth calibration of {table['model'].iloc[0]}; the dashed line is perfect"
    return Figure(_calibration_template, table, title, f"Calibration curve: {'; '.join(pairs)}.")
