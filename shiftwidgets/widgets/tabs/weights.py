"""What weights show: their balance, their spread and what they cost."""

from collections.abc import Sequence
from functools import partial

from ...charts import means as charts
from ...data.notes import Note
from ...means.weights_result import WeightsResult
from ..core.blocks import Block, Details, Frames, Row, Tab, Text
from ..core.presenter import Presenter, plain_headline
from .tables import figures_table

_MOST_NOTES = 100
_MOST_TARGET_FRAMES = 40
_EFFECTS = {
    "target": "Target",
    "method": "Method",
    "rows": "Rows",
    "effective_n": "Effective n",
    "design_effect": "Design effect",
    "smallest": "Smallest weight",
    "largest": "Largest weight",
}


def assumption(result: WeightsResult) -> str:
    text = (
        "Given the features, the outcome is distributed in each target as in the source, "
        "and the source has rows like the target's."
    )
    if any("raking" in each.weights for each in result.weighings.values()):
        text += " Raking also takes the features to act separately, on the outcome or on who joins."
    return text


def sizes(result: WeightsResult, rows: int) -> dict[str, str]:
    targets = [f"{name} {each.extent.words}" for name, each in result.weighings.items()]
    return {
        "Features": ", ".join(str(field.name) for field in result.inputs.fields),
        "Sample sizes": "; ".join([f"source {rows:,}", *targets]),
    }


def folded_notes(notes: Sequence[Note]) -> list[Block]:
    return [Details(f"Notes ({len(notes)})", notes[:_MOST_NOTES])] if notes else []


def weight_blocks(result: WeightsResult, _: Tab) -> list[Block]:
    names, frames = list(result.weighings)[:_MOST_TARGET_FRAMES], []
    for name in names:
        found, drawn = result.weighings[name], [charts.balance(result, name)]
        if found.overlap is not None:
            drawn.append(charts.overlap(result, name))
        elif found.weights:
            drawn.append(charts.weights(result, name))
        frames.append([Row(drawn)])
    blocks: list[Block] = [
        Frames("Target", list(map(str, names)), frames) if names[1:] else frames[0][0]
    ]
    hint = "Marks inside the shaded band are usually called balanced."
    if any(each.weights for each in result.weighings.values()):
        effects = result.design_effects().astype({"target": str})
        blocks.append(figures_table(effects, "What the weights cost", _EFFECTS))
        hint += " Weights are given over their mean."
    else:
        hint += ' Add the method "raking" or "ipsw" to see the balance after weighting.'
    if len(names) < len(result.weighings):
        hint += f" Only the first {len(names)} targets are drawn; pick others under Targets."
    return [*blocks, Text(hint, "muted")]


def _with_notes(result: WeightsResult, tab: Tab) -> list[Block]:
    remarks = [note for note in result.notes if not note.serious]
    return weight_blocks(result, tab) + folded_notes(remarks)


PRESENTER = Presenter(
    charts.WEIGHT_CHARTS,
    plain_headline,
    lambda result: {"Weights": partial(_with_notes, result)},
    lambda result: sizes(result, len(result.source_rows)),
)
