"""Charts of many sites: their estimates, their deviations, and the backtest."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..data import numbers
from ..data.errors import InputError
from ..risk.each_site import SitesResult
from ..risk.followup.backtest import verdict
from .figure import Figure
from .marks import IN_ORDER, amounts, words
from .risk_questions import spoken
from .style import BLUE, MUTED, ORANGE, VERMILION

# With more sites than this, their names give way to one thin line each.
_MOST_NAMED, _HEIGHT_OF_MANY = 60, 520


def _template(axis: str, is_named: bool, legend: tuple[str, ...]) -> Any:
    """`legend` names the plain intervals, the flagged ones and the sites' own figures."""
    used = {name: hue for name, hue in zip(legend, (BLUE, VERMILION, ORANGE), strict=True) if name}
    scale = alt.Scale(domain=list(used), range=list(used.values()))
    shown = alt.Legend(title=None, labelLimit=300)

    def colour(field: str) -> Any:
        return alt.Color(f"{field}:N", scale=scale, legend=shown)

    y = alt.Y("label:N", title=None, sort=IN_ORDER, axis=alt.Axis() if is_named else None)
    base = alt.Chart().encode(
        y=y, tooltip=words(label="Site", figures="Estimate") + amounts(own="Own")
    )
    x = alt.X("estimate:Q", title=axis, scale=alt.Scale(zero=False, padding=12, nice=False))
    whole = alt.Chart().transform_filter("datum.order == 0")
    band = whole.transform_filter("isValid(datum.band_low)").mark_rect(color=BLUE, opacity=0.1)
    size = 55 if is_named else 8
    return alt.layer(
        band.encode(x="band_low:Q", x2="band_high:Q"),
        whole.mark_rule(color=MUTED, strokeDash=[4, 4]).encode(x="guide:Q"),
        base.mark_rule(strokeWidth=2 if is_named else 0.7).encode(
            x="ci_low:Q", x2="ci_high:Q", color=colour("kind")
        ),
        base.mark_point(size=size).encode(x=x, color=colour("kind")),
        base.transform_filter("isValid(datum.own)")
        .transform_calculate(series=repr(legend[-1]))
        .mark_point(size=size, shape="diamond")
        .encode(x="own:Q", color=colour("series")),
    ).properties(height=alt.Step(17) if is_named else _HEIGHT_OF_MANY)


def _caterpillar(
    lines: pd.DataFrame, title: str, said: str, axis: str, legend: tuple[str, str, str]
) -> Figure:
    """`lines` has label, estimate, ci_low, ci_high and flagged; perhaps own, guide and a band."""
    show = numbers.alike(lines["ci_low"], lines["ci_high"])
    drawn = lines.reindex(
        columns=["label", "estimate", "ci_low", "ci_high", "own", "guide", "band_low", "band_high"]
    )
    drawn = drawn.assign(
        order=range(len(lines)),
        kind=np.where(lines["flagged"], legend[1], legend[0]),
        figures=[
            f"{show(r.estimate)} ({numbers.interval(r.ci_low, r.ci_high, show)})"
            for r in lines.itertuples()
        ],
    )
    return Figure(_template, drawn, title, said, (axis, len(lines) <= _MOST_NAMED, legend))


def estimates(result: SitesResult, **which: Any) -> Figure:
    """Each target, with the pooled value and the range for a new site."""
    rows, pooled = result.overall(**which), result.pooled(**which)
    rows = rows if result.is_ordered else rows.sort_values("estimate")
    has_borrowed = rows["own"].notna() & (rows["own"] != rows["estimate"])
    lines = rows.assign(label=rows["target"], flagged=False, own=rows["own"].where(has_borrowed))
    lines = lines.assign(
        guide=pooled["estimate"], band_low=pooled["new_low"], band_high=pooled["new_high"]
    )
    title = (
        "Each target; the dashed line is the pooled value, and the band the range for a new site"
    )
    legend = (
        f"estimate, with {100 * result.level:g}% interval",
        "",
        "own labels alone" if has_borrowed.any() else "",
    )
    return _caterpillar(lines, title, result.summary(), spoken(rows["loss"].iloc[0]), legend)


def backtest(table: pd.DataFrame, loss: str) -> Figure:
    lines = table.assign(label=table["population"], own=table["observed"], flagged=~table["agrees"])
    legend = "held", "missed", "the source's own figure"
    return _caterpillar(
        lines.sort_values("estimate"), verdict(table)[:-1], verdict(table), spoken(loss), legend
    )


def deviations(table: pd.DataFrame, level: float) -> list[Figure]:
    if table.empty:
        raise InputError("Sources can be compared only where two or more share a block.")
    figures = []
    for block, rows in table.sort_values("deviation").groupby("block", sort=False):
        reach = ndtri((1 + level) / 2) * rows["se"]
        lines = rows.assign(
            label=rows["population"], estimate=rows["deviation"], flagged=rows["odd"], guide=0.0
        )
        lines = lines.assign(ci_low=rows["deviation"] - reach, ci_high=rows["deviation"] + reach)
        odd = ", ".join(rows["population"][rows["odd"]]) or "none"
        title, said = (
            f"How far each source lies from the pooled fit of “{block}”",
            f"Sources that stand out: {odd}.",
        )
        figures.append(
            _caterpillar(lines, title, said, "deviation", ("like the others", "stands out", ""))
        )
    return figures


CHARTS: dict[str, Any] = {
    "estimates": estimates,
    "backtest": lambda result, **which: backtest(
        result.backtest(**which), result.overall(**which)["loss"][0]
    ),
}
