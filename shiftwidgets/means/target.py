"""An unlabelled table, or one partition of it, read the way the source was."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, read_numbers, read_weights
from ..data.errors import InputError
from ..data.groups import OVERALL, read_groups
from ..data.labels import Labels, read_labels
from ..data.notes import Note, Topic
from ..data.outcome import Outcome
from ..data.table import as_frame, find_column
from ..data.text import NUMBER_GAPS, label_key
from .source import Description, design_labels

MAX_TARGETS = 1000
EVERYONE = (-1, "")
SINGLE_TARGET = "target"
_UNKNOWN_NAMED = 4


@dataclass(frozen=True)
class SurveyColumns:
    """The columns that say how a table was sampled."""

    weights: Hashable = None
    cluster: Hashable = None
    strata: Hashable = None
    folds: Hashable = None


@dataclass(frozen=True, eq=False)
class TargetGroup:
    """The rows where feature `at` is `value` (NaN for a gap); everyone where `at` is None."""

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
    """`weights` are on the user's scale. `unknown` names some levels that the source lacks."""

    columns: list[Column]
    weights: FloatArray
    groups: list[TargetGroup]
    clusters: Labels | None
    strata: Labels | None
    folds: Labels | None
    observed: FloatArray | None
    unknown: Mapping[int, tuple[str, ...]]
    rows: IntArray
    left_out: int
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


def column_if_present(frame: pd.DataFrame, name: Any) -> Hashable:
    """The frame's own label for `name`, or None."""
    if name is None or name in frame.columns:
        return name
    key = label_key(name)
    return next((column for column in frame.columns if label_key(column) == key), None)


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
    n_given = len(frame)
    names = [find_column(frame, field.name, "features") for field in source.fields]
    rows, weights = _counted(frame, names, design.weights)
    frame = frame if len(rows) == n_given else frame.take(rows)
    series = [frame[name] for name in names]
    columns = [field.read(values) for field, values in zip(source.fields, series, strict=True)]
    unknown = {
        at: tuple(sorted(map(str, series[at][column.values < 0].unique()))[:_UNKNOWN_NAMED])
        for at, column in enumerate(columns)
        if any(note.kind == Topic.OVERLAP for note in column.notes)
    }
    groups = [TargetGroup(OVERALL, EVERYONE, np.ones(len(rows), dtype=bool))]
    for group in read_groups(frame, [names[at] for at in by]):
        at, members = names.index(group.column), group.mask
        key = at, (*group.labels.keys, "")[group.code]
        groups.append(
            TargetGroup(group.name, key, members, at, columns[at].values[members.argmax()])
        )
    clusters, strata, folds = (
        None
        if column is None
        else design_labels(frame, find_column(frame, column, role), role, "the target")
        for role, column in (
            ("cluster", design.cluster),
            ("strata", design.strata),
            ("folds", design.folds),
        )
    )
    outcome = column_if_present(frame, source.outcome)
    observed = None if outcome is None else _observed(frame[outcome], source)
    # Shares of unknown levels are reported from the whole target, not from one partition.
    notes = tuple(note for column in columns for note in column.notes if note.kind != Topic.OVERLAP)
    return Target(
        columns,
        weights,
        groups,
        clusters,
        strata,
        folds,
        observed,
        unknown,
        rows,
        n_given - len(rows),
        notes,
    )


def _counted(
    frame: pd.DataFrame, features: Sequence[Hashable], weights: Hashable
) -> tuple[IntArray, FloatArray]:
    """The rows that are not wholly empty and weigh something, with their weights."""
    counted = pd.notna(frame[features[0]].array)
    if not counted.all():
        counted[~counted] = frame[~counted].notna().any(axis=1)
    rows = np.flatnonzero(counted)
    if weights is None:
        return rows, np.ones(len(rows))
    name = find_column(frame, weights, "weights")
    if name in features:
        raise InputError(f'Column "{name}" is the weights, so it cannot be a feature too.')
    series = frame[name] if len(rows) == len(frame) else frame[name].take(rows)
    # All zeros are refused only for a whole target, and this may be one partition of it.
    given = read_weights(series) if (series != 0).any() else np.zeros(len(rows))
    return rows[given > 0], given[given > 0]


def _observed(series: pd.Series, source: Description) -> FloatArray:
    """The target's own outcome, for comparison only."""
    if not source.binary:
        return read_numbers(series, "outcome")
    outcome = Outcome(source.outcome, np.empty(0), "binary", source.classes)
    labels = read_labels(series)
    values = [
        np.nan if key in NUMBER_GAPS - {"none"} else outcome.value_of(key) for key in labels.keys
    ]
    return np.array([*values, np.nan])[labels.codes]
