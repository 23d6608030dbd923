"""Charts of a risk estimate: the forest plot, the test, the weights and the folds."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..data import numbers
from ..data.errors import InputError
from ..data.groups import OVERALL
from ..risk.events import FoldDone
from ..risk.metrics.regression import INTERCEPT
from ..risk.result import RiskResult
from ..risk.shift import TARGET_ONLY
from ..risk.wording import labelled
from . import curves, labels, sites
from . import risk_questions as questions
from .figure import Figure
from .forest import forest
from .marks import amounts, words
from .style import BLUE, GREY, LINE, MUTED, ORANGE, VERMILION
from .tried import lines_of

_FEW_THRESHOLDS, _MOST_FIGURES = 3, 24
# The dashed line marks no effect, or perfect calibration.
_NEUTRAL = {
    "coefficient": 0.0,
    "calibration_intercept": 0.0,
    "calibration_slope": 1.0,
    "observed_expected": 1.0,
}


def estimates(result: RiskResult) -> list[Figure]:
    """A forest plot for each loss."""
    return forests(result, lines_of(result, None))


def forests(result: RiskResult, lines: pd.DataFrame) -> list[Figure]:
    return [*_of_loss(result, lines[lines["loss"] == loss], loss) for loss in result.losses]


def _of_loss(result: RiskResult, lines: pd.DataFrame, loss: str) -> list[Figure]:
    """Many thresholds make a curve. An intercept is on a scale of its own."""
    if lines["model"].nunique() > 1:
        lines = _prefixed(lines, lines["model"])
    if "term" in lines and lines["term"].notna().any():
        parts = lines.groupby(lines["term"] == INTERCEPT)
        return [
            _forest(result, _prefixed(part, part["term"]), "coefficient" if not last else INTERCEPT)
            for last, part in parts
        ]
    if "threshold" not in lines or lines["threshold"].isna().all():
        return [_forest(result, lines, loss)]
    if lines["threshold"].nunique() <= _FEW_THRESHOLDS:
        return [_forest(result, _prefixed(lines, lines["threshold"].map("at {:g}".format)), loss)]
    shown = lines[lines["role"] != "other"].rename(columns={"label": "series"})
    return [curves.by_threshold(shown, _title(result, shown, loss), questions.spoken(loss))]


def _prefixed(lines: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    order = np.argsort(pd.factorize(keys)[0], kind="stable")
    return lines.assign(label=keys + " · " + lines["label"]).iloc[order]


def _title(result: RiskResult, lines: pd.DataFrame, loss: str) -> str:
    models = lines["model"].unique()
    subject = models[0] or result.outcome or ""
    of = (
        f" {'for' if loss in ('coefficient', INTERCEPT) else 'of'} {subject}"
        if len(models) == 1 and subject != ""
        else ""
    )
    title = (
        f"{questions.spoken(loss)}{of} in {result.target}, with {100 * result.level:g}% intervals"
    )
    return title[0].upper() + title[1:]


def _forest(result: RiskResult, lines: pd.DataFrame, loss: str) -> Figure:
    flags = [f"⚠ {warning}" if warning else "" for warning in lines["warning"]]
    title, first = _title(result, lines, loss), lines.iloc[0]
    if lines["exact_low"].notna().any():
        title += "; the band is the interval if sites were alike"
    is_alone = first["shift"] == TARGET_ONLY and (lines["shift"] == TARGET_ONLY).sum() == 1
    guide = _NEUTRAL.get(loss, first["estimate"] if is_alone else None)
    return forest(lines.assign(flag=flags), title, questions.spoken(loss), guide)


def groups(result: RiskResult) -> list[Figure]:
    """Each subgroup under the last grid, beside its target-only estimate."""
    table = labelled(result.table())
    if "group" not in table:
        raise InputError("There are no subgroups: pass by=.")
    table = table[table["shift"].isin([TARGET_ONLY, [*result.shifts][-1]])]
    figures = []
    for (model, loss), rows in table.groupby(["model", "loss"], sort=False):
        rows = pd.concat([part for _, part in rows.groupby("group", sort=False)])
        alone = rows["shift"] == TARGET_ONLY
        lines = rows.assign(
            label=rows["group"] + " · " + rows["shift"].mask(alone, "target only"),
            role=np.where(alone, "other", "current"),
        )
        overall = rows[rows["group"] == OVERALL]["estimate"].iloc[-1]
        title = f"{questions.spoken(loss)}{f' of {model}' if model else ''} by subgroup"
        figures.append(forest(lines, title, questions.spoken(loss), overall))
    return figures[:_MOST_FIGURES]


def _test_template() -> Any:
    x = alt.X(
        "z:Q", title="test statistic z", scale=alt.Scale(nice=False), axis=alt.Axis(grid=False)
    )
    y = alt.Y("density:Q", axis=None, scale=alt.Scale(domain=[0, 0.48]))
    base = alt.Chart().encode(x=x)
    null = base.transform_filter("datum.part == 'null'").encode(y=y.stack(None))
    tails = null.transform_filter("datum.side != 0").encode(detail="side:N")
    seen = base.transform_filter("datum.part == 'seen'").encode(
        y=y, tooltip=words(label="Observed")
    )
    return alt.layer(
        null.mark_area(color=LINE, line={"color": MUTED, "strokeWidth": 1}),
        tails.mark_area(color=VERMILION, opacity=0.5),
        seen.mark_rule(color=BLUE, strokeWidth=2.5).encode(y2=alt.datum(0)),
        seen.mark_point(color=BLUE, size=90),
        seen.mark_text(
            align=alt.expr("datum.z > 0 ? 'right' : 'left'"),
            dx=alt.expr("datum.z > 0 ? -10 : 10"),
            fontWeight=600,
        ).encode(text="label:N"),
    ).properties(height=170)


def test(result: RiskResult, shift: str | None = None) -> Figure:
    """The test statistic against its distribution if the grid is true."""
    table = result.table()
    rows = table[table["shift"] == result.grid(shift).shift.name].dropna(subset="z")
    if rows.empty:
        raise InputError("There is no test: it needs target labels, and something shared.")
    row, critical = rows.iloc[0], float(ndtri((1 + result.level) / 2))
    z = np.sort([*np.linspace(-4, 4, 41), -critical, critical])
    null = {"z": z, "density": np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)}
    null["side"] = np.sign(z) * (np.abs(z) >= critical)
    label = f"z = {row['z']:.2f}, {numbers.p_phrase(row['p_value'])}"
    seen = {"part": "seen", "z": np.clip(row["z"], -12, 12), "density": 0.45, "label": label}
    drawn = pd.concat([pd.DataFrame({"part": "null", **null}), pd.DataFrame([seen])])
    said = f"The observed statistic is {label}; the test rejects beyond ±{critical:.2f}."
    return Figure(_test_template, drawn, "The statistic, against what a true grid would give", said)


def _overlap_template() -> Any:
    return (
        alt.Chart()
        .mark_rect(opacity=0.6)
        .encode(
            x=alt.X("low:Q", title="weight (log scale)")
            .scale(type="log", nice=False)
            .axis(grid=False, format="~g"),
            x2="high:Q",
            y=alt.Y("share:Q", title="share of rows").axis(format="%"),
            y2=alt.datum(0),
            color=alt.Color("side:N", title=None).scale(
                domain=["target", "sources"], range=[BLUE, ORANGE]
            ),
            tooltip=words(side="Rows")
            + amounts(low="Weight from", high="to")
            + amounts(".1%", share="Share"),
        )
        .properties(height=170)
    )


def overlap(result: RiskResult, shift: str | None = None) -> list[Figure]:
    """For each block that is reweighted, the weights in the target and in its sources."""
    bins, table = result.weight_bins(shift), result.overlap()
    if bins.empty:
        raise InputError("No rows are reweighted: no block after the first is shared.")
    return [
        Figure(
            _overlap_template,
            bins[(bins["block"] == row.block) & (bins["share"] > 0)],
            f"Weights for the block “{row.block}”",
            f"Histograms of the weights. {row.source_rows:,} source rows have an effective size "
            f"of {row.effective_n:,.0f}, and the overlap is {'poor' if row.poor else 'adequate'}.",
        )
        for row in table[table["shift"] == result.grid(shift).shift.name].itertuples()
    ]


def _fold_template(loss: str) -> Any:
    base = alt.Chart().encode(
        x=alt.X("step:O", title="fold", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        tooltip=words(step="Fold") + amounts(estimate="This fold", running="So far"),
    )
    series = alt.Scale(domain=["this fold alone", "all folds so far"], range=[GREY, BLUE])

    def named(name: str) -> Any:
        layer = base.transform_calculate(series=repr(name))
        return layer.encode(color=alt.Color("series:N", title=None, scale=series))

    y = alt.Y("estimate:Q", title=loss, scale=alt.Scale(zero=False, padding=14))
    running = named("all folds so far").encode(y="running:Q")
    return alt.layer(
        base.mark_point(opacity=0),
        named("this fold alone").mark_point(size=110).encode(y=y),
        running.mark_line(strokeWidth=2),
        running.mark_point(size=45, shape="square"),
    ).properties(height=180)


def _fold_figure(folds: pd.DataFrame, steps: int, loss: str) -> Figure:
    """Folds still to come keep their place on the axis."""
    table = (
        folds[["estimate", "running"]].astype(float).reset_index(drop=True).reindex(range(steps))
    )
    said = f"Estimates by fold: {', '.join(map(numbers.number, folds['estimate']))}."
    table = table.assign(step=range(1, steps + 1))
    return Figure(
        _fold_template, table, "The estimate, fold by fold", said, (questions.spoken(loss),)
    )


def fold_figure(events: Sequence[FoldDone], loss: str) -> Figure:
    """The folds of a fit that is still running."""
    steps = events[-1].folds * events[-1].repeat
    return _fold_figure(pd.DataFrame(map(vars, events)), steps, loss)


def folds(result: RiskResult, shift: str | None = None) -> Figure:
    """Each fold's estimate, and the running one."""
    table = result.folds()
    table = table[table["shift"] == result.grid(shift).shift.name]
    if table.empty:
        raise InputError("No fold has an estimate of its own: this one takes all rows at once.")
    return _fold_figure(table, len(table), result.labels[0])


CHARTS: dict[str, Any] = {
    "estimates": estimates,
    "test": test,
    "overlap": overlap,
    "folds": folds,
    "groups": groups,
    "deviations": lambda result, **which: sites.deviations(
        result.deviations(**which), result.level
    ),
    "backtest": lambda result, **which: sites.backtest(
        result.backtest(**which), which.get("loss") or result.labels[0]
    ),
    "calibration_curve": lambda result, **which: curves.calibration_curve(
        result.calibration_curve(**which)
    ),
    "decisions": lambda result, **which: curves.decisions(result.decision_curve(**which)),
    "sets": lambda result, **which: labels.coverage(result.prediction_sets(**which)),
    "labels": lambda result, **which: labels.label_plan(result.label_plan(**which)),
    **questions.CHARTS,
}
