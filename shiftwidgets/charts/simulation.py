"""Charts of a simulation: sampling distributions, intervals, and error against shift."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..data import numbers
from ..data.arrays import FloatArray
from ..data.errors import InputError, check_choice
from ..simulation.experiment import EFFICIENT, TARGET_ONLY_METHOD
from ..simulation.resampling import PROPENSITIES
from ..simulation.result import SimulationResult
from .figure import Figure
from .marks import amounts, part, shapes, words
from .style import BLUE, GREY, INK, MUTED, ORANGE, PALETTE, PAPER, VERMILION

_OUTLINE_POINTS = 36
_MOST_INTERVALS = 100


def has_shift_axis(result: SimulationResult) -> bool:
    return result.scenario == "adaptability"


def _violin_template(count: int) -> Any:
    x = alt.X("estimate:Q", title="estimate", scale=alt.Scale(zero=False, nice=False, padding=8))
    y = alt.Y("low:Q", axis=None, scale=alt.Scale(domain=[count - 0.5, -0.9], nice=False))
    fill = alt.Color("role:N", legend=None).scale(
        domain=["reference", "main", "other"], range=[GREY, BLUE, ORANGE]
    )
    tooltip = words(method="Method", figures="Figures")
    centres, truth = part("centre").encode(y=y, tooltip=tooltip), part("truth").encode(x=x)
    return alt.layer(
        part("outline")
        .mark_area(opacity=0.75, interpolate="monotone", orient="vertical")
        .encode(x=x, y=y, y2="high:Q", color=fill, detail="method:N"),
        truth.mark_rule(color=INK, strokeDash=[5, 3]),
        truth.mark_text(align="left", dx=5, dy=6).encode(y=alt.value(0), text=alt.value("truth")),
        centres.mark_point(filled=True, color=PAPER, stroke=INK, strokeWidth=1.5, size=50).encode(
            x=x
        ),
        centres.mark_text(align="right", dx=-10, fontSize=12).encode(
            x=alt.value(0), text="method:N"
        ),
        centres.mark_text(align="left", dx=10, color=MUTED).encode(
            x=alt.value("width"), text="figures:N"
        ),
    ).properties(height=(44 if count < 8 else 34) * count + 16)


def _outline(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A kernel density of the middle 99% of the draws, scaled to a peak of 1."""
    low, quarter, three_quarters, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995])
    width = 0.8 * (three_quarters - quarter) * len(values) ** -0.2 or 1e-9
    places = np.linspace(low - 2 * width, high + 2 * width, _OUTLINE_POINTS)
    width = max(width, (places[1] - places[0]) / 2)
    density = np.exp(-(((places[:, None] - values) / width) ** 2) / 2).sum(axis=1)
    return places, density / density.max()


def distributions(result: SimulationResult) -> Figure:
    """A violin for each method; for adaptability, at the strongest shift."""
    draws, title = result.draws(), "What each estimator said, over the replicates"
    if has_shift_axis(result):
        strongest = draws["intensity"].max()
        draws, title = (
            draws[draws["intensity"] == strongest],
            f"{title}, at intensity {strongest:g}",
        )
    roles = dict.fromkeys((TARGET_ONLY_METHOD, "naive"), "reference")
    roles |= dict.fromkeys((EFFICIENT, "MCBoost"), "main")
    rows: list[dict[str, Any]] = [{"part": "truth", "estimate": result.truth}]
    methods = list(draws.dropna(subset="estimate").groupby("method", sort=False))
    said = []
    for line, (method, own) in enumerate(methods):
        figures = f"covers {own['covered'].sum():,} of {own['ci_low'].count():,}"
        mean = own["estimate"].mean()
        said.append(f"{method}: mean {numbers.number(mean)}, {figures}")
        rows.append(
            {"part": "centre", "method": method, "estimate": mean, "low": line, "figures": figures}
        )
        same = {"part": "outline", "method": method, "role": roles.get(str(method), "other")}
        rows += [
            {**same, "estimate": place, "low": round(line - half, 3), "high": round(line + half, 3)}
            for place, density in zip(*_outline(own["estimate"].to_numpy()), strict=True)
            for half in [0.42 * density]
        ]
    alt_text = f"Violin plots around the truth, {numbers.number(result.truth)}. {'; '.join(said)}."
    return Figure(_violin_template, pd.DataFrame(rows), title, alt_text, (len(methods),))


