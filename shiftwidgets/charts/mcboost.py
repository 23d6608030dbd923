"""Charts of an MCBoost fit. They need only its records, so they can draw while it runs."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from ..data import numbers
from ..mcboost.audit import AuditResult
from ..mcboost.trace import RoundRecord
from .bars import bars
from .figure import Figure
from .marks import IN_ORDER, amounts, once, words
from .style import BLUE, GREY, INK, MUTED, ORANGE, PAPER, VERMILION

_MOST_GROUPS, _MOST_AUDITED = 17, 10
_STAGES = alt.Scale(domain=["start", "after the round"], range=[GREY, BLUE])
_STAGE_SHAPES = alt.Scale(domain=["start", "after the round"], range=["square", "circle"])
_ROUND = alt.X("round:O", title="round").axis(labelAngle=0, labelOverlap=True, labelFontSize=11)


def _statistic() -> Any:
    rows = alt.Scale(domain=["training rows", "held-out rows"], range=[BLUE, ORANGE])
    base = alt.Chart().encode(
        x=_ROUND,
        y=alt.Y("value:Q", title="correlation with the residuals"),
        color=alt.Color("rows:N", title=None, scale=rows),
    )
    tooltip = (
        words(round="Round", auditor="Auditor")
        + amounts(value="Value")
        + words(verdict="Verdict", finding="Finding")
    )
    dots = base.mark_point(strokeWidth=2).encode(tooltip=tooltip)
    rejected = base.transform_filter("datum.verdict != 'kept'").mark_point(size=22)
    level = alt.Chart().transform_aggregate(threshold="max(threshold)").encode(y="threshold:Q")
    label = level.mark_text(align="left", baseline="bottom", dx=2, dy=-3, color=VERMILION)
    return alt.layer(
        level.mark_rule(color=VERMILION, strokeDash=[5, 4]),
        label.encode(x=alt.value(0), text=alt.value("stopping threshold")),
        base.mark_line(strokeWidth=2),
        dots,
        rejected.encode(color=alt.value(PAPER), tooltip=tooltip),
    ).properties(height=200)


def statistic(records: Sequence[RoundRecord]) -> Figure:
    """What each round's auditor found. A hollow point is a round that was not kept."""
    table = pd.DataFrame(
        {
            "round": record.round,
            "rows": rows,
            "value": value,
            "threshold": record.threshold,
            "auditor": record.auditor,
            "verdict": "kept" if record.kept else "not kept",
            "finding": record.finding,
        }
        for record in records
        for rows, value in (
            ("training rows", record.audit_train),
            ("held-out rows", record.audit_held_out),
        )
    )
    said = (
        f"The audit statistic over {len(records) - 1} rounds, against a stopping threshold of "
        f"{numbers.number(records[0].threshold)}."
    )
    return Figure(_statistic, table, "What the auditor still finds", said)


def _groups(records: Sequence[RoundRecord]) -> list[str]:
    """The groups with the largest residuals at the start, in their own order."""
    first = records[0].residuals
    worst = set(sorted(first, key=lambda name: -abs(first[name]))[:_MOST_GROUPS])
    return [name for name in first if name in worst]


def _paths() -> Any:
    lines = alt.Chart().encode(
        x=_ROUND,
        y=alt.Y("residual:Q", title="outcome minus prediction"),
        detail="group:N",
        tooltip=words(group="Group", round="Round") + amounts(residual="Residual"),
    )
    zero = once().mark_rule(color=INK).encode(y=alt.datum(0))
    return alt.layer(
        zero, lines.mark_line(opacity=0.45, strokeWidth=1.5), lines.mark_point(size=28, opacity=0.7)
    ).properties(height=200)


def residual_paths(records: Sequence[RoundRecord]) -> Figure:
    """Each group's mean residual. A round that was not kept leaves it where it was."""
    rows, state, groups = [], records[0], _groups(records)
    for record in records:
        state = record if record.kept else state
        rows += [(record.round, name, state.residuals[name]) for name in groups]
    first, last = (max(map(abs, each.residuals.values())) for each in (records[0], state))
    said = (
        f"The largest group residual goes from {numbers.number(first)} to {numbers.number(last)}."
    )
    table = pd.DataFrame(rows, columns=["round", "group", "residual"])
    return Figure(_paths, table, "Residual in each group", said)


