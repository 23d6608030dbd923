"""The labelled source table, checked and ready for every method."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import IntArray
from ..data.columns import Column, read_column
from ..data.errors import InputError
from ..data.features import choose_features, refuse_reserved
from ..data.groups import columns_in, group_columns
from ..data.labels import MAX_GROUPS, MAX_POPULATIONS, read_labels
from ..data.missing import NonAnswers, emptied, read_missing
from ..data.notes import Note
from ..data.outcome import Outcome, read_outcome
from ..data.schema import Field, schema_of
from ..data.site_columns import names_sites, site_columns_note
from ..data.survey import (
    Survey,
    SurveyColumns,
    check_clusters,
    kish_scaled,
    left_out_notes,
    read_survey,
)
from ..data.table import column_if_present, find_column
from ..inference.spread import check_spread
from ..learning.folds import shuffled_order
from ..learning.pretrained import INITIAL, Pretrained, is_frozen
from ..learning.sample import Sample
from .adapter.disclosure import fit_to_publish
from .site_spread import SiteSpread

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
    words: tuple[str, ...] = ()
    non_answers: NonAnswers = field(default_factory=dict)
    pretrained: Pretrained | None = None
    sites: SiteSpread | None = None

    @property
    def binary(self) -> bool:
        return bool(self.classes)

    @property
    def required(self) -> list[Hashable]:
        """The columns that a target must have."""
        own = [each.name for each in self.fields if not each.is_optional and each.name != INITIAL]
        return list(dict.fromkeys([*own, *(self.pretrained.inputs if self.pretrained else ())]))

    def jumps(self, effective_n: float) -> tuple[float, float]:
        """How far one event more or fewer among the source's effective rows moves a mean."""
        jump = self.binary / max(effective_n, 1.0)
        return jump, jump


@dataclass(frozen=True, eq=False)
class Source:
    """The rows with an outcome and a weight. Each entry of `by` lists features to cross."""

    description: Description
    sample: Sample
    survey: Survey
    by: tuple[tuple[int, ...], ...]
    notes: list[Note]
    sites: IntArray | None
    spread: float | None

    @property
    def grouping(self) -> list[int]:
        return list(dict.fromkeys(at for entry in self.by for at in entry))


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
    missing: Any,
    learner: Any,
    sites: Any,
    spread: Any,
    target_weights: Hashable = None,
) -> Source:
    name = find_column(frame, outcome, "outcome")
    non_answers = read_missing(frame, missing, name)
    frame = emptied(frame, non_answers)
    roles = {column_if_present(frame, target_weights, "target_weights"): "target weights"}
    roles |= design.roles(frame) | {name: "outcome"}
    stated, site_column = (
        check_spread(spread),
        None if sites is None else find_column(frame, sites, "sites"),
    )
    roles.setdefault(site_column, "sites")
    entries = [columns_in(entry) for entry in group_columns(frame, by)]
    groups = list(dict.fromkeys(name for entry in entries for name in entry))
    refuse_reserved(groups, roles, "by")
    read = read_outcome(frame[name], positive, non_answers=non_answers.get(name))
    read.require_mean()
    survey = read_survey(frame, design, {"no outcome": np.isnan(read.values)})
    frame, read = survey.frame, replace(read, values=read.values[survey.rows])
    _check_outcome(read)
    if survey.clusters is not None:
        check_clusters(int(survey.clusters.max()) + 1, "the source")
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
    columns = [column_of(feature) for feature in names]
    notes += [*read.notes, *left_out_notes(survey.left_out, " of the source")]
    for column in columns:
        notes += column.notes
        if np.isnan(column.values).all():
            raise InputError(
                f'features: column "{column.name}" is empty in all labelled rows of the source. '
                "Leave it out."
            )
    columns += [Column.of_labels(read_labels(frame[constant])) for constant in constants]
    pretrained = Pretrained.of(learner, frame, names, read) if is_frozen(learner) else None
    columns += [pretrained.column(frame)] if pretrained else []
    y, weights, binary = read.values, kish_scaled(survey.weights), read.kind == "binary"
    everyone = np.arange(len(y))
    order = shuffled_order([read.column, *columns], everyone, seed, weights, [survey.clusters])
    dealt = folds if survey.folds is None else survey.folds.codes
    sample = Sample(columns, y, weights, order, binary, survey.clusters, survey.strata, dealt)
    if publishable:
        sample = fit_to_publish(sample)
        unlike = {"too unlike the others to publish": len(y) - len(sample.order)}
        notes += left_out_notes(unlike if len(sample.order) < len(y) else {}, " of the source")
    fields = tuple(replace(f, is_optional=f.name in constants) for f in schema_of(sample.columns))
    mean = float(np.average(y, weights=sample.weights))
    spread = math.sqrt(np.average((y - mean) ** 2, weights=sample.weights) + binary / len(y))
    figures = len(sample.order), mean, spread
    about = Description(
        name, read.classes, read.bounds, fields, *figures, read.words, non_answers, pretrained
    )
    if codes is not None or stated:
        about = replace(about, sites=SiteSpread.of(sample, codes, stated))
    places = tuple(tuple(map(names.index, entry)) for entry in entries)
    return Source(about, sample, survey, places, notes, codes, stated)


def _read_sites(series: pd.Series) -> IntArray:
    codes = read_labels(series, MAX_POPULATIONS, "sites").codes
    if empty := np.count_nonzero(codes < 0):
        raise InputError(
            f'sites: column "{series.name}" is empty in {empty:,} labelled rows of the source. '
            "Fill them in, or drop those rows."
        )
    return codes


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
