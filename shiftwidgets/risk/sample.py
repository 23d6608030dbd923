"""The rows of a study: their populations, weights, clusters and columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, fingerprint, read_column
from ..data.errors import InputError
from ..data.labels import MAX_POPULATIONS, Labels, read_labels
from ..data.missing import NonAnswers, emptied
from ..data.survey import SurveyColumns, blank_rows, left_out_notes, on_one_scale, read_survey
from ..data.table import find_column
from ..inference.variance import Sampling
from ..runtime.cache import Cache

MIN_TARGET_UNITS = 3
WHOLE_TABLE = "the sample"


class TooFewRows(InputError):
    """The target is too small for an interval."""


def _populations(frame: pd.DataFrame, name: Hashable) -> Labels:
    if name is None:
        return Labels(None, np.zeros(len(frame), dtype=np.int32), (WHOLE_TABLE,), (WHOLE_TABLE,))
    return read_labels(frame[name], MAX_POPULATIONS, "populations")


class PooledSample:
    """A checked table. Columns are read when first asked for.

    `population` holds each row's position in `names`; rows set aside hold `len(names)`.
    `roles` gives the argument that each structural column was passed as.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        population: Any,
        target: Any,
        columns: SurveyColumns,
        cache: Cache,
        non_answers: NonAnswers,
    ) -> None:
        frame = emptied(frame, non_answers)
        if (population is None) != (target is None):
            raise InputError(
                "Pass population=, the column that names each row's population, together with "
                "target=. For a table of one population, pass neither."
            )
        self.is_single, self.roles = population is None, columns.roles(frame)
        name = None if self.is_single else find_column(frame, population, "population")
        self.roles |= {} if self.is_single else {name: "population"}
        labels = _populations(frame, name)
        suspects = frame.iloc[:, 0].isna().to_numpy() if self.is_single else labels.codes < 0
        blank, unnamed = blank_rows(frame, suspects), f'no "{name}"'
        unusable = {"empty": blank, unnamed: (labels.codes < 0) & ~blank}
        self.survey = read_survey(frame, columns, unusable, populations=labels.codes)
        # The index keeps each row's position in the user's table.
        self.frame, self.left_out = self.survey.frame, dict(self.survey.left_out)
        # Dropping rows may take a whole population with them.
        self.labels = labels if self.frame is frame else _populations(self.frame, name)
        self.notes = [*left_out_notes(self.left_out, serious=unnamed), *self.labels.notes]
        self.names = self.labels.names
        self.population: IntArray = self.labels.codes
        self.target = 0 if self.is_single else self.labels.find(target, "target")
        self.in_target: BoolArray = self.population == self.target
        self.sampling = self._sampling()
        self.require_units(self.in_target, "")
        self._columns: dict[Hashable, Column] = {}
        self._cache, self._rows_key = cache, fingerprint(self.survey.rows, non_answers)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def target_name(self) -> str:
        return self.names[self.target]

    def _sampling(self) -> Sampling:
        weights = self.survey.weights
        if (weights != 1).any():
            weights = on_one_scale(weights, self.population, self.target)
        # A source speaks for a distribution that it shares, however much of it was sampled.
        return Sampling(weights, self.in_target, self.survey.design_where(self.in_target))

    def set_aside(self, rows: IntArray, reason: str) -> None:
        """Take source rows out of every population."""
        self.population = self.population.copy()
        self.population[rows] = len(self.names)
        self.sampling = self._sampling()
        self.left_out[reason] = len(rows)
        self.notes += left_out_notes({reason: len(rows)})

    def column(self, name: Hashable) -> Column:
        if name not in self._columns:
            key, size = (self._rows_key, type(name), name), 8 * len(self)
            read = self._cache.once(key, lambda: read_column(self.frame[name]), size)
            self._columns[name] = read
        return self._columns[name]

    def counts(self, rows: BoolArray | None = None) -> IntArray:
        """The number of these rows in each population."""
        codes = self.population if rows is None else self.population[rows]
        return np.bincount(codes, minlength=len(self.names) + 1)[:-1]

    def observes(self, values: FloatArray) -> BoolArray:
        """For each population, whether any of its rows, even one set aside, has a value."""
        missing = np.isnan(values)
        if not missing.any():
            return np.ones(len(self.names), dtype=bool)
        return np.bincount(self.labels.codes[~missing], minlength=len(self.names)) > 0

    def rows_of(self, populations: BoolArray) -> BoolArray:
        return np.append(populations, False)[self.population]

    def require_units(self, rows: BoolArray, which: str) -> None:
        count = self.sampling.count_units(rows)
        if count < MIN_TARGET_UNITS:
            unit = "rows" if self.survey.clusters is None else "clusters"
            raise TooFewRows(
                f'The target "{self.target_name}" has too few {unit}{which}: {count}, and an '
                f"interval needs at least {MIN_TARGET_UNITS}."
            )
