"""The grid as the browser draws it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...data import numbers
from ...risk.grid import Block, Grid


def editable_cells(grid: Grid) -> list[tuple[str, str]]:
    return [
        (population, block.name)
        for population in grid.populations
        for block in grid.blocks
        if not block.is_empty and grid.cells[population][block.name].is_editable
    ]


def grid_json(
    grid: Grid, deviations: pd.DataFrame | None = None, tests: pd.DataFrame | None = None
) -> dict[str, Any]:
    """A cell shows its row of `deviations`, or of `cell_tests` once the user asks for those."""
    evidence = {
        (row["population"], row["block"]): describe(row)
        for table, describe in ((deviations, _deviation), (tests, _evidence))
        for row in ([] if table is None else table.to_dict("records"))
    }

    def cell(population: str, block: Block) -> dict[str, Any]:
        found = grid.cells[population][block.name]
        state = "empty" if block.is_empty else found.state
        brief = "" if found.lacks is None else f'"{found.lacks}" is empty'
        remark = evidence.get((population, block.name), {"remark": brief})
        return {"state": state, "why": found.reason, **remark}

    return {
        "blocks": [{"name": block.name, "chips": _chips(grid, block)} for block in grid.blocks],
        "rows": [
            {
                "name": name,
                "size": f"n = {grid.sizes[name]:,}",
                "cells": [cell(name, block) for block in grid.blocks],
            }
            for name in grid.populations
        ],
        "unused": [str(name) for name in grid.unused],
        "sentence": grid.sentence,
    }


def _deviation(row: Mapping[Any, Any]) -> dict[str, Any]:
    show = numbers.alike([0], [4 * row["se"]])
    text = f"{'+' if row['deviation'] > 0 else '−'}{show(abs(row['deviation']))}"
    why = f"lies {text} from the pooled fit (SE {show(row['se'])})"
    why += ", and stands out" if row["odd"] else ""
    return {"remark": f"⚠ {text}" if row["odd"] else text, "why": why, "flagged": bool(row["odd"])}


def _evidence(test: Mapping[Any, Any]) -> dict[str, Any]:
    flag = "⚠ " if test["flagged"] else ""
    text = f"{flag}{numbers.p_phrase(test['p_adjusted'])} · gain {numbers.percent(test['gain'])}"
    return {"remark": text, "why": f"tested alone, {text}", "flagged": bool(test["flagged"])}


def _chips(grid: Grid, block: Block) -> list[dict[str, Any]]:
    outcome = grid.question.outcome and grid.question.outcome.name
    features = grid.features_of(block)
    kinds = {
        str(name): "feature" if name in features else "outcome" if name == outcome else "derived"
        for name in block.columns
    }
    kinds |= dict.fromkeys(block.chips, "derived")
    fixed = None if block.loss is None else str(block.loss)
    return [{"name": name, "kind": kind, "movable": name != fixed} for name, kind in kinds.items()]
