"""The source table, checked once and ready for every method and outcome."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.arrays import IntArray
from ..data.columns import Column, read_column
from ..data.errors import InputError
from ..data.features import choose_features, refuse_reserved
from ..data.groups import columns_in, group_columns
from ..data.labels import MAX_GROUPS, MAX_POPULATIONS, read_labels
from ..data.missing import emptied, read_missing
from ..data.notes import Note
from ..data.outcome import Outcome
from ..data.schema import schema_of
from ..data.site_columns import names_sites, site_columns_note
from ..data.survey import SurveyColumns, blank_rows, check_clusters, left_out_notes, read_survey
from ..data.table import column_if_present, find_column
from ..inference.spread import check_spread
from ..learning.pretrained import Pretrained, is_frozen
from .questions import OutcomeForm, is_several, outcome_names, read_outcomes
from .respondents import Inputs, Respondents
from .source import Source

MIN_SOURCE_ROWS = 10


class SourceTable(NamedTuple):
    """`keys` are the columns of a result that tell its sources and statistics apart."""

    rows: Respondents
    sources: list[Source]
    keys: tuple[str, ...]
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
    missing: Any,
    learner: Any,
    sites: Any,
    spread: Any,
    statistic: Any = None,
    target_weights: Hashable = None,
) -> SourceTable:
    outcomes, is_list = outcome_names(frame, outcome), is_several(frame, outcome)
    non_answers = read_missing(frame, missing, *outcomes)
    frame, stated = emptied(frame, non_answers), check_spread(spread)
    roles = {column_if_present(frame, target_weights, "target_weights"): "target weights"}
    roles |= design.roles(frame) | dict.fromkeys(outcomes, "outcome")
    site_column = None if sites is None else find_column(frame, sites, "sites")
    roles.setdefault(site_column, "sites")
    entries = [columns_in(entry) for entry in group_columns(frame, by)]
    groups = list(dict.fromkeys(*entry for entry in entries))
    refuse_reserved(groups, roles, "by")
    readings = read_outcomes(frame, outcomes, is_list, positive, statistic, non_answers)
    survey = read_survey(frame, design, _unusable(frame, readings))
    if survey.frame is not frame:
        readings = [each._replace(outcome=_of(each.outcome, survey.rows)) for each in readings]
    frame, read = survey.frame, [each.outcome for each in readings]
    _check_size(len(frame), f' with outcome "{outcomes[0]}"' if outcomes else "")
    column_of = cache(lambda feature: read_column(frame[feature]))
    names, constants, notes = choose_features(frame, features, roles, read, column_of)
    codes = None if site_column is None else _read_sites(frame[site_column])
    if codes is not None and stated is None:
        no_target = np.zeros(len(codes), dtype=bool)
        if hiding := [
            n for n in names if n not in groups and names_sites(column_of(n), codes, no_target)
        ]:
            names = [name for name in names if name not in hiding]
            notes.append(site_columns_note(hiding))
    names = list(dict.fromkeys([*names, *groups]))
    constants = [constant for constant in constants if constant not in names]
    if not names and not constants:
        raise InputError("features: name at least one column that the source and targets share.")
    for group in groups:
        read_labels(frame[group], MAX_GROUPS)
    columns = [_checked(column_of(feature)) for feature in names]
    notes += [*each.notes for each in read]
    notes += left_out_notes(survey.left_out, " of the source")
    notes += [*column.notes for column in columns]
    columns += [Column.of_labels(read_labels(frame[constant])) for constant in constants]
    pretrained = _pretrained(learner, frame, names, read) if is_frozen(learner) else None
    columns += [pretrained.column(frame)] if pretrained else []
    fields = schema_of(columns, constants)
    inputs = Inputs(fields=fields, non_answers=non_answers, pretrained=pretrained)
    places = tuple(tuple(map(names.index, entry)) for entry in entries)
    rows = Respondents(inputs, survey, columns, places, seed, folds, codes, stated)
    sources = _sources(rows, readings)
    for each in sources:
        gaps = {f'no answer to "{each.outcome.name}"': len(rows) - len(each.rows)}
        notes += left_out_notes(gaps, " of the source") if each.rows is not rows else []
    has_levels = any(each.level is not None for each in sources)
    shown = {"outcome": is_list, "level": has_levels, "statistic": statistic is not None}
    return SourceTable(rows, sources, tuple(filter(shown.get, shown)), list(dict.fromkeys(notes)))


def _unusable(frame: pd.DataFrame, readings: Sequence[OutcomeForm]) -> dict[str, Any]:
    if not readings:
        return {"empty": blank_rows(frame, frame.iloc[:, 0].isna().to_numpy())}
    lacking = np.isnan(readings[0].outcome.values)
    for each in readings[1:] if lacking.any() else ():
        lacking &= np.isnan(each.outcome.values)
    return {"no outcome": lacking}


def _of(outcome: Outcome, rows: IntArray) -> Outcome:
    return replace(outcome, values=outcome.values[rows])


def _sources(everyone: Respondents, readings: Sequence[OutcomeForm]) -> list[Source]:
    """Outcomes that the same rows answered share those rows, and so their weights."""
    sources, by_gaps = [], dict[bytes, Respondents]()
    for outcome, statistics in readings:
        rows, gaps = everyone, np.isnan(outcome.values)
        if gaps.any():
            key, answered = np.packbits(gaps).tobytes(), np.flatnonzero(~gaps)
            _check_size(len(answered), f' with outcome "{outcome.name}"')
            rows = by_gaps[key] if key in by_gaps else everyone.take(answered)
            by_gaps[key], outcome = rows, _of(outcome, answered)
        if rows.survey.clusters is not None:
            check_clusters(int(rows.survey.clusters.max()) + 1, "the source")
        if outcome.kind == "continuous" and not np.ptp(outcome.values):
            raise InputError(
                f'outcome: column "{outcome.name}" is {outcome.values[0]:g} in every row of the '
                "source, so there is nothing to estimate."
            )
        if outcome.kind != "multiclass":
            sources.append(Source(rows, outcome, statistics))
            continue
        sources += [Source(rows, each, statistics, each.event) for each in outcome.each_class()]
    return sources


def _pretrained(
    learner: Any, frame: pd.DataFrame, features: list[Hashable], outcomes: Sequence[Outcome]
) -> Pretrained:
    if len(outcomes) != 1 or outcomes[0].kind == "multiclass":
        raise InputError(
            "A fitted outcome_learner predicts one event or measurement. Name one outcome, with "
            "positive= if it has several classes."
        )
    return Pretrained.of(learner, frame, features, outcomes[0])


def _checked(column: Column) -> Column:
    if np.isnan(column.values[0]) and np.isnan(column.values).all():
        raise InputError(
            f'features: column "{column.name}" is empty in all labelled rows of the source. '
            "Leave it out."
        )
    return column


def _read_sites(series: pd.Series) -> IntArray:
    codes = read_labels(series, MAX_POPULATIONS, "sites").codes
    if empty := np.count_nonzero(codes < 0):
        raise InputError(
            f'sites: column "{series.name}" is empty in {empty:,} labelled rows of the source. '
            "Fill them in, or drop those rows."
        )
    return codes


def _check_size(rows: int, which: str) -> None:
    if rows < MIN_SOURCE_ROWS:
        raise InputError(
            f"The source has {rows} rows{which}; at least {MIN_SOURCE_ROWS} are needed."
        )
