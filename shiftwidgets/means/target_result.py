"""What was found for one target, and the notes that go beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import FloatArray
from ..data.errors import InputError, listing
from ..data.groups import OVERALL
from ..data.notes import Note, Topic
from ..learning.support import Support
from .group_estimate import GroupEstimate
from .outcome.sums import TargetSums
from .source import Description, check_clusters
from .target import EVERYONE

_GROUPS_NAMED = 3


@dataclass(frozen=True, eq=False)
class TargetResult:
    """Everything found for one target. `lines` are by method, in the order of the groups."""

    rows: int
    lines: Mapping[str, Sequence[GroupEstimate]]
    observed: Mapping[str, float]
    notes: tuple[Note, ...]
    weights: Mapping[str, FloatArray] = field(default_factory=dict)
    balance: pd.DataFrame | None = None
    overlap: pd.DataFrame | None = None


def check_sums(name: Any, counted: TargetSums, source: Description, support: Support) -> None:
    """Refuse what only the whole of a target shows, and no one partition of it."""
    if EVERYONE not in counted.cells or counted.cells[EVERYONE].moments[0] < 2:
        raise InputError(
            f'Target "{name}" needs at least 2 rows that are not empty and have a weight.'
        )
    everyone = counted.cells[EVERYONE]
    if counted.clustered and everyone.units is not None:
        check_clusters(len(everyone.units), f'target "{name}"')
    gaps = support.split(everyone.support / everyone.weight)[1]
    for at in np.flatnonzero(gaps > 1 - 1e-9):
        raise InputError(
            f'Target "{name}": column "{source.fields[at].name}" is empty in every row. '
            "Fill it in, or leave it out of the features."
        )


def target_result(
    name: Any,
    counted: TargetSums,
    lines: Mapping[str, Sequence[GroupEstimate]],
    source: Description,
    support: Support,
    remarks: Sequence[Note] = (),
    **diagnostics: Any,
) -> TargetResult:
    """Gather a target's lines with its observed means and its notes."""
    everyone = counted.cells[EVERYONE]
    notes = [*counted.notes, *remarks]
    if counted.left_out:
        text = f"Rows left out for being empty or having a weight of zero: {counted.left_out:,}."
        notes.append(Note(Topic.LEFT_OUT, text))
    outside = support.split(everyone.support / everyone.weight)[0]
    for at, levels in counted.unknown.items():
        text = (
            f'Column "{source.fields[at].name}" has {listing(levels[:3])}'
            f"{' and other levels' * (len(levels) > 3)} in {outside[at]:.1%} of the target, and "
            "the source has too few such rows, or none."
        )
        notes.append(Note(Topic.OVERLAP, text, serious=bool(outside[at] > 2 * support.allowed[at])))
    notes += _overlap_notes(lines)
    observed = {
        cell.label: float(cell.observed[1] / cell.observed[0])
        for cell in counted.cells.values()
        if cell.observed[0]
    }
    named = tuple(replace(note, target=str(name)) for note in notes)
    return TargetResult(int(everyone.moments[0]), lines, observed, named, **diagnostics)


def _overlap_notes(lines: Mapping[str, Sequence[GroupEstimate]]) -> list[Note]:
    """One note for the whole target, and one for its groups."""
    flagged: dict[str, GroupEstimate] = {}
    for line in (line for found in lines.values() for line in found if line.note):
        flagged.setdefault(line.group, line)
    notes = []
    if overall := flagged.pop(OVERALL, None):
        notes.append(f"Poor overlap with the source ({overall.note}).")
    if flagged:
        named = [f"{group} ({line.note})" for group, line in flagged.items()][:_GROUPS_NAMED]
        more = f"; and {len(flagged) - len(named)} more" * (len(flagged) > len(named))
        notes.append(f"Too little overlap or data in groups: {'; '.join(named)}{more}.")
    return [Note(Topic.OVERLAP, text, serious=True) for text in notes]
