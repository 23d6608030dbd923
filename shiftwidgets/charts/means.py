"""Charts of target means: estimates, errors, balance and overlap."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..data import numbers
from ..data.errors import check_choice
from ..data.groups import OVERALL
from ..means.answers import Answer
from ..means.result import MeanResult
from ..means.weights_result import WeightsResult
from . import mcboost as trace_charts
from .figure import Figure
from .forest import forest
from .marks import IN_ORDER, amounts, once, shapes, words
from .style import BLUE, GREY, LINE, MUTED, ORANGE, PALETTE, PAPER

MOST_LINES, MOST_SCALES = 60, 8
_MOST_TERMS = 20
_BALANCED = 0.1
_OBSERVED = "the target's own outcomes, which no estimate reads"
_BEFORE = "before"
_FIXED_COLOURS = {_BEFORE: GREY, "naive": GREY, "mcboost": BLUE}


def _of_target(table: pd.DataFrame, result: WeightsResult, target: Any) -> tuple[pd.DataFrame, Any]:
    target = check_choice("target", target, result.weighings, 0)
    return table[[name == target for name in table.target]], target


def _varying(table: pd.DataFrame, *keys: str) -> list[str]:
    return [key for key in ("target", *keys) if table[key].nunique(dropna=False) > 1] or ["target"]


def _label(row: dict[str, Any], keys: Sequence[str]) -> str:
    return " · ".join(str(row[key]) for key in keys if not pd.isna(row[key]))


def _cut(title: str, count: int) -> str:
    return f"{title} (the first {MOST_LINES} of {count:,} lines)" if count > MOST_LINES else title


def by_scale(result: MeanResult) -> list[MeanResult]:
    """The parts of a result that can share an axis: all its shares, and each other figure."""
    parts: dict[Any, list[Answer]] = {}
    for each in result.answers:
        key = None if each.is_share else (each.source.outcome, each.source.binary, each.statistic)
        parts.setdefault(key, []).append(each)
    return [replace(result, answers=answers) for answers in parts.values()]


def _axis(result: MeanResult) -> str:
    first, *others = result.answers
    if not others:
        return first.subject
    what = "share" if first.is_share else "number"
    is_one = all(each.source.outcome == first.source.outcome for each in others)
    return f"{what} by {first.source.outcome}" if is_one else what


def estimates(result: MeanResult, target: Any = None, groups: bool = True) -> list[Figure]:
    """Every target, or one; with or without its groups. Each scale has a chart."""
    return [_forest(part, target, groups) for part in by_scale(result)[:MOST_SCALES]]


def _forest(result: MeanResult, target: Any, groups: bool) -> Figure:
    behind = [(answer, each.caution) for _, answer, _, each in result.estimates()]
    table = result.table().assign(
        trouble=[str(caution.kind) if caution else "" for _, caution in behind],
        answer=[_answer_label(answer, result) for answer, _ in behind],
    )
    if target is not None:
        table = _of_target(table, result, target)[0]
    overall, main = table[table.group == OVERALL], result.main_method
    title = f"Estimates with {100 * result.level:g}% intervals"
    if not groups or len(table) > MOST_LINES >= len(overall) > len(result.methods):
        title += ", without the groups" * (groups and len(overall) < len(table))
        table = overall
    varying, lines = _varying(table, "answer", "group", "method"), []
    for row in table.to_dict("records"):
        role = "alarm" if row["note"] else "current" if row["method"] == main else "other"
        detail = row["note"] or f"effective size {numbers.count(row['effective_n'])}"
        figure = numbers.number(row["estimate"])
        if row["note"]:
            figure += f"  ⚠ {row['trouble']}"
        shown = {"label": _label(row, varying), "role": role, "detail": detail, "remark": figure}
        lines.append(row | shown)
        if row["method"] == result.methods[-1] and numbers.is_number(seen := row.get("observed")):
            where = _label(row, [key for key in varying if key != "method"])
            label = f"{where} · observed" if where else "observed"
            shown = {"label": label, "estimate": seen, "remark": numbers.number(seen)}
            lines.append(shown | {"role": "reference", "detail": _OBSERVED})
    guide = result.source.mean if len(result.answers) == 1 and result.answers[0].is_mean else None
    title = _cut(title, len(lines)) + "; the dashed line is the source's mean" * (guide is not None)
    return forest(pd.DataFrame(lines[:MOST_LINES]), title, _axis(result), guide)


def _answer_label(answer: Answer, result: MeanResult) -> str:
    source = answer.source
    if all(each.source.outcome == source.outcome for each in result.answers):
        return source.coding.event
    return f"{source.outcome}: {source.coding.event}"


def _dots(axis: str, methods: tuple[str, ...], band: float) -> Any:
    """A line for each label, with a mark for each method, about zero."""
    colours = [_FIXED_COLOURS.get(name) for name in methods]
    bright = cycle(colour for colour in PALETTE if colour not in colours and colour != GREY)
    legend = alt.Legend(title=None, columns=2, labelLimit=0)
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


def errors(result: MeanResult, target: Any = None) -> list[Figure]:
    """Each method's error where the truth is known."""
    parts = [part for part in by_scale(result) if part.has_observed] or [result]
    return [_errors(part, target) for part in parts[:MOST_SCALES]]


