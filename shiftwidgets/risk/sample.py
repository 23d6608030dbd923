"""The rows of a study: their populations, weights, clusters and columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, kish_scaled, read_column, read_weights
from ..data.errors import InputError
from ..data.labels import MAX_GROUPS, Labels, read_labels
from ..data.notes import Note, Topic
from ..data.table import as_frame, find_column
from ..inference.sampling import Sampling, nest

MIN_TARGET_UNITS = 3


class PooledSample:
    """A checked table. Columns are read when first asked for.

    `population` holds each row's position in `names`; rows set aside hold `len(names)`.
    `roles` gives the argument that each structural column was passed as.
    """

    def __init__(
        self, data: Any, population: Any, target: Any, weights: Any, cluster: Any, strata: Any
    ) -> None:
        frame = as_frame(data)
        given = {"population": population, "weights": weights, "cluster": cluster, "strata": strata}
        column_of = {
            role: find_column(frame, name, role)
            for role, name in given.items()
            if name is not None or role == "population"
        }
        self.roles = {name: role for role, name in reversed(column_of.items())}
        self.population_column = column_of["population"]
        self.notes: list[Note] = []
        self.left_out: dict[str, int] = {}
        labels = self._populations(frame)
        self.frame = self._usable_rows(frame, labels, column_of.get("weights"))
        # Dropping rows may take a whole population with them.
        self.labels = labels if self.frame is frame else self._populations(self.frame)
        self.notes += self.labels.notes
        self.names = self.labels.names
        self.population: IntArray = self.labels.codes
        self.target = self.labels.find(target, "target")
        self.in_target: BoolArray = self.population == self.target
        self.is_weighted = weights is not None
        self.weights: FloatArray = np.ones(len(self))
        if self.is_weighted:
            self.weights = read_weights(self.frame[column_of["weights"]]).copy()
            self._rescale_weights()
        stratum = self._codes(column_of.get("strata"), "strata")
        clusters = self._codes(column_of.get("cluster"), "cluster")
        self.clusters = None if clusters is None else nest(clusters, stratum)
        self.require_units(self.in_target, "")
        self.sampling = Sampling(self.weights, self.in_target, self.clusters, stratum)
        self._columns: dict[Hashable, Column] = {}

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def target_name(self) -> str:
        return self.names[self.target]

    @property
    def partitions(self) -> list[IntArray]:
        return [codes for codes in (self.population, self.clusters) if codes is not None]

    def _populations(self, frame: pd.DataFrame) -> Labels:
        return read_labels(frame[self.population_column], MAX_GROUPS, "populations")

    def _usable_rows(
        self, frame: pd.DataFrame, labels: Labels, weights: Hashable | None
    ) -> pd.DataFrame:
        if (labels.codes < 0).any():
            dropped = frame[labels.codes < 0]
            has_data = dropped.map(lambda cell: pd.notna(cell) and bool(str(cell).strip())).any(
                axis=1
            )
            self.count_left_out("empty", int((~has_data).sum()))
            self.count_left_out(f'no "{self.population_column}"', int(has_data.sum()), serious=True)
            frame = frame[labels.codes >= 0]
        if weights is not None:
            counted = read_weights(frame[weights]) > 0
            self.count_left_out("weight zero", int((~counted).sum()))
            frame = frame if counted.all() else frame[counted]
        # The index keeps each row's position in the user's table.
        return frame

    def count_left_out(self, reason: str, count: int, serious: bool = False) -> None:
        if count:
            self.left_out[reason] = count
            text = f"{count:,} {'row was' if count == 1 else 'rows were'} left out: {reason}."
            self.notes.append(Note(Topic.LEFT_OUT, text, serious=serious))

    def _rescale_weights(self) -> None:
        for code in range(len(self.names)):
            rows = np.flatnonzero(self.population == code)
            if len(rows):
                self.weights[rows] = kish_scaled(self.weights[rows])

    def _codes(self, column: Hashable | None, role: str) -> IntArray | None:
        if column is None:
            return None
        codes = read_labels(self.frame[column]).codes
        if (codes < 0).any():
            raise InputError(
                f'{role}: column "{column}" is empty in {(codes < 0).sum():,} rows. '
                "Fill them in, or drop those rows."
            )
        return codes

    def set_aside(self, rows: IntArray, reason: str) -> None:
        """Take source rows out of every population."""
        self.population = self.population.copy()
        self.population[rows] = len(self.names)
        if self.is_weighted:
            self._rescale_weights()
        self.count_left_out(reason, len(rows))

    def column(self, name: Hashable) -> Column:
        if name not in self._columns:
            self._columns[name] = read_column(self.frame[name])
        return self._columns[name]

    def counts(self, rows: BoolArray | None = None) -> IntArray:
        """The number of these rows in each population."""
        codes = self.population if rows is None else self.population[rows]
        return np.bincount(codes, minlength=len(self.names) + 1)[:-1]

    def observes(self, values: FloatArray) -> BoolArray:
        """For each population, whether any of its rows, even one set aside, has a value."""
        gaps = np.isnan(values)
        if not gaps.any():
            return np.ones(len(self.names), dtype=bool)
        return np.bincount(self.labels.codes[~gaps], minlength=len(self.names)) > 0

    def rows_of(self, populations: BoolArray) -> BoolArray:
        return np.append(populations, False)[self.population]

    def count_units(self, rows: BoolArray) -> int:
        return int(rows.sum()) if self.clusters is None else len(np.unique(self.clusters[rows]))

    def require_units(self, rows: BoolArray, which: str) -> None:
        count = self.count_units(rows)
        if count < MIN_TARGET_UNITS:
            unit = "rows" if self.clusters is None else "clusters"
            raise InputError(
                f'The target "{self.target_name}" has too few {unit}{which}: {count}, and an '
                f"interval needs at least {MIN_TARGET_UNITS}."
            )
