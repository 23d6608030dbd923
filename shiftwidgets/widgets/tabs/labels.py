"""What a target with few labels shows: its class shares, which rows to label, and sets."""

import pandas as pd

from ...charts import labels as charts
from ...charts.forest import forest
from ...data import numbers
from ...risk.followup.sets import PredictionSets
from ...risk.result import RiskResult
from ..core.blocks import Block, Choices, Code, Details, Tab, Text, Tile, Tiles
from ..core.presenter import Presenter, plain_headline
from .tables import FIGURES, figures_table

_MOST_CLASSES = 30
_USUAL_LABELS = 100


def class_shares(result: RiskResult) -> list[Block]:
    table = result.class_shares()
    flags = [f"sources: {numbers.number(share)}" for share in table["source"]]
    lines = table.assign(label=table["class"], flag=flags).head(_MOST_CLASSES)
    cut = f" (the first {len(lines)} of {len(table)})" if len(lines) < len(table) else ""
    return [forest(lines, f"Class shares in {result.target}{cut}", "share")]


def labelling(result: RiskResult, tab: Tab) -> list[Block]:
    plan = result.label_plan()
    usual = plan["added"].iloc[(plan["added"] - _USUAL_LABELS).abs().argmin()]
    count = tab.select("new_labels", "New labels", plan["added"].tolist(), default=int(usual))
    row = plan[plan["added"] == count.value].iloc[0]
    widths = f"width {numbers.number(row.width)}, against {numbers.number(row.width_at_random)}"
    tiles = [Tile("Variance saved over random rows", numbers.percent(max(row.saving, 0)), widths)]
    if numbers.is_number(row.detectable):
        detail = "four times in five, if the grid is wrong"
        tiles.append(Tile("Smallest bias they would find", numbers.number(row.detectable), detail))
    code = (
        f"plan = result.rows_to_label({count.value})\n"
        "# Label the rows where plan.chosen holds, and add plan.probability to the table.\n"
        "# Then estimate again, with that column as label_probability."
    )
    return [
        Text("Which rows to label", "heading"),
        Choices([count]),
        Tiles(tiles),
        charts.label_plan(plan),
        Code(code),
    ]


def _set_blocks(sets: PredictionSets, _: Tab) -> list[Block]:
    headings = {"threshold": "Threshold", "coverage": "Target", **FIGURES, "source": "Sources"}
    table = pd.DataFrame(sets.table())
    hint = (
        "The promise is for the target as a whole, and not for each row or group. A threshold that "
        "is set on the sources alone lies where the grey line meets the goal."
    )
    return [
        charts.coverage(sets),
        Text(hint, "muted"),
        Details("Every threshold", [figures_table(table, "Coverage", headings)]),
    ]


def sets(result: RiskResult, tab: Tab) -> list[Block]:
    model = tab.select("set_model", "Sets of", result.models)
    coverage = tab.select("coverage", "Coverage", [0.5, 0.8, 0.9, 0.95, 0.99], default=0.9)
    confidence = tab.select("confidence", "Confidence", [0.8, 0.9, 0.95, 0.99], default=0.95)
    found = result.prediction_sets(coverage.value, confidence.value, model=model.value)
    warnings = [
        note for note in found.notes if note not in result.analyses[[*result.shifts][-1]].notes
    ]
    return [
        Choices([model, coverage, confidence]),
        Text(found.summary()),
        *warnings,
        *_set_blocks(found, tab),
    ]


PRESENTER = Presenter(
    {"coverage": charts.coverage},
    plain_headline,
    lambda found: {"Coverage": lambda tab: _set_blocks(found, tab)},
    lambda found: {"Model": found.model, "Target": found.target},
)