def _coverage_template() -> Any:
    verdicts = ["covers the truth", "misses it"]
    base = alt.Chart().encode(
        x=alt.X("place:Q", title="draw").scale(nice=False, zero=False, padding=8).axis(grid=False),
        color=alt.Color("verdict:N", title=None).scale(domain=verdicts, range=[BLUE, VERMILION]),
        tooltip=amounts(estimate="Estimate", ci_low="From", ci_high="to"),
    )
    y = alt.Y("ci_low:Q", title="interval", scale=alt.Scale(zero=False))
    shape = alt.Shape("verdict:N", title=None).scale(domain=verdicts, range=["circle", "diamond"])
    size = alt.Size("verdict:N", legend=None).scale(domain=verdicts, range=[16, 80])
    return alt.layer(
        base.mark_rule(strokeWidth=1.5).encode(y=y, y2="ci_high:Q"),
        base.mark_point().encode(y="estimate:Q", shape=shape, size=size),
        alt.Chart().mark_rule(color=INK, strokeDash=[5, 3]).encode(y="mean(truth):Q"),
    ).properties(height=240)


def methods_of(result: SimulationResult) -> list[str]:
    """The methods, with the one that is recommended first."""
    methods = dict.fromkeys(record["method"] for record in result.records)
    return sorted(methods, key=lambda method: method not in (EFFICIENT, "MCBoost"))


def coverage(result: SimulationResult, method: str | None = None) -> Figure:
    """One method's latest intervals, around the truth."""
    method = check_choice("method", method, methods_of(result), 0)
    draws = result.draws()
    own = draws[(draws["method"] == method) & draws["ci_low"].notna()]
    table = own[["estimate", "ci_low", "ci_high"]].assign(
        place=range(1, len(own) + 1),
        truth=result.truth,
        verdict=np.where(own["covered"], "covers the truth", "misses it"),
    )
    said = f"{method}: {own['covered'].sum():,} of {len(own):,} intervals cover"
    latest = f"; the last {_MOST_INTERVALS} are drawn" if len(own) > _MOST_INTERVALS else ""
    return Figure(_coverage_template, table.tail(_MOST_INTERVALS), said + latest, f"{said}.")


def _error_template(methods: tuple[str, ...]) -> Any:
    legend = alt.Legend(title=None, columns=4, labelLimit=220)
    base = alt.Chart().encode(
        x=alt.X("intensity:Q", title="intensity of the shift").axis(grid=False, tickCount=4),
        y=alt.Y("mae:Q", title="mean absolute error").scale(type="sqrt"),
        color=alt.Color("method:N", legend=legend).scale(
            domain=methods, range=[GREY, *PALETTE[1:3], BLUE, *PALETTE[3:6], *PALETTE[7:]]
        ),
        tooltip=words(method="Method") + amounts(mae="Error") + amounts(".1%", coverage="Coverage"),
    )
    shape = alt.Shape("method:N", legend=legend).scale(domain=methods, range=shapes(len(methods)))
    panel = alt.layer(base.mark_line(strokeWidth=1.5), base.mark_point(size=45).encode(shape=shape))
    return panel.properties(width=250, height=230).facet(
        column=alt.Column(
            "propensity:N", title=None, sort=[f"{kind} propensity" for kind in PROPENSITIES]
        ),
        data=alt.NamedData("table"),
    )


def errors(result: SimulationResult) -> Figure:
    """Each method's error against the intensity of the shift, for each kind of propensity."""
    if not has_shift_axis(result):
        raise InputError('Only the scenario "adaptability" has several intensities of shift.')
    table = result.table()[["propensity", "intensity", "method", "mae", "coverage"]]
    table = table.assign(propensity=table["propensity"] + " propensity")
    worst = table[table["intensity"] == table["intensity"].max()].groupby("method", sort=False)
    said = "; ".join(f"{name}: {numbers.number(mae)}" for name, mae in worst["mae"].mean().items())
    return Figure(
        _error_template,
        table,
        "Error in the target mean, as the source drifts away",
        f"Error against shift. At the strongest shift, the mean absolute errors are {said}.",
        (tuple(table["method"].unique()),),
    )


def main(result: SimulationResult) -> Figure:
    return errors(result) if has_shift_axis(result) else distributions(result)


CHARTS: dict[str, Any] = {
    "main": main,
    "distributions": distributions,
    "coverage": coverage,
    "errors": errors,
}
