"""An unlabelled table, or one partition of it, read the way the source was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError
from ..data.features import refuse_reserved
from ..data.groups import OVERALL, read_groups
from ..data.labels import read_labels
from ..data.notes import Note, Topic
from ..data.outcome import Outcome
from ..data.survey import Survey, SurveyColumns, blank_rows, read_survey
from ..data.table import as_frame, column_if_present, find_column
from ..data.text import MISSING_AMONG_NUMBERS
from .source import Description

MAX_TARGETS = 1000
EVERYONE = (-1, "")
SINGLE_TARGET = "target"
_UNKNOWN_NAMED = 4


@dataclass(frozen=True, eq=False)
class TargetGroup:
    """The rows where feature `at` is `value` (NaN if missing); everyone where `at` is None."""

    label: str
    key: tuple[int, str]
    members: BoolArray
    at: int | None = None
    value: float = np.nan

    def among(self, columns: Sequence[Column]) -> BoolArray:
        """The same group in the source."""
        if self.at is None:
            return np.ones(len(columns[0].values), dtype=bool)
        values = columns[self.at].values
        return np.isnan(values) if np.isnan(self.value) else values == self.value


@dataclass(frozen=True, eq=False)
class Target:
    """`unknown` names, by feature, some levels that the source lacks."""

    survey: Survey
    columns: list[Column]
    groups: list[TargetGroup]
    observed: FloatArray | None
    unknown: Mapping[int, tuple[str, ...]]
    notes: tuple[Note, ...]


def named_targets(targets: Any) -> dict[Any, Any]:
    """One table, or a dict of them, as a dict."""
    if not isinstance(targets, Mapping):
        return {SINGLE_TARGET: targets}
    if not 0 < len(targets) <= MAX_TARGETS:
        raise InputError(
            f"Give from 1 to {MAX_TARGETS:,} targets; got {len(targets):,}. Were the rows split by "
            "an identifier?"
        )
    return dict(targets)


def read_target(
    data: Any, name: Any, source: Description, by: Sequence[int], design: SurveyColumns
) -> Target:
    """Read a target; an error names it."""
    try:
        return _read(as_frame(data, "the table"), source, by, design)
    except InputError as error:
        raise InputError(f'Target "{name}": {error}') from error


def _read(
    frame: pd.DataFrame, source: Description, by: Sequence[int], design: SurveyColumns
) -> Target:
    names = [find_column(frame, field.name, "features") for field in source.fields]
    refuse_reserved(names, design.roles(frame), "features")
    blank = blank_rows(frame, frame[names[0]].isna().to_numpy())
    survey = read_survey(frame, design, {"empty": blank}, is_whole=False)
    frame = survey.frame
    series = [frame[name] for name in names]
    columns = [field.read(values) for field, values in zip(source.fields, series, strict=True)]
    unknown = {
        at: tuple(sorted(map(str, series[at][column.values < 0].unique()))[:_UNKNOWN_NAMED])
        for at, column in enumerate(columns)
        if any(note.kind == Topic.OVERLAP for note in column.notes)
    }
    groups = [TargetGroup(OVERALL, EVERYONE, np.ones(len(frame), dtype=bool))]
    for group in read_groups(frame, [names[at] for at in by]):
        at, members = names.index(group.column), group.mask
        key = at, (*group.labels.keys, "")[group.code]
        groups.append(
            TargetGroup(group.name, key, members, at, columns[at].values[members.argmax()])
        )
    outcome = column_if_present(frame, source.outcome)
    observed = None if outcome is None else _observed(frame[outcome], source)
    # Shares of unknown levels are reported from the whole target, not from one partition.
    notes = tuple(note for column in columns for note in column.notes if note.kind != Topic.OVERLAP)
    return Target(survey, columns, groups, observed, unknown, notes)


def _observed(series: pd.Series, source: Description) -> FloatArray:
    """The target's own outcome, for comparison only."""
    if not source.binary:
        return read_numbers(series, "outcome")
    outcome = Outcome(source.outcome, np.empty(0), "binary", source.classes)
    labels = read_labels(series)
    values = [
        np.nan if key in MISSING_AMONG_NUMBERS - {"none"} else outcome.value_of(key)
        for key in labels.keys
    ]
    return np.array([*values, np.nan])[labels.codes]
