"""Charts of target means: estimates, errors, balance and overlap."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..data import numbers
from ..data.errors import check_choice
from ..data.groups import OVERALL
from ..means.result import MeanResult
from . import mcboost as trace_charts
from .figure import Figure
from .forest import forest
from .marks import IN_ORDER, amounts, once, shapes, words
from .style import BLUE, GREY, LINE, MUTED, ORANGE, PALETTE

MOST_LINES = 60
_MOST_TERMS = 20
_BALANCED = 0.1
_OBSERVED = "the target's own outcomes, which no estimate reads"
_FIXED_COLOURS = {"unweighted": GREY, "naive": GREY, "mcboost": BLUE}


def _of_target(table: pd.DataFrame, result: MeanResult, target: Any) -> tuple[pd.DataFrame, Any]:
    target = check_choice("target", target, result.targets, 0)
    return table[[name == target for name in table.target]], target


def _varying(table: pd.DataFrame, *keys: str) -> list[str]:
    return [key for key in ("target", *keys) if table[key].nunique() > 1] or ["target"]


def estimates(result: MeanResult, target: Any = None, groups: bool = True) -> Figure:
    """Every target, or one; with or without its groups."""
    cautions = [each.caution for *_, each in result.estimates()]
    table = result.table().assign(trouble=[str(each.kind) if each else "" for each in cautions])
    if target is not None:
        table = _of_target(table, result, target)[0]
    overall = table[table.group == OVERALL]
    if not groups or len(table) > MOST_LINES >= len(overall) > len(result.methods):
        table = overall
    varying, main = _varying(table, "group", "method"), result.main_method
    lines = []
    for row in table.to_dict("records"):
        role = "alarm" if row["note"] else "current" if row["method"] == main else "other"
        label = " · ".join(str(row[key]) for key in varying)
        detail = row["note"] or f"effective size {numbers.count(row['effective_n'])}"
        figure = numbers.number(row["estimate"])
        if row["note"]:
            figure += f"  ⚠ {row['trouble']}"
        lines.append(row | {"label": label, "role": role, "detail": detail, "remark": figure})
        if row["method"] == result.methods[-1] and numbers.is_number(row.get("observed")):
            where = [str(row[key]) for key in varying if key != "method"]
            label, seen = " · ".join([*where, "observed"]), row["observed"]
            shown = {"label": label, "estimate": seen, "remark": numbers.number(seen)}
            lines.append(shown | {"role": "reference", "detail": _OBSERVED})
    title = (
        f"Estimates with {100 * result.level:g}% intervals; the dashed line is the source's mean"
    )
    drawn = pd.DataFrame(lines[:MOST_LINES])
    return forest(drawn, title, f"mean of {result.source.outcome}", result.source.mean)


def _dots(axis: str, methods: tuple[str, ...], band: float) -> Any:
    """A line for each label, with a mark for each method, about zero."""
    colours = [_FIXED_COLOURS.get(name) for name in methods]
    bright = iter(colour for colour in PALETTE if colour not in colours and colour != GREY)
    legend = alt.Legend(title=None, columns=4)
    dots = (
        alt.Chart()
        .mark_point(size=80, opacity=0.9)
        .encode(
            x=alt.X("value:Q", title=axis, scale=alt.Scale(padding=12)),
            y=alt.Y("label:N", title=None, sort=IN_ORDER).axis(grid=True),
            color=alt.Color("method:N", legend=legend).scale(
                domain=methods, range=[colour or next(bright) for colour in colours]
            ),
            shape=alt.Shape("method:N", legend=legend).scale(
                domain=methods, range=shapes(len(methods))
            ),
            tooltip=words(label="Label", method="Method") + amounts(value="Value"),
        )
    )
    zero = once().mark_rule(color=MUTED).encode(x=alt.datum(0))
    shade = once().mark_rect(color=LINE, opacity=0.6).encode(x=alt.datum(-band), x2=alt.datum(band))
    return alt.layer(shade, zero, dots).properties(height=alt.Step(24))


def _dot_table(labels: Sequence[str], methods: Sequence[str], values: Any) -> pd.DataFrame:
    table = pd.DataFrame({"label": list(labels), "method": list(methods), "value": list(values)})
    return table.assign(order=range(len(table)))


def errors(result: MeanResult, target: Any = None) -> Figure:
    """Each method's error where the truth is known."""
    table = result.errors() if target is None else _of_target(result.errors(), result, target)[0]
    table, methods = table.head(MOST_LINES), result.methods
    keys = _varying(table, "group")
    labels = [" · ".join(map(str, parts)) for parts in table[keys].itertuples(index=False)]
    dots = _dot_table(
        np.repeat(labels, len(methods)).tolist(),
        methods * len(labels),
        table[methods].to_numpy().ravel(),
    )
    means = table[methods].abs().mean()
    said = ", ".join(f"{name} {numbers.number(value)}" for name, value in means.items())
    arguments = ("estimate minus observed mean", tuple(methods), 0.0)
    return Figure(_dots, dots, "Error of each method", f"Mean absolute errors: {said}.", arguments)


