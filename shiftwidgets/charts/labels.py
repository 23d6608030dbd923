"""Charts of prediction sets' coverage, and of what chosen labels would buy."""

import math
from typing import Any

import altair as alt
import pandas as pd

from ..data import numbers
from ..risk.followup.sets import PredictionSets
from .figure import Figure
from .marks import amounts, words
from .style import BLUE, GREY, MUTED


def _two_lines(x: Any, y: Any, names: tuple[str, str]) -> Any:
    colour = alt.Color("series:N", title=None).scale(domain=list(names), range=[BLUE, GREY])
    return (
        alt.Chart()
        .transform_filter("isValid(datum.y)")
        .mark_line(strokeWidth=2, point=True)
        .encode(x=x, y=y, color=colour, tooltip=words(series="Line") + amounts(x="At", y="Value"))
    )


def _coverage_template(axis: str) -> Any:
    x = alt.X("x:Q", title=axis).scale(zero=False, nice=False, padding=8)
    y = alt.Y("y:Q", title="coverage").scale(zero=False).axis(format="%")
    band = alt.Chart().transform_filter("isValid(datum.low)").mark_area(color=BLUE, opacity=0.16)
    rule = alt.Chart().transform_filter("datum.is_first").mark_rule(strokeDash=[4, 4], color=MUTED)
    return alt.layer(
        band.encode(x=x, y="low:Q", y2="high:Q"),
        rule.encode(y="asked:Q"),
        rule.transform_filter("isValid(datum.chosen)").encode(x="chosen:Q"),
        _two_lines(x, y, ("target", "sources")),
    ).properties(height=260)


def coverage(sets: PredictionSets) -> Figure:
    """The target's coverage against the threshold, beside the sources'."""
    curve = sets.table().rename(columns={"threshold": "x", "ci_low": "low", "ci_high": "high"})
    # The largest score of all lies far out, and would squeeze the rest.
    curve = curve[:-1] if len(curve) > 3 and sets.threshold <= curve["x"].iloc[-2] else curve
    ours = curve[["x", "low", "high"]].assign(series="target", y=curve["coverage"])
    table = pd.concat(
        [ours, curve[["x"]].assign(series="sources", y=curve["source"])], ignore_index=True
    )
    chosen = sets.threshold if math.isfinite(sets.threshold) else math.nan
    table = table.assign(asked=sets.coverage, chosen=chosen, is_first=table.index == 0)
    axis = (
        "one less the least probability in a set" if sets.classes else "reach beyond the prediction"
    )
    title = "Coverage by threshold: the lower bound meets the goal at the one chosen"
    return Figure(_coverage_template, table, title, sets.summary(), (f"threshold: {axis}",))


def _labels_template() -> Any:
    x = alt.X("x:Q", title="new labels").scale(type="log", nice=False, padding=8)
    y = alt.Y("y:Q", title="width of the interval")
    return _two_lines(x, y, ("chosen rows", "random rows")).properties(height=200)


def label_plan(plan: pd.DataFrame) -> Figure:
    columns = {"chosen rows": "width", "random rows": "width_at_random"}
    parts = [
        pd.DataFrame({"x": plan["added"], "y": plan[c], "series": k}) for k, c in columns.items()
    ]
    first = plan.iloc[0]
    said = (
        f"With {first.added:,.0f} new labels the width is {numbers.number(first.width)} for chosen "
        f"rows, and {numbers.number(first.width_at_random)} for random ones."
    )
    return Figure(_labels_template, pd.concat(parts), "From the target's labels alone", said)