def _extent(**channels: str) -> Any:
    """Unseen marks at the extremes of all rounds, so that axes stay still under the slider."""
    return (
        alt.Chart()
        .transform_filter("datum.extent")
        .mark_point(opacity=0, aria=False)
        .encode(**channels)
    )


def _stage_marks() -> Any:
    legend = alt.Legend(title=None)
    return (
        alt.Chart()
        .transform_filter("!datum.extent")
        .encode(color=alt.Color("stage:N", scale=_STAGES, legend=legend))
    )


def _dumbbells() -> Any:
    y = alt.Y("group:N", title=None, sort=IN_ORDER)
    marks = _stage_marks().encode(x=alt.X("residual:Q", title="outcome minus prediction"), y=y)
    zero = once().mark_rule(color=MUTED).encode(x=alt.datum(0))
    return alt.layer(
        zero,
        marks.mark_line(strokeWidth=1.5).encode(detail="group:N", color=alt.value(GREY)),
        marks.mark_point().encode(
            shape=alt.Shape("stage:N", scale=_STAGE_SHAPES, title=None),
            tooltip=words(group="Group", stage="Stage") + amounts(residual="Residual"),
        ),
        _extent(x="residual:Q"),
    ).properties(height=alt.Step(19))


def _calibration() -> Any:
    scale = alt.Scale(zero=False)
    marks = _stage_marks().encode(
        x=alt.X("predicted:Q", title="mean prediction", scale=scale),
        y=alt.Y("observed:Q", title="mean outcome", scale=scale),
    )
    diagonal = (
        alt.Chart()
        .transform_filter("datum.extent")
        .mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1)
        .encode(x="predicted:Q", y="observed:Q")
    )
    tooltip = words(stage="Stage") + amounts(predicted="Predicted", observed="Observed")
    points = marks.mark_point(size=50).encode(
        shape=alt.Shape("stage:N", scale=_STAGE_SHAPES, title=None), tooltip=tooltip
    )
    return alt.layer(diagonal, marks.mark_line(strokeWidth=1.5), points).properties(height=280)


def before_and_after(records: Sequence[RoundRecord], record: RoundRecord) -> list[Figure]:
    """Group residuals and calibration at the start and after one round."""
    groups = _groups(records)
    stages = (("start", records[0]), ("after the round", record))
    reach = max(abs(each.residuals[name]) for each in records for name in groups)
    residuals = [
        {"group": name, "order": at, "stage": stage, "residual": each.residuals[name]}
        for stage, each in stages
        for at, name in enumerate(groups)
    ]
    residuals += [{"residual": side * reach, "extent": True} for side in (-1, 1)]
    values = [*point[:2] for each in records for point in each.calibration]
    points = [
        {"stage": stage, "predicted": predicted, "observed": observed}
        for stage, each in stages
        for predicted, observed, _ in each.calibration
    ]
    points += [
        {"predicted": end, "observed": end, "extent": True} for end in (min(values), max(values))
    ]
    worst = max(groups, key=lambda name: abs(record.residuals[name]))
    gap = sum(
        abs(predicted - observed) * share for predicted, observed, share in record.calibration
    )
    after = f"After round {record.round}"
    return [
        Figure(
            _dumbbells,
            pd.DataFrame(residuals),
            "Subgroup residuals",
            f"{after}, the worst is {numbers.number(record.residuals[worst])}, in {worst}.",
        ),
        Figure(
            _calibration,
            pd.DataFrame(points),
            "Calibration",
            f"{after}, bins of the prediction are off by {numbers.number(gap)} on average.",
        ),
    ]


def worst_subgroups(result: AuditResult) -> Figure:
    """An audit's worst subgroups, each with its mean residual."""
    top = result.table().head(_MOST_AUDITED)
    remarks = [f"{sigmas:.1f} standard deviations" for sigmas in top.sigmas]
    lines = top.assign(label=top.subgroup, value=top.residual, flagged=False, remark=remarks)
    title = "The worst calibrated subgroups"
    return bars(lines, title, result.summary(), "outcome minus score", ".2~g")
