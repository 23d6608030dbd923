"""Charts for the questions that follow a risk estimate."""

import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..data import numbers
from ..data.errors import InputError
from ..data.groups import OVERALL
from ..risk.followup.planning import OPTIONS
from ..risk.metrics.catalogue import spoken
from ..risk.result import RiskResult
from ..risk.shift import TARGET_ONLY
from ..risk.wording import labelled
from .bars import bars
from .figure import Figure
from .forest import forest
from .marks import IN_ORDER, amounts, part, words
from .style import BLUE, GREEN, MUTED, ORANGE, PAPER, VERMILION

_MOST_CELLS = 16
_BORROWED, _OWN = "with the sources", "own labels alone"


def leaderboard(table: pd.DataFrame) -> Figure:
    lines = table.assign(
        label=table["rank"].astype(str) + ". " + table["model"],
        role=np.where(table["could_be_best"], "current", "other"),
        detail=np.where(table["could_be_best"], "could be the best", "another is surely better"),
    )
    return forest(
        lines, "Models, with intervals that all hold at once", spoken(table["loss"].iloc[0])
    )


def comparison(table: pd.DataFrame, new: Any, old: Any, ratio: bool) -> list[Figure]:
    table = labelled(table).dropna(subset="estimate")
    if "group" in table:
        table = table[table["group"] == OVERALL]
    alone = table["shift"] == TARGET_ONLY
    lines = table.assign(
        label=table["shift"].mask(alone, "target only"),
        role=np.where(alone, "reference", "current"),
        detail=table["p_value"].map(numbers.p_phrase),
    )
    title = f"{new} {'divided by' if ratio else 'minus'} {old}, on the same rows"
    axis = "ratio of" if ratio else "difference in"
    return [
        forest(rows, title, f"{axis} {spoken(loss)}", float(ratio))
        for loss, rows in lines.groupby("loss", sort=False)
    ]


def _calibration_template(has_own: bool) -> Any:
    x = alt.X("predicted:Q", title="mean prediction", scale=alt.Scale(zero=False, padding=12))
    y = alt.Y("observed:Q", title="mean outcome in the target").scale(zero=False, padding=8)
    bins = alt.Chart().encode(
        x=x,
        tooltip=amounts(predicted="Predicted", observed="Observed", own="Own labels")
        + words(interval="Interval")
        + amounts(".1%", share="Share of the target"),
    )
    sources = alt.Scale(domain=[_BORROWED, _OWN], range=[BLUE, ORANGE])

    def series(name: str, value: str, low: str, high: str, offset: int) -> list[Any]:
        layer = bins.transform_filter(f"isValid(datum.{value})").transform_calculate(
            series=repr(name)
        )
        colour = alt.Color(
            "series:N", scale=sources, legend=alt.Legend(title=None) if has_own else None
        )
        layer = layer.encode(color=colour)
        shape = "diamond" if offset else "circle"
        return [
            layer.mark_rule(strokeWidth=2.5, strokeCap="round", xOffset=offset).encode(
                y=f"{low}:Q", y2=f"{high}:Q"
            ),
            layer.mark_point(size=110, stroke=PAPER, shape=shape, xOffset=offset).encode(
                y=f"{value}:Q"
            ),
        ]

    perfect = alt.Chart().mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1)
    return alt.layer(
        bins.mark_line(color=BLUE, strokeWidth=1.5).encode(y=y),
        perfect.encode(x=x, y="predicted:Q"),
        *series(_OWN, "own", "own_low", "own_high", 7),
        *series(_BORROWED, "observed", "ci_low", "ci_high", 0),
    ).properties(height=280)


def calibration(table: pd.DataFrame) -> Figure:
    pairs = (
        f"predicted {numbers.number(row.predicted)}, observed {numbers.number(row.observed)}"
        for row in table.itertuples()
    )
    drawn = table.assign(
        interval=list(map(numbers.interval, table["ci_low"], table["ci_high"], strict=True))
    )
    title = f"Calibration of {table['model'].iloc[0]}; the dashed line is perfect"
    return Figure(
        _calibration_template,
        drawn,
        title,
        f"Calibration curve: {'; '.join(pairs)}.",
        (bool(table["own"].notna().any()),),
    )


