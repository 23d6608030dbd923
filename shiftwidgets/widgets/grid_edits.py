"""The grid's commands, each from one `Shift` to the next, and the grid as the browser draws it."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any

import pandas as pd

from ..charts import numbers
from ..data.errors import ShiftError
from ..risk.grid import Block, Grid
from ..risk.shift import Shift


def edited(grid: Grid, command: Mapping[str, Any]) -> Shift:
    """The grid after a command of `js/src/types.ts`."""
    shift, block = grid.shift, command.get("block")
    if block is not None and block not in shift.blocks:
        raise ShiftError(f'The grid no longer has a block "{block}".')
    names = list(shift.blocks)
    match command:
        case {"type": "toggle", "population": population, "block": block}:
            return shift.toggle(population, block)
        case {"type": "share_all", "block": block, "shared": shared}:
            able = [name for name, row in grid.cells.items() if row[block].state in _EDITABLE]
            return shift.replace(shared={**shift.shared, block: able if shared else []})
        case {"type": "move_column", "column": label}:
            return moved(shift, _columns_behind(grid, label), block)
        case {"type": "add_block"}:
            fresh = (f"block {number}" for number in count(len(names) + 1))
            # Before the last block, which is usually the outcome's.
            return _arranged(
                shift, [*names[:-1], next(n for n in fresh if n not in names), names[-1]]
            )
        case {"type": "move_block", "block": block, "position": position}:
            names.remove(block)
            return _arranged(shift, [*names[:position], block, *names[position:]])
        case {"type": "rename_block", "block": block, "name": name}:
            return _renamed(shift, block, name)
        case {"type": "remove_block", "block": block}:
            return _without(grid, block)
    raise ShiftError(f"Unknown command {command['type']!r}.")


_EDITABLE = ("shared", "free")


def moved(shift: Shift, columns: Sequence[Hashable], to: str | None) -> Shift:
    """With the columns in block `to`, or in none. A block that this empties shares nothing."""
    blocks = {
        name: [*own, *columns] if name == to else [c for c in own if c not in columns]
        for name, own in shift.blocks.items()
    }
    shared = {name: shift.shared[name] for name in blocks if blocks[name] or not shift.blocks[name]}
    return Shift(blocks, shared, shift.name)


def _columns_behind(grid: Grid, label: str) -> Sequence[Hashable]:
    question = grid.question
    for prediction in question.predictions:
        if prediction.name == label:
            return prediction.stored_in or [prediction.name]
    return [name for name in question.sample.frame.columns if str(name) == label]


def _arranged(shift: Shift, names: Sequence[str]) -> Shift:
    blocks = {name: shift.blocks.get(name, ()) for name in names}
    return Shift(blocks, {name: shift.shared.get(name) for name in names}, shift.name)


def _renamed(shift: Shift, old: str, new: str) -> Shift:
    if not new or (new != old and new in shift.blocks):
        raise ShiftError(f'A block needs a name of its own; "{new}" is empty or taken.')
    blocks, shared = (
        {new if name == old else name: part for name, part in parts.items()}
        for parts in (shift.blocks, shift.shared)
    )
    return Shift(blocks, shared, shift.name)


def _without(grid: Grid, name: str) -> Shift:
    """Its columns join a neighbour, and if possible not the outcome's block."""
    names = list(grid.shift.blocks)
    at = names.index(name)
    neighbours = [grid.blocks[i] for i in (at - 1, at + 1) if 0 <= i < len(names)]
    if not neighbours:
        raise ShiftError("A grid needs at least one block.")
    heir = min(neighbours, key=lambda block: block.holds_outcome)
    shift = moved(grid.shift, grid.shift.blocks[name], heir.name)
    return _arranged(shift, [other for other in names if other != name])


def editable_cells(grid: Grid) -> list[tuple[str, str]]:
    return [
        (population, block.name)
        for population in grid.populations
        for block in grid.blocks
        if not block.is_empty and grid.cells[population][block.name].state in _EDITABLE
    ]


def grid_json(grid: Grid, tests: pd.DataFrame | None = None) -> dict[str, Any]:
    """`tests` is the table of `cell_tests`, once the user has asked for it."""
    rows = [] if tests is None else tests.to_dict("records")
    evidence = {(row["population"], row["block"]): _evidence(row) for row in rows}

    def cell(population: str, block: Block) -> dict[str, Any]:
        found = grid.cells[population][block.name]
        state = "empty" if block.is_empty else found.state
        brief = found.reason.removeprefix("column ").rpartition(" in all its ")[0]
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