def _errors(result: MeanResult, target: Any) -> Figure:
    table = result.errors() if target is None else _of_target(result.errors(), result, target)[0]
    methods, keys = result.methods, _varying(table, *result.keys, "group")
    shown = table.head(MOST_LINES)
    labels = [_label(row, keys) for row in shown.to_dict("records")]
    dots = _dot_table(
        np.repeat(labels, len(methods)).tolist(),
        methods * len(labels),
        shown[methods].to_numpy().ravel(),
    )
    means = table[methods].abs().mean()
    said = ", ".join(f"{name} {numbers.number(value)}" for name, value in means.items())
    arguments = (f"estimate minus observed {_axis(result)}", tuple(methods), 0.0)
    title = _cut("Error of each method", len(table))
    return Figure(_dots, dots, title, f"Mean absolute errors: {said}.", arguments)


def _histogram() -> Any:
    return (
        alt.Chart()
        .mark_bar(color=BLUE, stroke=PAPER)
        .encode(
            x=alt.X("low:Q", title="weight, over the mean weight")
            .scale(type="log", base=2, nice=False)
            .axis(format="~g"),
            x2="high:Q",
            y=alt.Y("share:Q", title="share of the rows").axis(format="%"),
            y2=alt.datum(0),
            tooltip=amounts(".2f", low="From", high="to") + amounts(".1%", share="Share"),
        )
        .properties(height=160)
    )


def weights(result: WeightsResult, target: Any = None, method: str | None = None) -> Figure:
    """How one method's weights are spread; the smallest share a bar."""
    table, target = _of_target(result.design_effects(), result, target)
    method = check_choice("method", method, table.method, 0)
    values = result.weighings[target].weights[method]
    steps = np.floor(3 * np.log2(np.maximum(values[values > 0] / values.mean(), 1 / 64)))
    bins, counts = np.unique(steps, return_counts=True)
    drawn = {"low": 2 ** (bins / 3), "high": 2 ** ((bins + 1) / 3), "share": counts / len(values)}
    effect = table.design_effect[table.method == method].iloc[0]
    said = f"The design effect is {effect:.2f}."
    return Figure(_histogram, pd.DataFrame(drawn), f"Weights for {target}, by {method}", said)


def balance(result: WeightsResult, target: Any = None) -> Figure:
    """The least balanced features, before and after weighting."""
    table, target = _of_target(result.balance(), result, target)
    labels = [
        f"{name}: {level}" if level else str(name)
        for name, level in zip(table.feature, table.level, strict=True)
    ]
    # The source may have weights of its own.
    table = table.assign(label=labels).replace({"method": {"unweighted": _BEFORE}})
    before = table[table.method == _BEFORE]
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


def overlap(result: WeightsResult, target: Any = None) -> Figure:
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


WEIGHT_CHARTS: dict[str, Any] = {"balance": balance, "weights": weights, "overlap": overlap}
CHARTS: dict[str, Any] = {
    "estimates": estimates,
    "errors": errors,
    "trace": trace,
    "calibration": calibration,
    **WEIGHT_CHARTS,
}
