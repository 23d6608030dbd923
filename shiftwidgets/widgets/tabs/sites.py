"""What the risk explorer, a saved page and a notebook show of a `SitesResult`."""

from functools import partial
from typing import Any

import pandas as pd

from ...charts import sites as charts
from ...data import numbers
from ...data.errors import listing
from ...data.notes import Topic
from ...risk.each_site import SitesResult
from ...risk.wording import labelled
from ..core.blocks import Block, Choices, Details, Tab, Tabs, Text, Tile, Tiles
from ..core.presenter import Presenter, plain_headline
from .contrasts import contrast_blocks
from .tables import FIGURES, figures_table


def backtest_blocks(table: pd.DataFrame, loss: str) -> list[Block]:
    headings = {
        "population": "Source",
        "rows": "Rows",
        "observed": "Observed",
        **FIGURES,
        "held": "Held",
    }
    shown = table.assign(held=table["agrees"].map({True: "yes", False: "no"}))
    missed = list(table.index[~table["agrees"]])
    return [
        charts.backtest(table, loss),
        Text(
            "Each source in turn plays the target, with its labels hidden. A source's own figure "
            "is noisy too, so it may lie a little outside an interval that held.",
            "muted",
        ),
        Details("Every source", [figures_table(shown, "Backtest", headings, highlight=missed)]),
    ]


def _estimates(result: SitesResult, tab: Tab) -> list[Block]:
    table, which, choices = labelled(result.table()), {}, []
    for name in ("loss", "model"):
        choice = tab.select(f"sites_{name}", name.title(), table[name].unique().tolist())
        which[name], table = choice.value, table[table[name] == choice.value]
        choices += [choice] if len(list(choice.options)) > 1 else []
    pooled = result.pooled(**which)
    tiles = [
        Tile(
            "Pooled",
            numbers.number(pooled["estimate"]),
            numbers.interval(pooled["ci_low"], pooled["ci_high"]),
        ),
        Tile("Spread", numbers.number(pooled["spread"]), "a standard deviation between sites"),
        Tile(
            "A new site",
            numbers.interval(pooled["new_low"], pooled["new_high"]),
            f"{100 * result.level:g}% of such sites",
        ),
    ]
    headings = {"target": "Target", **FIGURES, "own": "Own labels", "p_value": "Test p"}
    remarks = [Text(str(note), "muted") for note in result.notes if not note.serious]
    return [
        *([Choices(choices)] if choices else []),
        Tiles(tiles),
        charts.estimates(result, **which),
        Details("Every target", [figures_table(result.overall(**which), "Estimates", headings)]),
        Details(f"Notes on the data ({len(remarks)})", remarks),
    ]


def _backtest(result: SitesResult, tab: Tab) -> list[Block]:
    return backtest_blocks(
        result.backtest(progress=tab.progress), labelled(result.table())["loss"][0]
    )


def _tabs(result: SitesResult) -> Tabs:
    contrast = partial(contrast_blocks, result, "target", result.targets)
    several = {"Contrast": contrast} if result.targets[1:] else {}
    return {
        "Estimates": partial(_estimates, result),
        **several,
        "Backtest": partial(_backtest, result),
    }


def _about(result: SitesResult) -> dict[str, str]:
    grids = result.table()["shift"].unique()
    return {
        "Assumptions": listing(grids),
        "Targets": listing(result.targets, 100),
        "Level": f"{100 * result.level:g}%",
    }


def _caveat(result: SitesResult, shift: Any) -> str:
    is_rejected = any(note.kind in (Topic.REJECTED, Topic.DISAGREEMENT) for note in result.notes)
    return "The data reject exact sharing: these sites differ." if is_rejected else ""


PRESENTER = Presenter(charts.CHARTS, plain_headline, _tabs, _about, caveat=_caveat)
