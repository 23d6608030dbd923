"""The labelled source table, checked and ready for every method."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import read_column
from ..data.errors import InputError
from ..data.features import choose_features, refuse_reserved
from ..data.labels import MAX_GROUPS, read_labels
from ..data.notes import Note
from ..data.outcome import Outcome, read_outcome
from ..data.schema import Field, schema_of
from ..data.survey import (
    Survey,
    SurveyColumns,
    check_clusters,
    kish_scaled,
    left_out_notes,
    read_survey,
)
from ..data.table import column_if_present, find_column, find_columns
from ..learning.disclosure import without_rare_values
from ..learning.folds import shuffled_order
from ..learning.sample import Sample

MIN_SOURCE_ROWS = 10


@dataclass(frozen=True)
class Description:
    """What may be said of a source without showing a row: enough to read a target like it."""

    outcome: Hashable
    classes: tuple[str, ...]
    bounds: tuple[float, float]
    fields: tuple[Field, ...]
    rows: int
    mean: float
    spread: float

    @property
    def binary(self) -> bool:
        return bool(self.classes)

    def jumps(self, effective_n: float) -> tuple[float, float]:
        """How far one event more or fewer among the source's effective rows moves a mean."""
        jump = self.binary / max(effective_n, 1.0)
        return jump, jump


@dataclass(frozen=True, eq=False)
class Source:
    """The rows with an outcome and a weight. `by` gives the features that define groups."""

    description: Description
    sample: Sample
    survey: Survey
    by: tuple[int, ...]
    notes: list[Note]


def read_source(
    frame: pd.DataFrame,
    design: SurveyColumns,
    *,
    outcome: Any,
    features: Any,
    by: Any,
    positive: Any,
    folds: int | None,
    seed: int,
    publishable: bool = False,
    target_weights: Hashable = None,
) -> Source:
    name = find_column(frame, outcome, "outcome")
    roles = {column_if_present(frame, target_weights): "target weights"} | design.roles(frame)
    roles[name] = "outcome"
    groups = find_columns(frame, by, "by")
    refuse_reserved(groups, roles, "by")
    names, notes = choose_features(frame, features, roles)
    names = list(dict.fromkeys([*names, *groups]))
    if not names:
        raise InputError("features: name at least one column that the source and targets share.")
    read = read_outcome(frame[name], positive)
    read.require_mean()
    survey = read_survey(frame, design, {"no outcome": np.isnan(read.values)})
    notes += [*read.notes, *left_out_notes(survey.left_out, " of the source")]
    read = replace(read, values=read.values[survey.rows])
    _check_outcome(read)
    if survey.clusters is not None:
        check_clusters(int(survey.clusters.max()) + 1, "the source")
    for group in groups:
        read_labels(survey.frame[group], MAX_GROUPS)
    columns = [read_column(survey.frame[feature]) for feature in names]
    for column in columns:
        notes += column.notes
        if np.isnan(column.values).all():
            raise InputError(
                f'features: column "{column.name}" is empty in all labelled rows of the source. '
                "Leave it out."
            )
    y, weights, binary = read.values, kish_scaled(survey.weights), read.kind == "binary"
    everyone = np.arange(len(y))
    order = shuffled_order([read.column, *columns], everyone, seed, weights, [survey.clusters])
    if publishable:
        columns = without_rare_values(columns)
    dealt = folds if survey.folds is None else survey.folds.codes
    sample = Sample(columns, y, weights, order, binary, survey.clusters, survey.strata, dealt)
    mean = float(np.average(y, weights=weights))
    spread = math.sqrt(np.average((y - mean) ** 2, weights=weights) + binary / len(y))
    about = Description(name, read.classes, read.bounds, schema_of(columns), len(y), mean, spread)
    return Source(about, sample, survey, tuple(map(names.index, groups)), notes)


def _check_outcome(outcome: Outcome) -> None:
    y = outcome.values
    if len(y) < MIN_SOURCE_ROWS:
        raise InputError(
            f'The source has {len(y)} rows with outcome "{outcome.name}"; '
            f"at least {MIN_SOURCE_ROWS} are needed."
        )
    if outcome.kind == "continuous" and y.min() == y.max():
        raise InputError(
            f'outcome: column "{outcome.name}" is {y[0]:g} in every row of the source, '
            "so there is nothing to estimate."
        )
