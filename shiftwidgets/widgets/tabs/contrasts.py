"""The contrast of two groups or two targets, for any result that has `contrast`."""

from collections.abc import Sequence
from typing import Any

from ...charts.forest import forest
from ...data import numbers
from ...data.errors import InputError
from ...data.groups import OVERALL
from ...risk.metrics.catalogue import spoken
from ...risk.shift import TARGET_ONLY
from ...risk.wording import labelled
from ..core.blocks import Block, Choices, Details, Tab, Text
from .tables import FIGURES, figures_table

_KEYS = {
    "target": "Target",
    "group": "Group",
    "model": "Model",
    "method": "Method",
    "shift": "Assumption",
}
_MOST_LINES = 30


def contrast_blocks(result: Any, between: str, names: Sequence[Any], tab: Tab) -> list[Block]:
    """`between` is "group" or "target"."""
    if len(names) < 2:
        return []
    options = {str(name): name for name in names}
    first = tab.select(f"first_{between}", "Contrast", options)
    others = {text: name for text, name in options.items() if name != first.value}
    second = tab.select(f"second_{between}", "With", others)
    ratio = tab.select(f"{between}_ratio", "As a", {"difference": False, "ratio": True})
    choices = Choices([first, second, ratio])
    try:
        table = result.contrast(**{between: (first.value, second.value)}, ratio=ratio.value)
    except InputError as error:
        return [choices, Text(str(error), "muted")]
    table = labelled(table).replace({"shift": {TARGET_ONLY: "target only"}})
    shown, axis = table, "ratio" if ratio.value else "difference"
    if "loss" in table:
        loss = tab.select(f"{between}_loss", "In", table["loss"].unique().tolist())
        choices = Choices([*choices.controls, loss]) if table["loss"].nunique() > 1 else choices
        shown, axis = table[table["loss"] == loss.value], f"{axis}: {spoken(loss.value)}"
    if "group" in shown and len(shown) > _MOST_LINES:
        shown = shown[shown["group"] == OVERALL]
    keys = [
        key
        for key in _KEYS
        if key in shown and (shown[key].nunique() > 1 or key in ("method", "shift"))
    ]
    lines = shown.assign(
        label=shown[keys].astype(str).agg(" · ".join, axis=1),
        detail=shown["p_value"].map(numbers.p_phrase),
    )
    title = f"{first.value} {'divided by' if ratio.value else 'minus'} {second.value}"
    headings = {**_KEYS, "loss": "Loss", **FIGURES, "p_value": "p"}
    return [
        choices,
        forest(lines.head(_MOST_LINES), title, axis, float(ratio.value)),
        Details("The contrast's figures", [figures_table(table, title, headings)]),
    ]