def cells(table: pd.DataFrame) -> Figure:
    """The cells with the most evidence against them, and what each would buy."""
    if table.empty:
        raise InputError("No cell of this grid can be tested on its own.")
    top = table.sort_values("p_value").head(_MOST_CELLS)
    flags = np.where(top["flagged"], "  ⚠ flagged", "")
    lines = top.assign(
        label=top["block"] + ": " + top["population"],
        value=top["gain"],
        remark=top["p_adjusted"].map(numbers.p_phrase) + flags,
    )
    flagged = "; ".join(lines["label"][lines["flagged"]]) or "none"
    title = "What each cell buys alone, and the evidence against it"
    title += f" ({len(top)} of {len(table)})" if len(table) > len(top) else ""
    said = f"{len(table)} cells were tested. Flagged: {flagged}."
    return bars(lines, title, said, "share of the variance removed", ".0%")


def _sensitivity_template(loss: str) -> Any:
    x = alt.X("violation:Q", title="bias allowed for", scale=alt.Scale(nice=False))
    low = alt.Y("ci_low:Q", title=loss, scale=alt.Scale(zero=False, padding=18))
    limits = amounts(violation="Bias allowed for", ci_low="From", ci_high="to")
    chosen = part("chosen").encode(x=x, tooltip=limits)
    tip = part("tip").encode(x=x, y="estimate:Q")
    missed = part("missed").encode(x=x)
    return alt.layer(
        part("band").mark_area(color=BLUE, opacity=0.16).encode(x=x, y=low, y2="ci_high:Q"),
        part("reference").mark_rule(color=VERMILION, strokeWidth=1.5).encode(y="estimate:Q"),
        missed.mark_rule(color=MUTED, strokeDash=[4, 4]),
        missed.mark_text(align="right", dx=-6, dy=-8, color=MUTED).encode(
            text="label:N", y=alt.value("height")
        ),
        tip.mark_point(color=VERMILION, shape="diamond", size=130),
        tip.mark_text(dy=-13, align="left", fontWeight=600).encode(text="label:N"),
        chosen.mark_rule(color=BLUE, strokeWidth=3, strokeCap="round").encode(
            y=low, y2="ci_high:Q"
        ),
        chosen.mark_point(filled=True, color=BLUE, size=130, stroke=PAPER).encode(y="estimate:Q"),
    ).properties(height=220)


def round_reference(row: Any) -> float:
    """A round value a little above the interval, until the user names one that matters."""
    width = row["ci_high"] - row["ci_low"]
    if not width > 0:
        raise InputError("This estimate has no interval to widen.")
    digits = -math.floor(math.log10(width / 2))
    return round(math.ceil((row["ci_high"] + width / 5) * 10**digits) / 10**digits, digits)


def violations(row: Any) -> list[float]:
    """Round steps that pass both the tipping point and the bias that the test could miss."""
    reach = np.nanmax([row["tipping_point"], row["detectable"], row["ci_high"] - row["ci_low"]])
    step = float(f"{1.3 * reach / 20:.1g}")
    return [step * index for index in range(math.ceil(1.25 * reach / step) + 1)]


def sensitivity(table: pd.DataFrame, reference: float, loss: str) -> list[Figure]:
    """The interval against the bias allowed for: a figure with each row of the table marked."""
    rows = table[["violation", "estimate", "ci_low", "ci_high"]].to_dict("records")
    tipping, missed = table["tipping_point"].iloc[0], table["detectable"].iloc[0]
    parts = [
        *({"part": "band", **row} for row in (*rows[:-1:3], rows[-1])),
        {"part": "reference", "estimate": reference},
        {"part": "missed", "violation": missed, "label": "the test could miss this much"},
    ]
    if tipping > 0:
        label = f"tips at {numbers.number(tipping)}"
        parts.append({"part": "tip", "violation": tipping, "estimate": reference, "label": label})
    title, figures = "The interval, if the assumption is off", []
    for row in rows:
        said = (
            f"Allowing for a bias of {row['violation']:.3g}, the interval is "
            f"{numbers.interval(row['ci_low'], row['ci_high'])}. It reaches {reference:g} at a "
            f"bias of {numbers.number(tipping)}."
        )
        marked = [*parts, {"part": "chosen", **row}]
        figures.append(Figure(_sensitivity_template, marked, title, said, (spoken(loss),)))
    return figures


