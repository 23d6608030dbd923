"""What was found for one target, and the notes that go beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
from .questions import Statistic
from .respondents import Inputs
from .source import Description


@dataclass(frozen=True, eq=False)
class Finding:
    """One method's estimates, in the order of the groups, and what else it has to show."""

    estimates: Sequence[GroupEstimate]
    weights: FloatArray | None = None
    remark: str = ""
    records: tuple[RoundRecord, ...] = ()
    tilts: Tilts | None = None
    is_refused: bool = False


@dataclass(frozen=True, eq=False)
class TargetResult:
    """One answer in one target. `observed` holds each group's own figure, if any."""

    findings: Mapping[str, Finding]
    observed: Mapping[str, float]
    notes: Sequence[Note]
    small_groups: set[str]

    def for_publication(self) -> TargetResult:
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


def target_notes(sums: TargetSums, source: Inputs, support: Support) -> list[Note]:
    """What a target's rows show, whatever the outcome."""
    notes = [*sums.notes, *left_out_notes(sums.left_out)]
    outside = support.split(sums.everyone.support_means).outside
    for at, levels in sums.unknown.items():
        note = new_levels_note(source.fields[at].name, levels, outside[at])
        notes.append(replace(note, serious=bool(outside[at] > 2 * support.allowed[at])))
    return notes


def small_in_target(sums: TargetSums) -> set[str]:
    """A census table's parts are no people, and what it counts is already published."""
    rows = {g.label: (key[0], int(g.values.total.units)) for key, g in sums.groups.items()}
    return set() if sums.everyone.values.is_census else too_small(rows)


def target_result(
    findings: Mapping[str, Finding],
    observed: Mapping[str, float],
    small_groups: set[str],
    source: Description,
    is_alone: bool,
) -> TargetResult:
    """The notes name the outcome, unless it `is_alone`."""
    level = "" if source.level is None else f" = {source.level}"
    of = "" if is_alone else f" of {source.outcome}"
    notes = [
        Note(Topic.WEIGHTS, f"{method}{of}: {each.remark}", serious=each.is_refused)
        for method, each in findings.items()
        if each.remark
    ]
    notes += _overlap_notes([*found.estimates for found in findings.values()])
    misfits = {
        f"{method}{of}{level}{'' if each.group == OVERALL else f' in {each.group}'}": each.misfit
        for method, found in findings.items()
        for each in found.estimates
    }
    return TargetResult(findings, observed, notes + misfit_notes(misfits), small_groups)


def shares_adding_up(
    about: Sequence[tuple[Description, Statistic]], results: Sequence[TargetResult]
) -> list[TargetResult]:
    """Each class has a model of its own, so one outcome's shares are divided by their sum."""
    results, by_outcome = list(results), dict[Any, list[int]]()
    for at, (source, statistic) in enumerate(about):
        if source.level is not None:
            by_outcome.setdefault((source.outcome, statistic), []).append(at)
    for places in by_outcome.values():
        for method in results[0].findings:
            findings = [results[at].findings[method] for at in places]
            groups = map(_adding_up, zip(*(each.estimates for each in findings), strict=True))
            for at, old, new in zip(places, findings, zip(*groups, strict=True), strict=True):
                changed = {**results[at].findings, method: replace(old, estimates=new)}
                results[at] = replace(results[at], findings=changed)
    return results


def _adding_up(classes: Sequence[GroupEstimate]) -> Sequence[GroupEstimate]:
    known = [each.uncertainty for each in classes if each.uncertainty]
    total = sum(found.value for found in known) / classes[0].size
    if len(known) < len(classes) or abs(total - 1) < 1e-12 or not total:
        return classes
    return [
        replace(each, uncertainty=replace(found, value=found.value / total))
        for each, found in zip(classes, known, strict=True)
    ]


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
