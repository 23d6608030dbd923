"""An unlabelled table, or one partition of it, read the way the source was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from narwhals.dependencies import is_dask_dataframe

from ..data.arrays import BoolArray, FloatArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError
from ..data.features import refuse_reserved
from ..data.groups import OVERALL, read_groups
from ..data.labels import read_labels
from ..data.missing import emptied, refuse_suspects, suspect_numbers
from ..data.notes import Note, Topic
from ..data.survey import Survey, SurveyColumns, blank_rows, read_survey
from ..data.table import as_frame, column_if_present, find_column
from ..data.text import MISSING_AMONG_NUMBERS
from ..learning.pretrained import INITIAL
from .published.counts import Counts, census_notes
from .published.margins import Margins
from .respondents import Inputs
from .source import Description

MAX_TARGETS = 1000
GroupKey = tuple[tuple[int, ...], str]
By = Sequence[tuple[int, ...]]
EVERYONE: GroupKey = ((), "")
SINGLE_TARGET = "target"
_UNKNOWN_NAMED = 4
_FAR = 4


@dataclass(frozen=True, eq=False)
class TargetGroup:
    """The rows where the features `at` have the `values` (NaN if missing)."""

    label: str
    key: GroupKey
    members: BoolArray
    values: tuple[float, ...] = ()

    @property
    def at(self) -> tuple[int, ...]:
        return self.key[0]

    def among(self, columns: Sequence[Column]) -> BoolArray:
        """The same group in the source."""
        members = np.ones(len(columns[0].values), dtype=bool)
        for at, value in zip(self.at, self.values, strict=True):
            members &= (
                np.isnan(columns[at].values) if np.isnan(value) else columns[at].values == value
            )
        return members


@dataclass(frozen=True, eq=False)
class Target:
    """`unknown` names, by feature, some levels that the source lacks."""

    survey: Survey
    columns: list[Column]
    groups: list[TargetGroup]
    unknown: Mapping[int, tuple[str, ...]]
    notes: tuple[Note, ...]


class Extent(NamedTuple):
    """A target's size in words, and the number of `people` that it stands for, if that is known."""

    words: str
    people: float | None
    is_published: bool = False

    @classmethod
    def of(cls, table: Any, rows: float, weight: float) -> Extent:
        if isinstance(table, Counts):
            return cls(f"{len(table.cells):,} cells of counts", table.size, True)
        return cls(f"{rows:,.0f}", float(weight))

    def size(self, name: Any) -> float:
        if self.people is None:
            raise InputError(
                f'Target "{name}" gives shares, and not the size of its population. Give counts, '
                "or for Margins, size=."
            )
        return self.people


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


def without_table_labels(table: Any, source: Inputs) -> Any:
    """A column that is constant in the source and the target, such as a year, only names them."""
    if isinstance(table, Counts) or not any(field.is_optional for field in source.fields):
        return table
    table = table if is_dask_dataframe(table) else as_frame(table, "the target")
    for field in source.fields:
        if field.is_optional and (name := column_if_present(table, field.name)) is not None:
            count = table[name].nunique()
            if (count.compute() if is_dask_dataframe(table) else count) < 2:
                table = table.drop(columns=name)
    return table


def read_target(data: Any, name: Any, source: Inputs, by: By, design: SurveyColumns) -> Target:
    """Read a target, or one partition of it; an error names it."""
    with _naming(name):
        if isinstance(data, Margins):
            raise InputError("Margins have no rows to predict. Use estimate_mean, or give Counts.")
        if isinstance(data, Counts):
            data, design = data.as_rows()
        return _read(emptied(as_frame(data, "the table"), source.non_answers), source, by, design)


def read_observed(target: Target, name: Any, source: Description) -> FloatArray | None:
    """The target's own outcome, if it holds one."""
    frame = target.survey.frame
    outcome = column_if_present(frame, source.outcome)
    with _naming(name):
        return None if outcome is None else _observed(frame[outcome], source)


@contextmanager
def _naming(name: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'Target "{name}": {error}') from error


def read_features(frame: pd.DataFrame, source: Inputs) -> list[Column]:
    columns = []
    for field in source.fields:
        if source.pretrained and field.name == INITIAL:
            columns.append(source.pretrained.column(frame))
        elif field.is_optional and column_if_present(frame, field.name) is None:
            columns.append(Column(field.name, np.zeros(len(frame)), field.levels))
        else:
            columns.append(field.read(frame[find_column(frame, field.name, "features")]))
    return columns


def _read(frame: pd.DataFrame, source: Inputs, by: By, design: SurveyColumns) -> Target:
    required = [find_column(frame, name, "features") for name in source.required]
    refuse_reserved(required, design.roles(frame), "features")
    blank = blank_rows(frame, frame[(*required, *frame)[0]].isna().to_numpy())
    survey = read_survey(frame, design, {"empty": blank}, is_whole=False)
    frame = survey.frame
    names = [column_if_present(frame, field.name) for field in source.fields]
    columns = read_features(frame, source)
    unknown = {
        at: tuple(sorted(map(str, frame[names[at]][column.values < 0].unique()))[:_UNKNOWN_NAMED])
        for at, column in enumerate(columns)
        if any(note.kind == Topic.OVERLAP for note in column.notes)
    }
    # Shares of unknown levels are reported from the whole target, not from one partition.
    notes = [note for column in columns for note in column.notes if note.kind != Topic.OVERLAP]
    if design.weights is not None and design == SurveyColumns(design.weights):
        notes += census_notes(frame, required, find_column(frame, design.weights))
    return Target(survey, columns, groups_in(frame, names, columns, by), unknown, tuple(notes))


def groups_in(
    frame: pd.DataFrame, names: Sequence[Any], columns: Sequence[Column], by: By
) -> list[TargetGroup]:
    """Everyone, then the groups. `names` are the `columns` as the table spells them."""
    groups = [TargetGroup(OVERALL, EVERYONE, np.ones(len(frame), dtype=bool))]
    for entry in by:
        for group in read_groups(frame, [[names[at] for at in entry]]):
            key, members = (entry, (*group.labels.keys, "")[group.code]), group.mask
            values = tuple(columns[at].values[members.argmax()] for at in entry)
            groups.append(TargetGroup(group.name, key, members, values))
    return groups


def _is_new(value: float, source: Description) -> bool:
    return abs(value - source.mean) > _FAR * source.spread and value not in source.bounds


def _observed(series: pd.Series, source: Description) -> FloatArray:
    if not source.binary:
        seen = read_numbers(series, "outcome")
        if source.outcome not in source.non_answers:
            refuse_suspects(series.name, [x for x in suspect_numbers(seen) if _is_new(x, source)])
        return seen
    outcome, labels = source.coding, read_labels(series)
    values = [
        np.nan if key in MISSING_AMONG_NUMBERS - {"none"} else outcome.value_of(key)
        for key in labels.keys
    ]
    observed = np.array([*values, np.nan])[labels.codes]
    # Events beside empty cells say nothing of a rate.
    return (
        np.full(len(observed), np.nan) if 0 not in values and (labels.codes < 0).any() else observed
    )