def _gain_template(has_baseline: bool) -> Any:
    whole = "target-only's" if has_baseline else "the"
    return (
        alt.Chart()
        .mark_bar(size=26, stroke=PAPER)
        .encode(
            x=alt.X("share:Q", title=f"share of {whole} variance").axis(format="%"),
            y=alt.Y("bar:N", title=None, sort=["target only", "this grid"]),
            color=alt.Color("block:N", title="due to", sort=IN_ORDER),
            order="order:Q",
            tooltip=words(block="Block") + amounts(".1%", share="Share"),
        )
        .properties(height=110)
    )


def gain(table: pd.DataFrame) -> Figure:
    has_baseline = table["target_only"].notna().all()
    whole = table["target_only" if has_baseline else "remaining"].sum()
    bars = {"target only": "target_only"} if has_baseline else {}
    drawn = pd.concat(
        pd.DataFrame(
            {
                "bar": bar,
                "block": table["block"],
                "share": table[column] / whole,
                "order": table.index,
            }
        )
        for bar, column in {**bars, "this grid": "remaining"}.items()
    )
    parts = (f"{row.bar}, {row.block}: {numbers.percent(row.share)}" for row in drawn.itertuples())
    said = f"Shares of the variance. {'; '.join(parts)}."
    return Figure(
        _gain_template, drawn, "Where the variance comes from", said, (bool(has_baseline),)
    )


def _plan_template() -> Any:
    legend: dict[str, Any] = {"title": None, "sort": list(OPTIONS)}
    base = alt.Chart().encode(
        x=alt.X("added:Q", title="rows added (log scale)")
        .scale(type="log", nice=False)
        .axis(format="~s", grid=False),
        y=alt.Y("width:Q", title="expected width of the interval"),
        color=alt.Color("option:N", **legend).scale(
            domain=list(OPTIONS), range=[BLUE, ORANGE, GREEN]
        ),
        tooltip=words(option="More") + amounts(",", added="Rows added") + amounts(width="Width"),
    )
    shape = alt.Shape("option:N", **legend).scale(domain=list(OPTIONS))
    return alt.layer(base.mark_line(), base.mark_point(size=36).encode(shape=shape)).properties(
        height=220
    )


def plan(table: pd.DataFrame) -> Figure:
    ends = (
        f"{row.added:,} more {row.option}: {numbers.number(row.width)}"
        for row in table.groupby("option", sort=False).tail(1).itertuples()
    )
    said = f"Expected width of the interval with {'; '.join(ends)}."
    return Figure(_plan_template, table[table["added"] > 0], "What more data would buy", said)


def _compare(
    result: RiskResult, new: Any = None, old: Any = None, ratio: bool = False
) -> list[Figure]:
    if len(result.models) < 2:
        raise InputError("A comparison needs two models: pass model= with a list or dict.")
    new = result.models[0] if new is None else new
    old = next(name for name in result.models if name != new) if old is None else old
    return comparison(result.compare(new, old, ratio=ratio), new, old, ratio)


def _sensitivity(
    result: RiskResult, violation: float = 0.0, reference: float | None = None, **which: Any
) -> Figure:
    if reference is None:
        reference = round_reference(result.sensitivity(**which).iloc[0])
    stops = sorted(
        {*violations(result.sensitivity(reference=reference, **which).iloc[0]), violation}
    )
    table = result.sensitivity(stops, reference=reference, **which)
    figures = sensitivity(table, reference, which.get("loss") or result.labels[0])
    return figures[stops.index(violation)]


CHARTS: dict[str, Any] = {
    "compare": _compare,
    "leaderboard": lambda result, **options: leaderboard(result.leaderboard(**options)),
    "calibration": lambda result, **options: calibration(result.calibration(**options)),
    "cells": lambda result, **options: cells(result.cell_tests(**options)),
    "sensitivity": _sensitivity,
    "gain": lambda result, **options: gain(result.gain_split(**options)),
    "plan": lambda result, **options: plan(result.plan(**options)),
}
