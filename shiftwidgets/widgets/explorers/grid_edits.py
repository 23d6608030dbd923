"""The grid's commands, each from one `Shift` to the next."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any

from ...data.errors import ShiftError
from ...risk.grid import Grid
from ...risk.shift import Shift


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
            able = [name for name, row in grid.cells.items() if row[block].is_editable]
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


def moved(shift: Shift, columns: Sequence[Hashable], to: str | None) -> Shift:
    """With the columns in block `to`, or in none. A block that this empties shares nothing."""
    blocks = {
        name: [*own, *columns] if name == to else [c for c in own if c not in columns]
        for name, own in shift.blocks.items()
    }
    shared = {name: shift.shared[name] for name in blocks if blocks[name] or not shift.blocks[name]}
    return Shift(blocks, shared, shift.name)


def put_back(shift: Shift, column: Hashable, earlier: Shift) -> Shift:
    """With the column where it was in the `earlier` grid, if that block is still there."""
    home = next(name for name, own in earlier.blocks.items() if column in own)
    if home not in shift.blocks:
        return shift
    order = dict.fromkeys([*earlier.blocks[home], *shift.blocks[home]])
    columns = [name for name in order if name in (column, *shift.blocks[home])]
    shared = (shift if shift.blocks[home] else earlier).shared[home]
    return Shift({**shift.blocks, home: columns}, {**shift.shared, home: shared}, shift.name)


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
    """Its columns go to Unused; in a neighbour, they could be shared without being asked."""
    names = list(grid.shift.blocks)
    if len(names) == 1:
        raise ShiftError("A grid needs at least one block.")
    if grid.blocks[names.index(name)].holds_outcome:
        raise ShiftError(f'Move the outcome to another block before you remove "{name}".')
    return _arranged(grid.shift, [other for other in names if other != name])
