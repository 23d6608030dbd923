"""A grid as the estimator sees it, once every way in which it could mislead is refused."""

from collections.abc import Collection, Hashable

import numpy as np

from ..crossfit.problem import Layout
from ..data.arrays import BoolArray
from ..data.errors import ShiftError, listing
from ..data.outcome import refuse_only_events
from .grid import Block, Grid
from .mixture import mixture_layout, needs_class_shares
from .phases import Phases


def layout_of(grid: Grid, left_out: Collection[Hashable] = ()) -> tuple[Layout, Phases | None]:
    """The features `left_out` stay in the grid, but enter no fit."""
    question, sample = grid.question, grid.question.sample
    blocks = [block for block in grid.blocks if not block.is_empty]
    _check_contents(grid, blocks)
    if needs_class_shares(grid, blocks):
        return mixture_layout(grid, blocks, left_out), None
    members = []
    for block in blocks:
        _check_observed(grid, block, is_last=block is blocks[-1])
        sharing = np.array([name in grid.shift.shared[block.name] for name in sample.names])
        sharing[sample.target] = True
        members.append(sample.rows_of(sharing & grid.observers(block)))
    phases = Phases(grid, blocks, members)
    in_target, members = sample.in_target & phases.kept, [rows & phases.kept for rows in members]
    members[-1] = members[-1] & question.labelled
    outcome_block = next((at for at, block in enumerate(blocks) if block.holds_outcome), None)
    _check_outcomes(grid, blocks, members, outcome_block, in_target)
    # A prediction with missing values would tell the learners exactly which rows have no loss.
    usable = [
        p
        for at, block in enumerate(blocks[:-1])
        for p in block.predictions
        if not np.isnan(p.presence[np.logical_or.reduce([in_target, *members[at:]])]).any()
    ]
    columns = []
    for block in blocks:
        own = [sample.column(name) for name in grid.features_of(block) if name not in left_out]
        own += [*p.columns for p in block.predictions if p in usable]
        if block.holds_outcome and question.outcome is not None:
            own.append(question.outcome.column)
        if blocks[1:] and block is blocks[-2] and blocks[-1].holds_outcome:
            own += question.initial
        if block is blocks[-1] and question.stored_loss is not None:
            own.append(question.stored_loss)
        columns.append(tuple(own))
    derives = (
        question.outcome is not None
        and question.outcome.kind != "multiclass"
        and outcome_block == len(blocks) - 1
        and len(usable) == len(question.predictions)
    )
    layout = Layout(
        tuple(block.name for block in blocks),
        tuple(columns),
        tuple(members),
        in_target,
        question.labelled & phases.kept & (sample.population < len(sample.names)),
        question.outcome,
        outcome_block,
        derives,
        frozenset((*blocks[0].columns, *blocks[0].joined)),
    )
    return layout, phases


def _check_contents(grid: Grid, blocks: list[Block]) -> None:
    question = grid.question
    if question.stored_loss is None and not any(block.holds_outcome for block in blocks):
        name = question.outcome.name if question.outcome else None
        raise ShiftError(f'No block holds the outcome "{name}". Add it to one.')
    for block in blocks[:-1]:
        if question.stored_loss is not None and question.stored_loss.name in block.columns:
            raise ShiftError(f'A precomputed loss belongs to the last block, not "{block.name}".')
    listed = {name for block in blocks for name in (*block.columns, *block.joined)}
    for prediction in question.predictions:
        if outside := [name for name in prediction.inputs if name not in listed]:
            raise ShiftError(
                f'Model "{prediction.name}" reads {listing(outside)}, which no block holds. '
                "Add its inputs to the features or the blocks."
            )


def _check_observed(grid: Grid, block: Block, is_last: bool) -> None:
    target = grid.populations[0]
    cell = grid.cells[target][block.name]
    if cell.reason and not is_last:
        remedy = (
            "A target without outcomes needs a grid with the outcome last, or label shift: classes "
            "first, and then features that a source shares."
            if block.holds_outcome
            else "Take that column out, or move it to the last block."
        )
        raise ShiftError(
            f'The target "{target}" must observe every block but the last, and does not observe '
            f'"{block.name}": {cell.reason}. {remedy}'
        )
    grid.check_sharers(block)


def _check_outcomes(
    grid: Grid,
    blocks: list[Block],
    members: list[BoolArray],
    outcome_block: int | None,
    in_target: BoolArray,
) -> None:
    question, sample = grid.question, grid.question.sample
    last = blocks[-1].name
    if question.outcome is not None and outcome_block is not None:
        for name in set(question.suspects) & set(grid.shift.shared[blocks[outcome_block].name]):
            refuse_only_events(question.outcome.name, f' in "{name}"', has_empty=False)
    if not members[-1].any():
        reason = grid.cells[sample.target_name][last].reason or "none of its rows has a loss"
        raise ShiftError(
            f'No row can estimate block "{last}": the target "{sample.target_name}" does not '
            f"observe it ({reason}), and no source with outcomes shares it. Share it with one."
        )
    if len(blocks) == 1:
        lacking = in_target & ~question.labelled
    elif question.outcome is not None and outcome_block not in (None, len(blocks) - 1):
        needed = np.logical_or.reduce([in_target, *members[outcome_block:]])
        lacking = needed & np.isnan(question.outcome.values)
    else:
        return
    if lacking.any():
        where = [
            name for name, count in zip(sample.names, sample.counts(lacking), strict=True) if count
        ]
        raise ShiftError(
            f'Grid "{grid.shift.name}" cannot adjust for missing outcomes, since the outcome does '
            f"not come after the features, and {lacking.sum():,} rows of {listing(where, 4)} have "
            "none. If they are missing completely at random, drop those rows; otherwise put the "
            "outcome last."
        )