def balance(result: MeanResult, target: Any = None) -> Figure:
    """The least balanced features, before and after weighting."""
    table, target = _of_target(result.balance(), result, target)
    labels = [
        f"{name}: {level}" if level else str(name)
        for name, level in zip(table.feature, table.level, strict=True)
    ]
    table = table.assign(label=labels)
    before = table[table.method == "unweighted"]
    worst = before.label.iloc[
        np.argsort(-before.difference.abs().to_numpy())[:_MOST_TERMS]
    ].tolist()
    shown = pd.concat([table[table.label == label] for label in worst] or [table])
    largest = table.difference.abs().groupby(table.method, sort=False).max()
    said = ", ".join(f"{name} {value:.2f}" for name, value in largest.items())
    return Figure(
        _dots,
        _dot_table(shown.label, shown.method, shown.difference),
        f"Balance with {target}",
        f"Largest standardised differences: {said}.",
        ("source minus target, in standard deviations", tuple(largest.index), _BALANCED),
    )


def _mirrored_bars() -> Any:
    return (
        alt.Chart()
        .transform_calculate(signed="datum.sample == 'source' ? datum.share : -datum.share")
        .mark_bar(binSpacing=1)
        .encode(
            x=alt.X(
                "low:Q",
                bin="binned",
                title="chance of being a source row, for samples of equal size",
            ).axis(values=[0, 0.2, 0.4, 0.6, 0.8, 1]),
            x2="high:Q",
            y=alt.Y("signed:Q", title="share of the sample", stack=None).axis(
                labelExpr="format(abs(datum.value), '.0%')"
            ),
            color=alt.Color("sample:N", title=None).scale(
                domain=["source", "target"], range=[BLUE, ORANGE]
            ),
            tooltip=words(sample="Sample") + amounts(".1%", share="Share"),
        )
    )


def overlap(result: MeanResult, target: Any = None) -> Figure:
    """The propensity score in the source, above, and in the target, below."""
    table, target = _of_target(result.overlap(), result, target)
    shared = table.groupby("low").share.min().sum()
    said = f"The two distributions of the score have {numbers.percent(shared)} in common."
    return Figure(_mirrored_bars, table.drop(columns="target"), f"Overlap with {target}", said)


def trace(result: MeanResult) -> list[Figure]:
    """MCBoost's audit statistic and group residuals, round by round."""
    charts = trace_charts.statistic, trace_charts.residual_paths
    return [chart(result.records) for chart in charts if result.records]


def calibration(result: MeanResult) -> list[Figure]:
    """Group residuals and calibration, before MCBoost and after its last kept round."""
    kept = [record for record in result.records if record.kept]
    return trace_charts.before_and_after(result.records, kept[-1]) if kept else []


CHARTS: dict[str, Any] = {
    "estimates": estimates,
    "errors": errors,
    "trace": trace,
    "calibration": calibration,
    "balance": balance,
    "overlap": overlap,
}
