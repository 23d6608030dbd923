"""A grid with the outcome first, for a target that lacks some or all of its outcomes."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from ..crossfit.problem import Layout
from ..data.errors import ShiftError, listing
from ..data.labels import MAX_GROUPS
from .grid import Block, Grid

_LEAST_ROWS = 3


def needs_class_shares(grid: Grid, blocks: Sequence[Block]) -> bool:
    question, first = grid.question, blocks[0]
    return (
        first.holds_outcome
        and not (question.is_recorded | ~question.sample.in_target).all()
        and not (grid.features_of(first) or first.predictions or grid.shift.shared[first.name])
        and any(grid.shift.shared[block.name] for block in blocks[1:])
    )


def mixture_layout(grid: Grid, blocks: Sequence[Block], left_out: Collection[Hashable]) -> Layout:
    question, sample, later = grid.question, grid.question.sample, blocks[1:]
    outcome = question.outcome
    assert outcome is not None
    if outcome.kind == "continuous" or len(outcome.classes) > MAX_GROUPS or question.follow_up:
        raise ShiftError(
            f"With target outcomes missing, label shift needs up to {MAX_GROUPS} classes and no "
            f'censoring, and "{outcome.name}" is not so. Cut it into classes, or use only the '
            "target's rows that have it."
        )
    for block in later:
        grid.check_sharers(block)
    sharing = [all(name in grid.shift.shared[b.name] for b in later) for name in sample.names]
    if not any(sharing) or any(len(grid.shift.shared[b.name]) > sum(sharing) for b in later):
        raise ShiftError(
            "With target outcomes missing, a source must share all the blocks after the outcome, "
            "or none. Share the same sources in each."
        )
    names = [name for block in later for name in grid.features_of(block) if name not in left_out]
    columns = [sample.column(name) for name in names]
    columns += [*p.columns for block in later for p in block.predictions]
    for column in (c for c in columns if np.isnan(c.values[sample.in_target]).all()):
        raise ShiftError(
            f'Column "{column.name}" is empty in the target "{sample.target_name}". Take it out.'
        )
    known = (sample.rows_of(np.array(sharing)) | sample.in_target) & question.labelled
    counts = np.bincount(outcome.values[known].astype(int), minlength=2)
    if np.count_nonzero(counts) < 2 or ((counts > 0) & (counts < _LEAST_ROWS)).any():
        words = (
            [f"not {outcome.event}", outcome.event] if outcome.kind == "binary" else outcome.classes
        )
        few = [words[at] for at in np.flatnonzero(counts < _LEAST_ROWS)]
        raise ShiftError(
            f"Label shift needs {_LEAST_ROWS} labelled rows of each class, and there are fewer of "
            f"{listing(few)}. Merge such a class with another."
        )
    return Layout(
        (blocks[0].name, blocks[-1].name),
        ((), (*columns, *question.initial)),
        (sample.in_target, known),
        sample.in_target,
        known,
        outcome,
        outcome_block=1,
        derives=False,
        first_columns=frozenset(),
        is_mixture=True,
    )
