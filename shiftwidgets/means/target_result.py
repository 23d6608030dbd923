"""What was found for one target, and the notes that go beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..data.arrays import FloatArray
from ..data.errors import first_few
from ..data.groups import OVERALL, too_small
from ..data.notes import Note, Topic
from ..data.schema import new_levels_note
from ..data.survey import left_out_notes
from ..inference.overlap import Trouble
from ..learning.misfit import misfit_notes
from ..learning.support import Support
from ..mcboost.tilts import Tilts
from ..mcboost.trace import RoundRecord
from .group_estimate import GroupEstimate
from .outcome.sums import TargetSums
from .source import Description


@dataclass(frozen=True, eq=False)
class Finding:
    """One method's estimates, in the order of the groups, and what else it has to show."""

    estimates: Sequence[GroupEstimate]
    weights: FloatArray | None = None
    remark: str = ""
    records: tuple[RoundRecord, ...] = ()
    tilts: Tilts | None = None


@dataclass(frozen=True, eq=False)
class TargetResult:
    """Everything found for one target. `observed` holds each group's own mean outcome, if any."""

    rows: int
    findings: Mapping[str, Finding]
    observed: Mapping[str, float]
    notes: Sequence[Note]
    small_groups: set[str]
    balance: pd.DataFrame | None = None
    overlap: pd.DataFrame | None = None

    def for_publication(self) -> "TargetResult":
        """Without the small groups, and without the own mean of a target that is one."""
        hidden = self.small_groups
        findings = {
            method: replace(
                each,
                estimates=[
                    e for e in each.estimates if e.group == OVERALL or e.group not in hidden
                ],
                records=tuple(record.for_publication() for record in each.records),
            )
            for method, each in self.findings.items()
        }
        observed = {group: mean for group, mean in self.observed.items() if group not in hidden}
        return replace(self, findings=findings, observed=observed)


def target_result(
    name: Any,
    sums: TargetSums,
    findings: Mapping[str, Finding],
    source: Description,
    support: Support,
) -> TargetResult:
    notes = [*sums.notes, *left_out_notes(sums.left_out)]
    notes += [
        Note(Topic.WEIGHTS, f"{m}: {each.remark}") for m, each in findings.items() if each.remark
    ]
    outside = support.split(sums.everyone.support_means).outside
    for at, levels in sums.unknown.items():
        note = new_levels_note(source.fields[at].name, levels, outside[at])
        notes.append(replace(note, serious=bool(outside[at] > 2 * support.allowed[at])))
    notes += _overlap_notes([each for found in findings.values() for each in found.estimates])
    misfits = {
        method if each.group == OVERALL else f"{method} in {each.group}": each.misfit
        for method, found in findings.items()
        for each in found.estimates
    }
    notes += misfit_notes(misfits)
    known = {group.label: group.observed[1:].tolist() for group in sums.groups.values()}
    observed = {label: total / weight for label, (weight, total) in known.items() if weight}
    rows = {g.label: (key[0], int(g.values.total.units)) for key, g in sums.groups.items()}
    seen = {g.label: (key[0], int(g.observed[0])) for key, g in sums.groups.items()}
    small = too_small(rows) | too_small(seen)
    named = [replace(note, target=str(name)) for note in notes]
    return TargetResult(int(sums.everyone.values.total.units), findings, observed, named, small)


def _overlap_notes(estimates: Sequence[GroupEstimate]) -> list[Note]:
    """One note for the whole target, and one for its groups."""
    flagged: dict[str, GroupEstimate] = {}
    for each in estimates:
        if each.caution and each.caution.kind not in (Trouble.NOT_APPLICABLE, Trouble.MISFIT):
            flagged.setdefault(each.group, each)
    notes = flagged.pop(OVERALL).overlap.notes() if OVERALL in flagged else []
    if flagged:
        named = [f"{group} ({each.caution})" for group, each in flagged.items()]
        text = f"Too little overlap or data in groups: {first_few(named, 3, '; ')}."
        notes.append(Note(Topic.OVERLAP, text, serious=True))
    return notes
